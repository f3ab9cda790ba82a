//go:build peers

// Package managers compares controller managers. Each runs as a process, against
// a real kube-apiserver and a realistic simulated cloud.
package managers

import (
	"math"
	"slices"
	"testing"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// cloud is all that the rows know of a cloud.
type cloud struct {
	name string
	// driver has resource quotas that fit every row, and the real rate limits.
	driver sim.Driver
	// upstream names the peer's binary.
	upstream string
	// flags go to every contender.
	flags []string
	// annotations select the kind of load balancer.
	annotations map[string]string

	// zoneLabels are those with which a kubelet registers its zone, if any.
	zoneLabels []string
	// rows, if set, names the only rows to run.
	rows []string

	// The rest is optional. A floor gives the seconds that the rate limits
	// need to create so many load balancers, or to change a backend of each.
	createFloor, backendFloor func(balancers int) float64
	createTargets             func(balancers int) []bench.Target
	backendTargets            func(balancers int, calls bench.Metric) []bench.Target
}

// The peers.
const (
	upstream = "upstream"
	tuned    = "upstream-tuned"
)

// tuning lifts upstream's limits on workers and on requests to the API server.
var tuning = []string{
	"--concurrent-node-syncs=100", "--concurrent-service-syncs=20", "--kube-api-qps=2000", "--kube-api-burst=2000",
}

var (
	elapsed = bench.Seconds("time")
	// calls include those that were throttled.
	calls     = bench.Count("cloud calls")
	throttled = bench.Count("throttled")
)

func runRows(b *testing.B, c cloud) {
	for _, row := range []struct {
		name string
		make func(*testing.B, cloud) bench.Row
	}{
		{"NodesJoin", nodesJoin},
		{"OneNodeJoins", oneNodeJoins},
		{"BackendChange", backendChange},
		{"Create", create},
		{"Restart", restart},
		{"Quiet", quiet},
		{"Memory", memory},
		{"Handover", handover},
	} {
		if c.rows != nil && !slices.Contains(c.rows, row.name) {
			continue
		}
		b.Run(row.name, func(b *testing.B) {
			made := row.make(b, c)
			made.Work = c.name + ": " + made.Work
			bench.Run(b, made)
		})
	}
}

// contenders gives the same work to Isobar and to both settings of upstream.
func contenders(work func(b *testing.B, contender string) bench.Sample) []bench.Contender {
	var all []bench.Contender
	for _, name := range []string{bench.Isobar, upstream, tuned} {
		all = append(all, bench.Contender{Name: name, Run: func(b *testing.B) bench.Sample { return work(b, name) }})
	}
	return all
}

// beatsBest judges against the better setting of upstream. More workers do not
// always help it: under a tight rate limit they are throttled and back off.
func beatsBest(metric bench.Metric, factor float64) bench.Target {
	return func(result bench.Result) bench.Verdict {
		best := tuned
		if ratio := result.Ratio(tuned, metric); math.IsNaN(ratio) || result.Ratio(upstream, metric) < ratio {
			best = upstream
		}
		return bench.Beats(best, metric, factor)(result)
	}
}
