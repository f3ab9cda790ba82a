package gce_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// transition takes a Service from one state to another.
type transition struct {
	// before is nil for a creation, and change for a deletion.
	before, change []edit
	newIP          bool
}

func transitions() map[string]transition {
	all := map[string]transition{
		"external to internal": {before: []edit{external, withUDP}, change: []edit{internal}, newIP: true},
		"internal to external": {before: []edit{internal}, change: []edit{external}, newIP: true},
		"tier":                 {before: []edit{external}, change: []edit{standard}, newIP: true},
		"subnet":               {before: []edit{internal, withUDP}, change: []edit{spareSubnet}, newIP: true},
		"share a backend":      {before: []edit{internal}, change: []edit{sharing}},
		"stop sharing":         {before: []edit{internal, sharing}, change: []edit{notSharing}},
	}
	for name, scheme := range schemes {
		all[name+" create"] = transition{change: []edit{scheme}}
		all[name+" delete"] = transition{before: []edit{scheme}}
		all[name+" port"] = transition{before: []edit{scheme}, change: []edit{tcp(443)}}
		all[name+" protocol"] = transition{before: []edit{scheme}, change: []edit{onlyUDP}}
		all[name+" affinity"] = transition{before: []edit{scheme}, change: []edit{sticky}}
		all[name+" to Local"] = transition{before: []edit{scheme}, change: []edit{local}}
		all[name+" to Cluster"] = transition{before: []edit{scheme, local}, change: []edit{clusterWide}}
		all[name+" add UDP"] = transition{before: []edit{scheme}, change: []edit{withUDP}}
		all[name+" drop TCP"] = transition{before: []edit{scheme, withUDP}, change: []edit{onlyUDP}}
	}
	return all
}

const lateBy = time.Minute

// run makes the transition, with a crash at the fault if there is one, and gives
// the writes of its first attempt. With a neighbour, the shared parts must stay.
func (tr transition) run(t *testing.T, fault *sim.Fault, neighbour bool) sim.Counts {
	w := newWorld(t, simgce.ErrorsInOperations())
	var live []*v1.Service
	if neighbour {
		live = append(live, w.ensure(service(append(tr.before, tr.change...)[0])))
	}
	svc, step := service(tr.before...), w.syncOnly
	var ip string
	if tr.before != nil {
		ip = ipOf(w.ensure(svc))
	}
	if edited(svc, tr.change...); tr.change == nil {
		step = w.remove
	}
	if fault != nil {
		fault.OnHit = w.crash
		w.fault(*fault)
	}
	var err error
	counts := w.calls(func() { err = step(svc) })
	if fault != nil {
		w.Expect(err).To(HaveOccurred())
		w.restart()
		// Other requests of the crashed provider can still be landing.
		w.Eventually(step).WithArguments(svc).Should(Succeed())
		w.cloud.Clock.Advance(lateBy)
		w.awaitTimers()
	} else {
		w.Expect(err).NotTo(HaveOccurred())
	}
	if tr.change != nil {
		w.Expect(w.changes(svc)).To(BeEmpty())
		if tr.newIP {
			w.Expect(ipOf(svc)).NotTo(Equal(ip))
		} else if ip != "" {
			w.Expect(ipOf(svc)).To(Equal(ip))
		}
		live = append(live, svc)
	}
	for _, each := range live {
		w.expectServing(each, w.nodes)
	}
	w.expectNoLeaks(live...)
	return counts
}

// awaitTimers lets the timers that are due run.
func (w *world) awaitTimers() { <-w.cloud.Clock.After(2 * time.Millisecond) }

func TestACrashAtAnyWriteKeepsTheIPAndLeaksNothing(t *testing.T) {
	t.Parallel()
	for name, tr := range transitions() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, neighbour := range []bool{false, true} {
				if neighbour && tr.before != nil && tr.change != nil {
					tr.run(t, nil, neighbour)
					continue
				}
				for call, times := range tr.run(t, nil, neighbour).ByCall {
					for skip := 0; skip < times && isWrite(call); skip++ {
						for timing, delay := range map[sim.Timing]time.Duration{sim.After: 0, sim.Late: lateBy} {
							t.Run(fmt.Sprint(call, " ", skip, " ", timing, " neighbour ", neighbour), func(t *testing.T) {
								tr.run(t, &sim.Fault{Call: call, Skip: skip, Times: 1, Error: "backendError", Timing: timing, Delay: delay}, neighbour)
							})
						}
					}
				}
			}
		})
	}
}

func isWrite(call string) bool {
	read, _ := MatchRegexp(`\.(get|list|listInstances|wait)$`).Match(call)
	return !read
}
