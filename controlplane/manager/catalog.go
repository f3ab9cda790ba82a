package manager

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/controlplane/controllers/ipam"
	"github.com/isobar-k8s/isobar/controlplane/controllers/lifecycle"
	"github.com/isobar-k8s/isobar/controlplane/controllers/node"
	"github.com/isobar-k8s/isobar/controlplane/controllers/orphans"
	"github.com/isobar-k8s/isobar/controlplane/controllers/route"
	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/controlplane/controllers/tagging"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// Name is how --controllers refers to a controller.
type Name struct {
	Name, Alias  string
	OffByDefault bool
}

// Names gives the names of all controllers.
func Names() []Name {
	var names []Name
	for _, entry := range catalog() {
		names = append(names, entry.Name)
	}
	return names
}

// Selected reads a list such as "*,-route": the first mention of a controller
// wins, and "*" stands for those that are on by default.
func (n Name) Selected(list []string) bool {
	for _, item := range list {
		if name, off := strings.CutPrefix(item, "-"); name == n.Name || (name == n.Alias && name != "") {
			return !off
		}
	}
	return !n.OffByDefault && slices.Contains(list, "*")
}

// entry describes one controller. Its names are those that existing roles,
// flags and dashboards use.
type entry struct {
	Name
	serviceAccount string
	eventSource    string
	needsServices  bool
	// prepare checks the settings and gives nil if the controller has no work here.
	prepare func(*Manager) (builder, error)
}

// builder makes a controller, and any that go with it, over full caches.
type builder func(controllers.Env) (loop.Group, error)

func catalog() []entry {
	return []entry{
		{Name: Name{Name: "cloud-node-controller", Alias: "cloud-node"}, serviceAccount: "node-controller", eventSource: "cloud-node-controller", prepare: prepareNode},
		{Name: Name{Name: "cloud-node-lifecycle-controller", Alias: "cloud-node-lifecycle"}, serviceAccount: "node-controller", eventSource: "cloud-node-lifecycle-controller", prepare: prepareLifecycle},
		{Name: Name{Name: "service-lb-controller", Alias: "service"}, serviceAccount: "service-controller", eventSource: "service-controller", needsServices: true, prepare: prepareService},
		{Name: Name{Name: "node-route-controller", Alias: "route"}, serviceAccount: "route-controller", eventSource: "route_controller", prepare: prepareRoute},
		{Name: Name{Name: "node-ipam-controller", Alias: "nodeipam"}, serviceAccount: "node-controller", eventSource: "cidrAllocator", prepare: prepareIPAM},
		{Name: Name{Name: "tagging-controller", Alias: "tagging", OffByDefault: true}, serviceAccount: "tagging-controller", eventSource: "tagging-controller", prepare: prepareTagging},
	}
}

func alone(controller loop.Controller, err error) (loop.Group, error) {
	return loop.Group{controller}, err
}

func prepareNode(m *Manager) (builder, error) {
	zones, listed := m.cloud.Zones()
	if !listed {
		zones = nil
	}
	return func(env controllers.Env) (loop.Group, error) {
		return alone(node.New(env, m.instances, zones, m.opts.Node))
	}, nil
}

func prepareLifecycle(m *Manager) (builder, error) {
	return func(env controllers.Env) (loop.Group, error) {
		return alone(lifecycle.New(env, m.instances, m.opts.Lifecycle))
	}, nil
}

func prepareService(m *Manager) (builder, error) {
	balancers, offered := m.cloud.LoadBalancers()
	if !offered {
		return nil, nil
	}
	return func(env controllers.Env) (loop.Group, error) {
		group, err := alone(service.New(env, balancers, m.opts.Service))
		if lister, ok := balancers.(cloudprovider.LoadBalancerLister); ok && m.opts.Service.AuditPeriod > 0 {
			group = append(group, orphans.NewReporter(env, lister, m.opts.Service.AuditPeriod))
		}
		return group, err
	}, nil
}

func prepareRoute(m *Manager) (builder, error) {
	network := m.opts.Network
	routes, offered := m.cloud.Routes()
	// Without a cluster CIDR no route could be told from a foreign one.
	if !offered || !network.ConfigureRoutes || len(network.ClusterCIDRs) == 0 {
		return nil, nil
	}
	return func(env controllers.Env) (loop.Group, error) {
		return alone(route.New(env, m.instances, routes, route.Options{ClusterCIDRs: network.ClusterCIDRs, Period: network.RoutePeriod}))
	}, nil
}

func prepareTagging(m *Manager) (builder, error) {
	tagger, offered := m.cloud.(cloudprovider.InstanceTagger)
	if !offered {
		return nil, nil
	}
	return func(env controllers.Env) (loop.Group, error) {
		return alone(tagging.New(env, tagger, m.opts.Tagging))
	}, m.opts.Tagging.Validate()
}

func prepareIPAM(m *Manager) (builder, error) {
	network := m.opts.Network
	if source, ok := m.cloud.(cloudprovider.PodCIDRSource); !ok || !source.AllocatesPodCIDRs() || !network.AllocateNodeCIDRs {
		return nil, nil
	}
	allocator, err := m.allocator()
	if err != nil {
		return nil, err
	}
	return func(env controllers.Env) (loop.Group, error) { return alone(ipam.New(env, allocator)) }, nil
}

func (m *Manager) allocator() (ipam.Allocator, error) {
	network := m.opts.Network
	switch network.Allocator {
	case CloudAllocator:
		var families []v1.IPFamily
		for _, cidr := range network.ServiceCIDRs {
			families = append(families, ipam.Family(cidr))
		}
		if len(families) == 0 {
			families = []v1.IPFamily{v1.IPv4Protocol}
		}
		return ipam.FromCloud(m.instances, families), nil
	case RangeAllocator:
		if len(network.ClusterCIDRs) == 0 {
			return nil, errors.New("--allocate-node-cidrs needs --cluster-cidr")
		}
		var ranges []ipam.Range
		for _, cidr := range network.ClusterCIDRs {
			bits := network.NodeBitsIPv6
			if cidr.Addr().Is4() {
				bits = network.NodeBitsIPv4
			}
			ranges = append(ranges, ipam.Range{CIDR: cidr, NodeBits: bits})
		}
		return ipam.NewRanges(ranges, network.ServiceCIDRs, m.informers.Core().V1().Nodes().Lister())
	default:
		return nil, fmt.Errorf("--cidr-allocator-type=%s is not supported; use %s or %s", network.Allocator, RangeAllocator, CloudAllocator)
	}
}
