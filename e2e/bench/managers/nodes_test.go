//go:build peers

package managers

import (
	"fmt"
	"testing"
	"time"

	"github.com/isobar-k8s/isobar/e2e/bench"
)

func nodesJoin(b *testing.B, c cloud) bench.Row {
	count := bench.Scaled(b, 1000)
	return bench.Row{
		Work:    fmt.Sprintf("%d Nodes join", count),
		Metrics: []bench.Metric{elapsed, calls, throttled},
		Targets: []bench.Target{bench.Beats(upstream, elapsed, 20), beatsBest(elapsed, 1), beatsBest(calls, 2)},
		Contenders: contenders(func(b *testing.B, contender string) bench.Sample {
			r := newRig(b, c)
			r.startSettled(contender)
			nodes := r.launch(count)
			r.cloud.Calls.Reset()
			took := timed(func() { r.join(nodes) })
			counts := r.counted()
			return bench.Sample{elapsed: took, calls: total(counts), throttled: float64(counts.Throttled)}
		}),
	}
}

func oneNodeJoins(_ *testing.B, c cloud) bench.Row {
	return bench.Row{
		Work:    "one Node joins an idle cluster",
		Metrics: []bench.Metric{elapsed},
		Targets: []bench.Target{bench.Beats(upstream, elapsed, 2)},
		Contenders: contenders(func(b *testing.B, contender string) bench.Sample {
			r := newRig(b, c)
			r.startSettled(contender)
			var times []float64
			for range 5 {
				node := r.launch(1)
				r.idle(time.Second)
				times = append(times, timed(func() { r.join(node) }))
			}
			return bench.Sample{elapsed: bench.Median(times)}
		}),
	}
}

func quiet(b *testing.B, c cloud) bench.Row {
	nodes, notReady, period := bench.Scaled(b, 1000), bench.Scaled(b, 100), time.Duration(bench.Scaled(b, 600))*time.Second
	balancers := bench.Scaled(b, 50)
	shared := newRig(b, c)
	shared.build(nodes, min(nodes, fewNodes), balancers)
	// A new process makes no audit in its first quarter of an hour. This period puts
	// as many into the window as ten minutes of a long run have: about 4 for 9 Services.
	flags := map[string][]string{bench.Isobar: {fmt.Sprint("--audit-period=", period*14/10)}}
	return bench.Row{
		Work:    fmt.Sprintf("%v of quiet with %d load balancers and %d Nodes, of which %d are NotReady", period, balancers, nodes, notReady),
		Metrics: []bench.Metric{calls, throttled},
		Targets: []bench.Target{bench.Beats(upstream, calls, 20)},
		Contenders: contenders(func(b *testing.B, contender string) bench.Sample {
			r := shared.in(b)
			r.setReady(notReady, true)
			r.startSettled(contender, flags[contender]...)
			r.cloud.Calls.Reset()
			r.setReady(notReady, false)
			r.idle(period)
			counts := r.counted()
			return bench.Sample{calls: total(counts), throttled: float64(counts.Throttled)}
		}),
	}
}
