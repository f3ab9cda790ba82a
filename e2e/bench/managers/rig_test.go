//go:build peers

package managers

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	patience = time.Hour
	// refill is the time in which the buckets for reads and registrations fill.
	refill = 5 * time.Second
	// A manager is done when it has made no call for calm. After a refused call it
	// may be backing off, which takes the SDKs up to 20 s.
	calm, backoff = 3 * time.Second, 25 * time.Second
)

// rig is an API server and a cloud. It stands in for the kubelets itself, so
// that no heartbeat competes with the contenders.
type rig struct {
	*testing.B
	description cloud
	cloud       *simtest.Cloud
	client      kubernetes.Interface
	nodes       listers.NodeLister
	services    listers.ServiceLister
	flags, env  []string
	// manager is the one started last.
	manager *peer.Process
}

func newRig(b *testing.B, c cloud) *rig {
	r := &rig{B: b, description: c, cloud: simtest.Start(b, c.driver, func(w *sim.World) { w.Realistic = true })}
	server := peer.StartAPIServer(b)
	config := rest.CopyConfig(server.Config)
	config.ContentType = "application/vnd.kubernetes.protobuf"
	r.client = kubernetes.NewForConfigOrDie(config)

	factory := informers.NewSharedInformerFactory(r.client, 0)
	r.nodes, r.services = factory.Core().V1().Nodes().Lister(), factory.Core().V1().Services().Lister()
	factory.Start(b.Context().Done())
	b.Cleanup(factory.Shutdown)

	dir, access := b.TempDir(), r.cloud.Access()
	save := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		r.check(os.WriteFile(path, content, 0o600))
		return path
	}
	r.env = peer.Environ()
	for _, variable := range access.Env {
		if variable.File != nil {
			variable.Value = save(variable.Value, variable.File)
		}
		r.env = append(r.env, variable.Name+"="+variable.Value)
	}
	r.flags = append([]string{
		"--cloud-provider=" + access.Provider, "--cloud-config=" + save("cloud.conf", access.Config), "--kubeconfig=" + server.Kubeconfig,
		"--cluster-name=" + r.cloud.ClusterName, "--configure-cloud-routes=false", "--leader-elect=false", "--secure-port=0",
	}, c.flags...)
	return r
}

// in gives the same rig to one run of a row.
func (r rig) in(b *testing.B) *rig {
	r.B, r.manager = b, nil
	return &r
}

func (r *rig) check(errs ...error) {
	r.Helper()
	if err := errors.Join(errs...); err != nil {
		r.Fatal(err)
	}
}

// start runs a contender until it is stopped or the run ends.
func (r *rig) start(contender string, flags ...string) *peer.Process {
	command := peer.Command{Name: r.description.upstream, Args: slices.Concat(r.flags, flags), Env: r.env}
	switch contender {
	case bench.Isobar:
		command.Name = "cloud-controller-manager"
	case tuned:
		command.Args = append(command.Args, tuning...)
	}
	r.manager = command.Start(r)
	return r.manager
}

// startSettled starts a contender, and returns once it has shown that it works
// and has nothing left to do.
func (r *rig) startSettled(contender string, flags ...string) *peer.Process {
	defer r.race()()
	r.cloud.Calls.Reset()
	manager := r.start(contender, flags...)
	probe := r.launch(1)
	probe[0].Labels[v1.LabelNodeExcludeBalancers] = "true"
	r.join(probe)
	r.deleteNode(probe[0].Name)
	r.awaitSilence()
	return manager
}

// race speeds the cloud's clock until stop is called, so that work which is not
// measured meets no latency and no empty bucket.
func (r *rig) race() (stop func()) {
	ctx, cancel := context.WithCancel(r.Context())
	var racer sync.WaitGroup
	racer.Go(func() {
		wait.UntilWithContext(ctx, func(context.Context) { r.cloud.Clock.Advance(5 * time.Second) }, 2*time.Millisecond)
	})
	return func() {
		cancel()
		racer.Wait()
	}
}

func (r *rig) await(what string, holds func() bool) {
	r.Helper()
	err := wait.PollUntilContextTimeout(r.Context(), 2*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		if r.manager.Ended() {
			return false, errors.New("the manager has ended")
		}
		return holds(), nil
	})
	if err != nil {
		r.Fatalf("wait for %s: %v", what, err)
	}
}

// awaitSilence waits until the manager has stopped calling the cloud.
func (r *rig) awaitSilence() {
	last, since, window := r.cloud.Calls.Counts(), time.Now(), calm
	r.await("the cloud calls to end", func() bool {
		now := r.cloud.Calls.Counts()
		if now.Throttled > 0 {
			window = backoff
		}
		if total(now) != total(last) {
			last, since = now, time.Now()
		}
		return time.Since(since) > window
	})
}

// idle lets real time pass, which is the time that a manager keeps.
func (r *rig) idle(d time.Duration) { r.check(loop.Sleep(r.Context(), clock.RealClock{}, d)) }

// cost gives the seconds that some work takes, and the calls that it causes,
// those after its visible end included.
func (r *rig) cost(work func()) (seconds, calls float64) {
	r.idle(refill)
	r.cloud.Calls.Reset()
	seconds = timed(work)
	r.awaitSilence()
	return seconds, total(r.counted())
}

// counted gives the calls since the last reset, and logs which they were.
func (r *rig) counted() sim.Counts {
	counts := r.cloud.Calls.Counts()
	r.Log(counts.ByCall)
	return counts
}

func timed(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}

func total(counts sim.Counts) float64 { return float64(counts.Reads + counts.Writes) }
