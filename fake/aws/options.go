package aws

import (
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/sim"
)

type (
	// Quotas limit the account's resources, with a field such as
	// NetworkLoadBalancers for each. A zero field means AWS's default.
	Quotas = account.Quotas
	// Delays are how long AWS takes to catch up with a change.
	Delays = account.Delays
)

// Option changes the account that [Cloud] makes.
type Option func(*settings)

type settings struct {
	cluster         string
	region          string
	quotas          Quotas
	delays          Delays
	layout          ec2.Layout
	policy          string
	config          []string
	instanceProfile bool
}

func defaultSettings(world sim.World) settings {
	s := settings{cluster: world.ClusterName, region: "us-east-1"}
	s.layout.ClusterTags = account.Tags{account.ClusterTag(world.ClusterName): "owned"}
	if world.Realistic {
		s.delays = Delays{Stale: time.Second, StaleShare: 0.25, Provisioning: 2 * time.Minute, Release: 20 * time.Second, Draining: true}
	}
	return s
}

// WithRegion replaces us-east-1.
func WithRegion(region string) Option { return func(s *settings) { s.region = region } }

// WithQuotas raises or lowers quotas on resources. Rate limits stay as they are.
func WithQuotas(quotas Quotas) Option { return func(s *settings) { s.quotas = quotas } }

// WithDelays replaces the delays, which are otherwise zero unless the cloud is realistic.
func WithDelays(delays Delays) Option { return func(s *settings) { s.delays = delays } }

// WithPolicy limits the controller manager to an IAM policy document, such as
// [UpstreamPolicy]. Without one it may do anything.
func WithPolicy(document string) Option { return func(s *settings) { s.policy = document } }

// WithKOps sets the account up as kOps does: the cluster's resources also have
// the KubernetesCluster tag, and the controller manager has [KOpsPolicy].
func WithKOps() Option {
	return func(s *settings) {
		WithLegacyTag()(s)
		s.policy = KOpsPolicy(s.cluster)
	}
}

// WithLegacyTag puts the KubernetesCluster tag on the cluster's resources too.
func WithLegacyTag() Option {
	return func(s *settings) { s.layout.ClusterTags[account.LegacyClusterTag] = s.cluster }
}

// WithConfig adds lines, such as "NLBSecurityGroupMode = Managed", to the
// [Global] section of the cloud config.
func WithConfig(lines ...string) Option {
	return func(s *settings) { s.config = append(s.config, lines...) }
}

// WithIPv6 gives every network interface an IPv6 address too.
func WithIPv6() Option { return func(s *settings) { s.layout.IPv6 = true } }

// WithResourceNames names hosts, and so Nodes, after their instance IDs.
func WithResourceNames() Option { return func(s *settings) { s.layout.ResourceNames = true } }

// WithInstanceProfile lets the metadata service hand out the controller
// manager's credentials, to any process on this machine.
func WithInstanceProfile() Option { return func(s *settings) { s.instanceProfile = true } }
