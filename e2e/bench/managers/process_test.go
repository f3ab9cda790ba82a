//go:build peers

package managers

import (
	"fmt"
	"testing"
	"time"

	"github.com/isobar-k8s/isobar/e2e/bench"
)

func restart(b *testing.B, c cloud) bench.Row {
	nodes, balancers := bench.Scaled(b, 1000), bench.Scaled(b, 50)
	reads, writes := bench.Count("reads"), bench.Count("writes")
	shared := newRig(b, c)
	shared.build(nodes, nodes, balancers)
	return bench.Row{
		Work:    fmt.Sprintf("a restart on %d Nodes and %d load balancers", nodes, balancers),
		Metrics: []bench.Metric{reads, writes, throttled},
		Targets: []bench.Target{bench.AtMost(writes, 0), bench.Beats(upstream, reads, 2)},
		Contenders: contenders(func(b *testing.B, contender string) bench.Sample {
			r := shared.in(b)
			// What the previous contender left is put right before the restart that counts.
			r.startSettled(contender).Stop()
			r.cloud.Calls.Reset()
			r.start(contender)
			r.await("the first cloud call", func() bool { return total(r.cloud.Calls.Counts()) > 0 })
			r.awaitSilence()
			counts := r.counted()
			return bench.Sample{reads: float64(counts.Reads), writes: float64(counts.Writes), throttled: float64(counts.Throttled)}
		}),
	}
}

func memory(b *testing.B, c cloud) bench.Row {
	// No cloud puts thousands of instances behind one load balancer.
	nodes, backends, balancers := bench.Scaled(b, 5000), bench.Scaled(b, 500), bench.Scaled(b, 500)
	resident, peak := bench.Megabytes("resident"), bench.Megabytes("peak")
	shared := newRig(b, c)
	shared.build(nodes, backends, balancers)
	return bench.Row{
		Work:    fmt.Sprintf("memory with %d Nodes, of which %d are behind each of %d load balancers", nodes, backends, balancers),
		Metrics: []bench.Metric{resident, peak},
		Targets: []bench.Target{bench.Beats(upstream, resident, 2)},
		Contenders: contenders(func(b *testing.B, contender string) bench.Sample {
			usage := bench.UsageOf(b, shared.in(b).startSettled(contender).PID())
			return bench.Sample{resident: usage.Megabytes, peak: usage.PeakMegabytes}
		}),
	}
}

func handover(_ *testing.B, c cloud) bench.Row {
	return bench.Row{
		Work:    "from a leader's SIGTERM until its standby has initialised a Node",
		Metrics: []bench.Metric{elapsed},
		Targets: []bench.Target{bench.Beats(upstream, elapsed, 4)},
		Contenders: contenders(func(b *testing.B, contender string) bench.Sample {
			r := newRig(b, c)
			leader := r.startSettled(contender, "--leader-elect=true")
			r.start(contender, "--leader-elect=true")
			node := r.launch(1)
			// A standby shows no sign that it is ready, so it gets ample time.
			r.idle(5 * time.Second)
			return bench.Sample{elapsed: timed(func() {
				leader.Stop()
				r.join(node)
			})}
		}),
	}
}
