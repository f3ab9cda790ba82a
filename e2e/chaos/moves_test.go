package chaos

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/sim"
)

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

// fragile is an instance in the zone that can be lost, which is not the controllers' own.
func (w *walk) fragile() sim.Instance { return w.Instances()[1] }

func (w *walk) moveZone() string {
	zone := w.fragile().Zone
	if w.fragile().Unreachable {
		w.RestoreZone(w.t, zone)
		return "restore " + zone
	}
	w.LoseZone(w.t, zone)
	return "lose " + zone
}

// breakRequests hits the controllers' writes to the API server, which are all patches.
func (w *walk) breakRequests() string {
	fault := sim.Fault{
		Call:  pick(w.random, []string{"api:patch:services/status", "api:patch:nodes", "api:patch:nodes/status"}),
		Error: "InternalError", Timing: pick(w.random, []sim.Timing{sim.Before, sim.After}), Times: 1 + w.random.IntN(3),
	}
	w.AddFault(w.t, fault)
	return fmt.Sprintf("fail %s %s its effect, %d times", fault.Call, fault.Timing, fault.Times)
}

func (w *walk) breakCalls() string {
	fault := pick(w.random, []sim.Fault{
		{Call: sim.AnyCall, Error: w.cloud.throttled},
		{Call: sim.AnyCall, Error: w.cloud.broken},
		{Call: sim.AnyCall, Error: w.cloud.broken, Timing: sim.After},
		{Call: sim.AnyCall, Error: w.cloud.broken, Timing: sim.Late, Delay: lateness},
		{Call: sim.AnyCall, Delay: lateness},
	})
	fault.Skip, fault.Times = w.random.IntN(8), 1+w.random.IntN(8)
	w.AddFault(w.t, fault)
	return fmt.Sprintf("fault %q %s, delay %s, on %d calls after %d", fault.Error, fault.Timing, fault.Delay, fault.Times, fault.Skip)
}

func (w *walk) drift() string {
	name := pick(w.random, []string{"a", "b", "c"})
	svc := w.get(name)
	if svc == nil {
		return "no drift of " + name
	}
	// Faults hit these calls too, and there may be nothing to remove yet.
	return fmt.Sprintf("drift of %s (error: %v)", name, w.cloud.drift(w.t.Context(), w.Cloud(), cloudprovider.LoadBalancerName(svc)))
}

// wait lets caches grow old, and may bring an audit.
func (w *walk) wait() string {
	d := time.Duration(1+w.random.IntN(60)) * time.Minute
	w.Advance(d)
	return "wait " + d.String()
}

// restart holds back one of the new controllers' caches for a while. It clears
// the other faults, because a manager that cannot start just exits.
func (w *walk) restart() string {
	w.StopManager(w.t)
	w.ClearFaults()
	defer w.ClearFaults()
	var held atomic.Bool
	watch := pick(w.random, []string{"api:watch:nodes", "api:watch:services"})
	w.AddFault(w.t, sim.Fault{Call: watch, Delay: 24 * time.Hour, OnHit: func() { held.Store(true) }})
	defer w.Hurry(time.Second, poll)()
	w.StartManager(w.t)
	w.Eventually(held.Load, timeout, poll).Should(BeTrue(), "a cache that waits for "+watch)
	w.dawdle(20)
	w.witness.update(func(t *term) {
		if t.calls > 0 {
			w.foul("the controllers began while a cache waited for %s", watch)
		}
	})
	return "restart, with " + watch + " held back"
}
