package chaos

import (
	"context"
	"flag"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/fakecloud"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

var (
	full      = flag.Bool("chaos.full", false, "try every crash point, not a share")
	seeds     = flag.Int("chaos.seeds", 2, "the number of random runs per cloud")
	firstSeed = flag.Uint64("chaos.seed", 1, "the first seed")
)

// cloud is one simulated cloud and what the tests must know of it.
type cloud struct {
	name   string
	driver func() sim.Driver
	// broken and throttled are its codes for an internal error and a rate limit.
	broken, throttled string
	kinds             []kind
	// drift removes a rule that the named load balancer needs, if there is one.
	drift func(ctx context.Context, running sim.Cloud, name string) error
	// plant, if set, adds someone else's rule beside ours, and gives a check that it is still there.
	plant func(ctx context.Context, running sim.Cloud) (intact func() error, err error)
}

// kind is one kind of load balancer.
type kind struct {
	name        string
	annotations map[string]string
	// affinity is true if it supports session affinity.
	affinity bool
	// edit is a change of annotations that it can make in place.
	edit map[string]string
	// inside is true if it is reached only from the cloud's own network.
	inside bool
}

func clouds() []cloud {
	const elb = "service.beta.kubernetes.io/aws-load-balancer-"
	return []cloud{
		{
			name: "fake", driver: fakecloud.Cloud, broken: "InternalError", throttled: "Throttled",
			kinds: []kind{{name: "balancer"}},
			drift: func(_ context.Context, running sim.Cloud, name string) error {
				fakecloud.DeleteFirewall(running, name)
				return nil
			},
		},
		{
			name: "aws", driver: func() sim.Driver { return aws.Cloud() }, broken: "InternalError", throttled: "Throttling",
			kinds: []kind{
				{name: "classic", edit: map[string]string{elb + "connection-idle-timeout": "120", elb + "proxy-protocol": "*"}},
				{name: "nlb", annotations: map[string]string{elb + "type": "nlb"}, edit: map[string]string{elb + "healthcheck-interval": "10", elb + "cross-zone-load-balancing-enabled": "true"}},
			},
			drift: revokeAWSRules, plant: plantAWSRule,
		},
		{
			name: "gce", driver: func() sim.Driver { return gce.Cloud() }, broken: "backendError", throttled: "rateLimitExceeded",
			kinds: []kind{
				{name: "external", affinity: true},
				{
					name: "internal", annotations: map[string]string{"networking.gke.io/load-balancer-type": "Internal"}, affinity: true, inside: true,
					edit: map[string]string{"networking.gke.io/internal-load-balancer-allow-global-access": "true"},
				},
			},
			drift: deleteGCEFirewall, plant: plantGCEFirewall,
		},
	}
}
