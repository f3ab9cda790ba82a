package manager

import (
	"net/netip"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/controlplane/controllers/lifecycle"
	"github.com/isobar-k8s/isobar/controlplane/controllers/node"
	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/controlplane/controllers/tagging"
)

// Options say which controllers run and how. Start from [DefaultOptions].
type Options struct {
	ClusterName string
	// CloudConfig is the content of the cloud config file named CloudConfigName.
	CloudConfig     []byte
	CloudConfigName string
	// Controllers selects by name or alias, as --controllers does.
	Controllers []string

	Node      node.Options
	Lifecycle lifecycle.Options
	Service   service.Options
	Tagging   tagging.Options
	Network   NetworkOptions

	Clock clock.WithTickerAndDelayedExecution
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// NetworkOptions describe the pod network.
type NetworkOptions struct {
	// ClusterCIDRs hold all pod CIDRs: one range, or one per IP family.
	ClusterCIDRs []netip.Prefix
	// ServiceCIDRs are never given to a Node, and order the IP families.
	ServiceCIDRs []netip.Prefix

	ConfigureRoutes bool
	RoutePeriod     time.Duration

	// AllocateNodeCIDRs has an effect only if the provider allocates pod CIDRs.
	AllocateNodeCIDRs bool
	Allocator         Allocator
	// NodeBitsIPv4 and NodeBitsIPv6 are the prefix lengths of RangeAllocator.
	NodeBitsIPv4, NodeBitsIPv6 int
}

// Allocator is a way to choose pod CIDRs.
type Allocator string

// The allocators.
const (
	// RangeAllocator divides the cluster CIDRs.
	RangeAllocator Allocator = "RangeAllocator"
	// CloudAllocator copies the ranges that the instances already have.
	CloudAllocator Allocator = "CloudAllocator"
)

// DefaultOptions gives the defaults of the command line.
func DefaultOptions() Options {
	return Options{
		ClusterName: "kubernetes",
		Controllers: []string{"*"},
		Node:        node.Options{Writers: 32, RefreshPeriod: 5 * time.Minute},
		Lifecycle:   lifecycle.Options{Writers: 16, Period: 5 * time.Second},
		// Providers pace their own calls, so a low limit would only let slow
		// Services hold up the others.
		Service: service.Options{Workers: 1000, AuditPeriod: 30 * time.Minute},
		Tagging: tagging.Options{Workers: 1, Batching: true},
		Network: NetworkOptions{
			ConfigureRoutes: true, RoutePeriod: time.Minute,
			Allocator: RangeAllocator, NodeBitsIPv4: 24, NodeBitsIPv6: 64,
		},
		Clock: clock.RealClock{},
	}
}
