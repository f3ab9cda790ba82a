package chaos

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const stepsPerRun = 25

// walk is one random run. The seed fixes its steps, though not how they
// interleave with the controllers.
type walk struct {
	*rig
	cloud  cloud
	random *rand.Rand
	kinds  map[string]kind
	steps  []string
}

func TestRandomRuns(t *testing.T) {
	for _, cloud := range clouds() {
		for seed := *firstSeed; seed < *firstSeed+uint64(*seeds); seed++ {
			t.Run(fmt.Sprintf("%s/seed-%d", cloud.name, seed), func(t *testing.T) {
				t.Parallel()
				// A parallel test keeps what its clean-ups refer to until all its siblings have ended.
				t.Run("walk", func(t *testing.T) { newWalk(t, cloud, seed).run() })
			})
		}
	}
}

func newWalk(t *testing.T, cloud cloud, seed uint64) *walk {
	options := []cluster.Option{cluster.WithRoutes()}
	// Realistic clouds add their own throttling and stale reads.
	if seed%2 == 0 {
		options = append(options, cluster.Realistic())
	}
	w := &walk{rig: newRig(t, cloud, options...), cloud: cloud, random: rand.New(rand.NewPCG(seed, 0)), kinds: map[string]kind{}}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("repeat with -chaos.seed=%d -chaos.seeds=1; the steps were:\n%s", seed, strings.Join(w.steps, "\n"))
		}
	})
	return w
}

func (w *walk) run() {
	stop := w.Hurry(step/4, poll)
	othersIntact := w.plantOthers()
	orphaned := w.leaveOrphan(pick(w.random, w.cloud.kinds))
	w.kinds[neighbour] = pick(w.random, w.cloud.kinds)
	keepsBackends := w.addSteady(neighbour, w.kinds[neighbour])
	w.always = func() error {
		if !w.hasBalancer(orphaned) {
			return errors.New("the orphan was deleted without a command")
		}
		return errors.Join(w.verdict(), keepsBackends())
	}
	w.create(slow, w.cloud.kinds[0])
	w.wander()
	stop()
	w.heal()

	// The slow Service still hangs, and must not hold up the others or their audits.
	stop = w.Hurry(time.Minute, 10*poll)
	w.await("the Services beside a slow one", func() error { return w.allInOrder(w.kinds) })
	stop()
	w.Advance(manager.DefaultOptions().Service.AuditPeriod)
	w.await("Events", func() error { return errors.Join(w.reported("OrphanedLoadBalancers", orphaned), w.failuresExplained()) })
	w.kinds[slow], w.always = w.cloud.kinds[0], w.verdict
	close(w.witness.released)
	w.deleteOrphans()

	w.endsQuietly()
	for name := range w.kinds {
		w.delete(name)
	}
	w.converge(w.kinds)
	w.Expect(othersIntact()).To(Succeed())
}

func (w *walk) plantOthers() (intact func() error) {
	if w.cloud.plant == nil {
		return func() error { return nil }
	}
	intact, err := w.cloud.plant(w.t.Context(), w.Cloud())
	w.Expect(err).NotTo(HaveOccurred())
	return intact
}

func (w *walk) wander() {
	moves := []func() string{
		w.moveService, w.moveService, w.moveService, w.moveService, w.moveService, w.moveService,
		w.moveFleet, w.moveFleet, w.moveFleet, w.moveZone, w.breakCalls, w.breakCalls, w.breakRequests, w.drift, w.restart, w.wait,
	}
	for range stepsPerRun {
		w.steps = append(w.steps, pick(w.random, moves)())
		w.dawdle(w.random.IntN(20))
		w.Expect(w.always()).To(Succeed())
	}
}

// dawdle lets some API requests pass, which gives the controllers a head start.
func (w *walk) dawdle(requests int) {
	for range requests {
		w.get("none")
	}
}

// heal ends all trouble, but repairs nothing.
func (w *walk) heal() {
	w.ClearFaults()
	w.RestoreZone(w.t, w.fragile().Zone)
}

// endsQuietly waits for convergence, after which a restart and an audit must write nothing.
func (w *walk) endsQuietly() {
	// Drift is found by an audit, and a vanished instance only after a grace period.
	w.await("convergence", func() error {
		if writes := w.audit(); writes > 0 {
			return fmt.Errorf("an audit made %d writes", writes)
		}
		return w.nodesMatchFleet()
	})
	w.converge(w.kinds)

	before := w.versions()
	w.ResetCalls()
	w.restart()
	stop := w.Hurry(step/10, poll)
	w.Settle(w.t)
	stop()
	w.Expect(w.Calls().Writes+w.audit()).To(BeZero(), "cloud writes of a restart and an audit after convergence")
	w.Expect(w.versions()).To(Equal(before), "versions of Nodes and Services after a restart and an audit")
}

func (w *walk) nodesMatchFleet() error {
	nodes, err := w.Client().CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, instance := range w.Instances() {
		i := slices.IndexFunc(nodes.Items, func(node v1.Node) bool { return node.Name == instance.NodeName })
		switch {
		case instance.State == sim.Terminated && i >= 0:
			return fmt.Errorf("the Node of the terminated %s is still there", instance.NodeName)
		case instance.Up() && (i < 0 || cloudprovider.NodeOf(&nodes.Items[i]).Initializing):
			return fmt.Errorf("%s has no initialised Node", instance.NodeName)
		}
	}
	return nil
}

func (w *walk) versions() map[string]string {
	versions := map[string]string{}
	nodes, err := w.Client().CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})
	w.Expect(err).NotTo(HaveOccurred())
	for _, node := range nodes.Items {
		versions[node.Name] = node.ResourceVersion
	}
	for name := range w.kinds {
		if svc := w.get(name); svc != nil {
			versions[name] = svc.ResourceVersion
		}
	}
	return versions
}
