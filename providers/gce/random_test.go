package gce_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

var seeds = flag.Uint64("seeds", 4, "the number of random runs")

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// TestRandomEditsAndCrashes changes several Services at once, on operations that
// take time, so that their plans meet at the shared parts.
func TestRandomEditsAndCrashes(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(t, simgce.ErrorsInOperations(), simgce.OperationTime(time.Millisecond))
			w.addNodes(2, "")
			fleet := w.nodes
			var live []*v1.Service
			for range 8 {
				first := random.IntN(len(fleet))
				w.nodes = fleet[first : first+1+random.IntN(len(fleet)-first)]
				live = w.randomRound(random, live)
				for _, svc := range live {
					w.Expect(w.changes(svc)).To(BeEmpty())
					w.expectServing(svc, w.nodes)
				}
				w.expectNoLeaks(live...)
			}
		})
	}
}

// randomRound edits, deletes and adds Services, and gives those that are left.
func (w *world) randomRound(random *rand.Rand, live []*v1.Service) []*v1.Service {
	kept, deleted := map[*v1.Service]string{}, map[*v1.Service]bool{}
	for _, svc := range live {
		switch random.IntN(5) {
		case 0:
			deleted[svc] = true
		case 1:
			edited(svc, pick(random, external, internal))
		default:
			kept[svc] = ipOf(svc)
			edited(svc, pick(random, tcp(80), tcp(80, 443), onlyUDP, withUDP), pick(random, local, clusterWide, sticky, sharing, notSharing))
		}
	}
	for len(live) < 4 {
		live = append(live, service(pick(random, external, internal), pick(random, local, clusterWide, sharing)))
	}
	step := func(svc *v1.Service) error {
		if deleted[svc] {
			return w.remove(svc)
		}
		return w.syncOnly(svc)
	}
	fault := sim.Fault{Call: sim.AnyCall, Skip: random.IntN(60), Times: 1, Error: "forbidden", Timing: pick(random, sim.Before, sim.After)}
	crashes := random.IntN(2) == 0
	if crashes {
		fault.OnHit = w.crash
	}
	w.fault(fault)
	failed := tryEach(live, step)
	if w.cloud.Calls.ClearFaults(); crashes {
		w.awaitTimers()
		w.restart()
		failed = live
	}
	w.Eventually(func() []*v1.Service {
		failed = tryEach(failed, step)
		return failed
	}).Should(BeEmpty())
	for svc, ip := range kept {
		w.Expect(ipOf(svc)).To(Equal(ip))
	}
	return slices.DeleteFunc(live, func(svc *v1.Service) bool { return deleted[svc] })
}

// tryEach runs a step for all the Services at once, and gives those that failed.
func tryEach(services []*v1.Service, step func(*v1.Service) error) []*v1.Service {
	failed := slices.Clone(services)
	var running sync.WaitGroup
	for i, svc := range services {
		running.Go(func() {
			if step(svc) == nil {
				failed[i] = nil
			}
		})
	}
	running.Wait()
	return slices.DeleteFunc(failed, func(svc *v1.Service) bool { return svc == nil })
}
