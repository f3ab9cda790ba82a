//go:build peers

package managers

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/fake/gce"
)

func BenchmarkGCE(b *testing.B) { runRows(b, gceCloud()) }

// BenchmarkGCEInternal repeats the rows that depend most on the kind of load balancer.
func BenchmarkGCEInternal(b *testing.B) {
	internal := gceCloud()
	internal.name = "GCE, internal"
	internal.annotations = map[string]string{"networking.gke.io/load-balancer-type": "Internal"}
	// Upstream leaves a Node that registers without its zone out of the groups.
	internal.zoneLabels = []string{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone}
	internal.rows = []string{"BackendChange", "Create", "Restart"}
	runRows(b, internal)
}

func gceCloud() cloud {
	return cloud{
		name:     "GCE",
		driver:   gce.Cloud(),
		upstream: "cloud-provider-gcp",
		createTargets: func(int) []bench.Target {
			return []bench.Target{bench.Beats(upstream, elapsed, 10)}
		},
		backendTargets: func(_ int, calls bench.Metric) []bench.Target {
			return []bench.Target{bench.Beats(tuned, calls, 3)}
		},
	}
}
