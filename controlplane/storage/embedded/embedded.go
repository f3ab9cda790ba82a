// Package embedded runs etcd inside the process, on a folder. It listens on no port.
//
// It is a package of its own so that a server in memory does not link etcd's.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/gofrs/flock"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// A lone member elects itself, so it needs no time for a network.
	tickMillis, electionMillis = 10, 100
	quotaBytes                 = 8 << 30
)

// Etcd is a running etcd with one member.
type Etcd struct {
	// Client reaches it without a connection.
	Client *clientv3.Client

	server *embed.Etcd
	lock   *flock.Flock
}

// Open starts etcd on a folder, which it makes if need be. A write is on disk before it is acknowledged.
// A folder that is in use or damaged is refused, and left as it was.
func Open(ctx context.Context, dir string) (*Etcd, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("locking data folder %s: %w", dir, err)
	} else if !locked {
		return nil, inUse(dir)
	}
	server, err := start(ctx, dir)
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	return &Etcd{Client: v3client.New(server.Server), server: server, lock: lock}, nil
}

func inUse(dir string) error { return fmt.Errorf("data folder %s is in use by another process", dir) }

func start(ctx context.Context, dir string) (*embed.Etcd, error) {
	if err := verify(dir); errors.Is(err, errLocked) {
		return nil, inUse(dir)
	} else if err != nil {
		return nil, fmt.Errorf("data folder %s is damaged, and was left as it is: %w", dir, err)
	}
	config := embed.NewConfig()
	config.Dir = dir
	config.ListenClientUrls, config.ListenPeerUrls = nil, nil
	config.TickMs, config.ElectionMs = tickMillis, electionMillis
	config.QuotaBackendBytes = quotaBytes
	// Only what ends the process is shown: etcd also logs errors that it returns.
	config.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.New(zapcore.NewCore(
		zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), os.Stderr, zap.PanicLevel)))
	server, err := embed.StartEtcd(config)
	if err != nil {
		return nil, fmt.Errorf("starting etcd on %s: %w", dir, err)
	}
	select {
	case <-server.Server.ReadyNotify():
		return server, nil
	case <-ctx.Done():
		server.Close()
		return nil, ctx.Err()
	}
}

// Close stops etcd and frees the folder.
func (e *Etcd) Close() error {
	_ = e.Client.Close() // without a connection, it only reports that it is closed
	e.server.Close()
	return e.lock.Unlock()
}
