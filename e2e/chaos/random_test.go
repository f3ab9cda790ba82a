package chaos

import (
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
				w := &walk{cloud: cloud, random: rand.New(rand.NewPCG(seed, 0)), kinds: map[string]kind{}}
				options := []cluster.Option{cluster.WithRoutes()}
				// Realistic clouds add their own throttling and stale reads.
				if seed%2 == 0 {
					options = append(options, cluster.Realistic())
				}
				w.rig = newRig(t, cloud, options...)
				t.Cleanup(func() {
					if t.Failed() {
						t.Logf("repeat with -chaos.seed=%d -chaos.seeds=1; the steps were:\n%s", seed, strings.Join(w.steps, "\n"))
					}
				})
				w.run()
			})
		}
	}
}

func (w *walk) run() {
	w.watchPromises()
	moves := []func() string{w.moveService, w.moveService, w.moveService, w.moveService, w.moveFleet, w.moveFleet, w.breakCalls, w.drift, w.restart}
	stop := w.Hurry(step/4, poll)
	for range stepsPerRun {
		w.steps = append(w.steps, pick(w.random, moves)())
		// Letting some API requests pass gives the controllers a varying head start.
		for range w.random.IntN(20) {
			w.get("none")
		}
		w.Expect(w.always()).To(Succeed())
	}
	stop()
	w.ClearFaults()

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
	stop = w.Hurry(step/10, poll)
	w.Settle(w.t)
	stop()
	w.Expect(w.Calls().Writes+w.audit()).To(BeZero(), "cloud writes of a restart and an audit after convergence")
	w.Expect(w.versions()).To(Equal(before), "versions of Nodes and Services after a restart and an audit")

	for name := range w.kinds {
		w.delete(name)
	}
	w.converge(w.kinds)
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }

func (w *walk) moveService() string {
	name := pick(w.random, []string{"a", "b", "c"})
	// The draws come first, so that they do not depend on the cluster's state.
	newKind, move := pick(w.random, w.cloud.kinds), w.random.IntN(8)
	if w.get(name) == nil {
		w.kinds[name] = newKind
		w.create(name, newKind)
		return "create " + name + " as " + newKind.name
	}
	edits := []struct {
		name   string
		change func(*v1.Service, kind)
	}{
		{"ports", setPorts},
		{"one port", func(svc *v1.Service, _ kind) { svc.Spec.Ports = []v1.ServicePort{{Name: "https", Port: 443}} }},
		{"ranges", setRanges},
		{"policy", flipPolicy},
		{"annotations", setAnnotations},
		{"affinity", func(svc *v1.Service, kind kind) {
			if kind.affinity {
				setAffinity(svc, kind)
			}
		}},
		{"type", func(svc *v1.Service, _ kind) {
			svc.Spec.Type, svc.Spec.LoadBalancerSourceRanges = v1.ServiceTypeClusterIP, nil
		}},
	}
	if move >= len(edits) {
		w.delete(name)
		return "delete " + name
	}
	w.edit(name, func(svc *v1.Service) {
		svc.Spec.Type = v1.ServiceTypeLoadBalancer
		edits[move].change(svc, w.kinds[name])
	})
	return "edit " + name + ": " + edits[move].name
}

// moveFleet spares the first three instances, so that each zone keeps a backend.
func (w *walk) moveFleet() string {
	spare := slices.DeleteFunc(w.Instances()[3:], func(i sim.Instance) bool { return i.State == sim.Terminated })
	if len(spare) == 0 || w.random.IntN(3) == 0 {
		return "add " + w.AddInstances(w.t, 1, sim.InstanceSpec{})[0].NodeName
	}
	switch instance := pick(w.random, spare); {
	case w.random.IntN(2) == 0:
		w.TerminateInstance(w.t, instance.NodeName)
		return "terminate " + instance.NodeName
	case instance.State == sim.Running:
		w.StopInstance(w.t, instance.NodeName)
		return "stop " + instance.NodeName
	default:
		w.StartInstance(w.t, instance.NodeName)
		return "start " + instance.NodeName
	}
}

func (w *walk) breakCalls() string {
	fault := pick(w.random, []sim.Fault{
		{Call: sim.AnyCall, Error: w.cloud.throttled},
		{Call: sim.AnyCall, Error: w.cloud.broken},
		{Call: sim.AnyCall, Error: w.cloud.broken, Timing: sim.After},
		{Call: sim.AnyCall, Delay: lateness},
	})
	fault.Skip, fault.Times = w.random.IntN(8), 1+w.random.IntN(4)
	w.AddFault(w.t, fault)
	return fmt.Sprintf("fault %q %s, delay %s, on %d calls after %d", fault.Error, fault.Timing, fault.Delay, fault.Times, fault.Skip)
}

func (w *walk) drift() string {
	name := pick(w.random, []string{"a", "b", "c"})
	if svc := w.get(name); svc != nil {
		w.Expect(w.cloud.drift(w.t.Context(), w.Cloud(), cloudprovider.LoadBalancerName(svc))).To(Succeed())
	}
	return "drift of " + name
}

// restart clears the faults, because a manager that cannot start just exits.
func (w *walk) restart() string {
	w.StopManager(w.t)
	w.ClearFaults()
	defer w.Hurry(time.Second, poll)()
	w.StartManager(w.t)
	return "restart"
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
