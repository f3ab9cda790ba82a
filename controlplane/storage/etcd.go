package storage

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/etcd3"
	"k8s.io/apiserver/pkg/storage/value/encrypt/identity"
	"k8s.io/utils/clock"
)

const (
	etcdRoot        = "/registry"
	compactInterval = 5 * time.Minute
	checkTimeout    = 2 * time.Second
)

// Etcd is a [Backend] on the library's etcd store. Several servers may share one etcd.
type Etcd struct {
	client    *kubernetes.Client
	compactor interface {
		etcd3.Compactor
		Stop()
	}
}

// NewEtcd keeps objects under /registry, and compacts history that is five minutes old.
// The client stays the caller's to close.
func NewEtcd(client *clientv3.Client) *Etcd {
	wrapped := &kubernetes.Client{Client: client}
	wrapped.Kubernetes = wrapped
	return &Etcd{client: wrapped, compactor: etcd3.NewCompactor(client, compactInterval, clock.RealClock{}, nil)}
}

// Open implements [Backend].
func (e *Etcd) Open(r Resource) (storage.Interface, error) {
	return etcd3.New(e.client, e.compactor, r.Codec, r.New, r.NewList, etcdRoot, r.Prefix, r.Name,
		identity.NewEncryptCheckTransformer(), etcd3.NewDefaultLeaseManagerConfig(),
		etcd3.NewDefaultDecoder(r.Codec, versioner{}), versioner{})
}

// Check implements [Backend].
func (e *Etcd) Check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	_, err := e.client.KV.Get(ctx, etcdRoot)
	return err
}

// Close implements [Backend].
func (e *Etcd) Close() { e.compactor.Stop() }
