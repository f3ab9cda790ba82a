//go:build peers

package managers

import (
	"testing"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/fake/aws"
)

func BenchmarkAWS(b *testing.B) {
	const plenty = 100_000
	runRows(b, cloud{
		name: "AWS",
		driver: aws.Cloud(aws.WithQuotas(aws.Quotas{
			NetworkLoadBalancers: plenty, RulesPerSecurityGroup: plenty, TargetGroups: plenty,
			TargetsPerGroup: plenty, TargetsPerLoadBalancer: plenty, TargetsPerZone: plenty,
		})),
		upstream:    "aws-cloud-controller-manager",
		annotations: map[string]string{"service.beta.kubernetes.io/aws-load-balancer-type": "nlb"},
		// The buckets of CreateLoadBalancer and of RegisterTargets.
		createFloor:  bucketFloor(10, 0.2),
		backendFloor: bucketFloor(20, 4),
		createTargets: func(balancers int) []bench.Target {
			return []bench.Target{bench.AtMost(calls, float64(7*balancers))}
		},
		backendTargets: func(balancers int, calls bench.Metric) []bench.Target {
			return []bench.Target{beatsBest(calls, 5), bench.AtMost(calls, float64(2*balancers))}
		},
	})
}

// bucketFloor gives the seconds that a number of calls must wait for tokens.
func bucketFloor(size int, perSecond float64) func(int) float64 {
	return func(calls int) float64 { return float64(max(0, calls-size)) / perSecond }
}
