// Package cluster runs a Kubernetes cluster on a simulated cloud inside a test.
//
//	func TestOperator(t *testing.T) {
//		c := cluster.Start(t)
//		c.Apply(t, "testdata/web.yaml")
//		c.Settle(t)
//		if err := c.Trace(t, "default/web:80").Err(); err != nil {
//			t.Fatal(err)
//		}
//	}
//
// Methods that take the test fail it, at the caller's line, when they cannot do
// what was asked. So one cluster can serve many tests. With Ginkgo, pass
// GinkgoT(). Clusters share nothing, and tests that use them can run in parallel.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/engine"
	"github.com/isobar-k8s/isobar/internal/folder"
)

const (
	// patience bounds each wait, in real time.
	patience = 2 * time.Minute
	// shownOnFailure is how many Events and calls a failed test logs.
	shownOnFailure = 60
)

var errClosed = errors.New("the cluster is closed; it lasts until Close, or as long as the test that was given to Start")

// T is the part of [testing.TB], and of GinkgoT(), that this package uses.
type T interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Errorf(format string, args ...any)
	Logf(format string, args ...any)
}

// Cluster is a running cluster. Its methods are safe for concurrent use.
type Cluster struct {
	engine *engine.Cluster
	client kubernetes.Interface

	// lifetime ends as Close begins.
	lifetime context.Context
	end      context.CancelFunc
	// misuse is the first by a method that has no test to fail. Close reports it.
	misuse atomic.Pointer[error]

	// The files are written on first need.
	publish sync.Once
	dir     *folder.Folder
	env     folder.Env
	dirErr  error
}

// Start runs a cluster until the test ends, and returns once its Nodes are
// initialised: by default three, in three zones of the fake cloud. If the test
// fails, it logs the last Events and cloud calls.
func Start(t T, options ...Option) *Cluster {
	t.Helper()
	ctx, cancel := bounded()
	defer cancel()
	c, err := New(ctx, options...)
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%s", c.report())
		}
		if err := c.Close(); err != nil {
			t.Errorf("cluster: %v", err)
		}
		// Package testing keeps this function until the test's parallel siblings have ended.
		c = nil
	})
	return c
}

// New is [Start] for a program that has no test. The context bounds only the
// start, and the caller must call Close.
func New(ctx context.Context, options ...Option) (*Cluster, error) {
	cfg := engine.DefaultConfig()
	for _, option := range options {
		if option.apply != nil {
			option.apply(&cfg)
		}
	}
	running, err := engine.Start(ctx, cfg)
	if err != nil {
		return nil, err
	}
	c := &Cluster{engine: running}
	if c.client, err = kubernetes.NewForConfig(c.Config()); err != nil {
		return nil, errors.Join(err, running.Close())
	}
	c.lifetime, c.end = context.WithCancel(context.WithoutCancel(ctx))
	return c, nil
}

// Close stops the cluster, and leaves no goroutine, port or file.
func (c *Cluster) Close() error {
	c.end()
	err := c.engine.Close()
	if misuse := c.misuse.Load(); misuse != nil {
		err = errors.Join(*misuse, err)
	}
	c.publish.Do(func() { c.dirErr = errClosed })
	if c.dir != nil {
		err = errors.Join(err, c.dir.Release(), os.RemoveAll(c.dir.Path("")))
	}
	return err
}

// Config gives an administrator's client configuration, with no rate limit.
func (c *Cluster) Config() *rest.Config {
	config := c.engine.Config()
	config.QPS = -1
	return config
}

// ConfigFor gives the configuration of a user who may do only what roles grant.
func (c *Cluster) ConfigFor(t T, user string, groups ...string) *rest.Config {
	t.Helper()
	c.checkOpen(t)
	config, err := c.engine.ConfigFor(user, groups...)
	check(t, err)
	return config
}

// Client gives an administrator's client.
func (c *Cluster) Client() kubernetes.Interface { return c.client }

// Cloud gives the simulated cloud. Each cloud's package turns it into SDK
// configuration, with which a test can also change resources behind the
// controllers' back.
func (c *Cluster) Cloud() sim.Cloud { return c.engine.Cloud }

// Kubeconfig gives the path of an administrator's kubeconfig file.
func (c *Cluster) Kubeconfig(t T) string {
	t.Helper()
	return c.files(t).Path(folder.KubeconfigFile)
}

// CloudConfig gives the path of a file for a controller manager's --cloud-config.
func (c *Cluster) CloudConfig(t T) string {
	t.Helper()
	return c.files(t).Path(engine.CloudConfigFile)
}

// Environ gives this process's environment for a child that is to use the
// cluster and its cloud, and must not reach a real account.
func (c *Cluster) Environ(t T) []string {
	t.Helper()
	c.files(t)
	return c.env.Apply(os.Environ())
}

func (c *Cluster) files(t T) *folder.Folder {
	t.Helper()
	c.checkOpen(t)
	c.publish.Do(func() {
		var path string
		if path, c.dirErr = os.MkdirTemp("", "isobar-"); c.dirErr != nil {
			return
		}
		if c.dir, c.dirErr = folder.Acquire(path); c.dirErr == nil {
			c.env, c.dirErr = c.engine.Publish(c.dir)
		}
	})
	check(t, c.dirErr)
	return c.dir
}

func (c *Cluster) report() string {
	c.engine.ClearFaults()
	ctx, cancel := bounded()
	defer cancel()
	events, err := c.engine.Events(ctx)
	if err != nil {
		events = []string{err.Error()}
	}
	var calls []string
	for _, call := range c.CallLog() {
		calls = append(calls, call.String())
	}
	last := func(lines []string) string { return strings.Join(lines[max(len(lines)-shownOnFailure, 0):], "\n") }
	return fmt.Sprintf("the last Events:\n%s\nthe last cloud calls:\n%s", last(events), last(calls))
}

func bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), patience)
}

func (c *Cluster) checkOpen(t T) {
	t.Helper()
	if c.lifetime.Err() != nil {
		check(t, errClosed)
	}
}

func check(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("cluster: %v", err)
	}
}
