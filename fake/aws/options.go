package aws

import (
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Quotas limit the account's resources. A zero field means AWS's default.
type Quotas struct {
	// RulesPerSecurityGroup counts inbound rules, IPv4 and IPv6 apart. Default 60.
	RulesPerSecurityGroup int
	// SecurityGroups defaults to 2,500.
	SecurityGroups int
	// RoutesPerTable defaults to 500.
	RoutesPerTable int
	// ClassicLoadBalancers defaults to 20.
	ClassicLoadBalancers int
	// InstancesPerClassicLoadBalancer defaults to 1,000.
	InstancesPerClassicLoadBalancer int
	// NetworkLoadBalancers defaults to 50.
	NetworkLoadBalancers int
	// TargetGroups defaults to 3,000.
	TargetGroups int
	// TargetsPerGroup defaults to 1,000.
	TargetsPerGroup int
	// TargetsPerLoadBalancer defaults to 3,000.
	TargetsPerLoadBalancer int
	// TargetsPerZone is for one load balancer. With cross-zone balancing on,
	// every target counts in every zone. Default 500.
	TargetsPerZone int
}

// Delays are how long AWS takes to catch up with a change.
type Delays struct {
	// Stale is the time after its creation in which a read may miss a resource,
	// and StaleShare the share of reads that do, from 0 to 1.
	Stale      time.Duration
	StaleShare float64
	// Provisioning is how long a new network load balancer reports that state.
	Provisioning time.Duration
	// Release is how long a deleted load balancer keeps its security groups and
	// Elastic IPs in use.
	Release time.Duration
	// Draining keeps deregistered targets listed for their group's delay.
	Draining bool
}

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
