//go:build peers

package managers

import (
	"fmt"
	"slices"
	"testing"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// fewNodes is the size of a cluster in which only the load balancers matter.
const fewNodes = 9

func backendChange(b *testing.B, c cloud) bench.Row {
	balancers := bench.Scaled(b, 50)
	joinTime, joinCalls := bench.Seconds("join"), bench.Count("join calls")
	leaveTime, leaveCalls := bench.Seconds("leave"), bench.Count("leave calls")
	shared := newRig(b, c)
	shared.build(fewNodes, fewNodes, balancers)
	row := bench.Row{
		Work:    fmt.Sprintf("one Node joins, then leaves, %d load balancers", balancers),
		Metrics: []bench.Metric{joinTime, joinCalls, leaveTime, leaveCalls},
		Targets: []bench.Target{beatsBest(joinTime, 3), beatsBest(leaveTime, 3)},
		Contenders: contenders(func(b *testing.B, contender string) bench.Sample {
			r, sample := shared.in(b), bench.Sample{}
			r.startSettled(contender)
			node := r.launch(1)
			sample[joinTime], sample[joinCalls] = r.cost(func() {
				r.register(node)
				r.awaitBackend(node[0].Name, balancers)
			})
			sample[leaveTime], sample[leaveCalls] = r.cost(func() {
				r.deleteNode(node[0].Name)
				r.awaitBackend(node[0].Name, 0)
			})
			return sample
		}),
	}
	if c.backendFloor != nil && c.backendFloor(balancers) > 0 {
		row.Floors = bench.Sample{joinTime: c.backendFloor(balancers), leaveTime: c.backendFloor(balancers)}
		row.Targets = append(row.Targets, bench.NearFloor(joinTime, 1.25), bench.NearFloor(leaveTime, 1.25))
	}
	if c.backendTargets != nil {
		row.Targets = slices.Concat(row.Targets, c.backendTargets(balancers, joinCalls), c.backendTargets(balancers, leaveCalls))
	}
	return row
}

// awaitBackend waits until a Node is behind exactly so many load balancers.
func (r *rig) awaitBackend(node string, balancers int) {
	isNode := func(backend sim.Backend) bool { return backend.NodeName == node }
	r.await(fmt.Sprintf("%s to be behind %d load balancers", node, balancers), func() bool {
		return balancers == len(slices.DeleteFunc(r.cloud.LoadBalancers(), func(lb sim.LoadBalancer) bool {
			return !slices.ContainsFunc(lb.Backends, isNode)
		}))
	})
}

func create(b *testing.B, c cloud) bench.Row {
	balancers := bench.Scaled(b, 40)
	row := bench.Row{
		Work:    fmt.Sprintf("%d load balancers are created", balancers),
		Metrics: []bench.Metric{elapsed, calls, throttled},
		Contenders: contenders(func(b *testing.B, contender string) bench.Sample {
			r := newRig(b, c)
			r.startSettled(contender)
			r.join(r.launch(fewNodes))
			took, made := r.cost(func() { r.expose(balancers) })
			return bench.Sample{elapsed: took, calls: made, throttled: float64(r.cloud.Calls.Counts().Throttled)}
		}),
	}
	sooner := beatsBest(elapsed, 2)
	if c.createFloor != nil && c.createFloor(balancers) > 0 {
		row.Floors = bench.Sample{elapsed: c.createFloor(balancers)}
		sooner = bench.Either(sooner, bench.NearFloor(elapsed, 1.1))
	}
	row.Targets = []bench.Target{sooner, beatsBest(calls, 2)}
	if c.createTargets != nil {
		row.Targets = append(row.Targets, c.createTargets(balancers)...)
	}
	return row
}
