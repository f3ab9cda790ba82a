package ipam

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
)

// FromCloud returns an allocator that copies each instance's own ranges to its
// Node, one for each of the families, in that order.
func FromCloud(instances *controllers.Instances, families []v1.IPFamily) Allocator {
	return cloudAllocator{instances: instances, families: families}
}

type cloudAllocator struct {
	instances *controllers.Instances
	families  []v1.IPFamily
}

func (cloudAllocator) observe(*v1.Node) {}
func (cloudAllocator) release(*v1.Node) {}

func (cloudAllocator) wants(node *v1.Node) bool {
	return node.Spec.ProviderID != "" && (len(node.Spec.PodCIDRs) == 0 || controllers.AwaitsNetwork(node))
}

func (a cloudAllocator) allocate(ctx context.Context, nodes []*v1.Node) []allocation {
	allocations := make([]allocation, len(nodes))
	for i, result := range a.instances.Lookup(ctx, nodes) {
		allocations[i] = a.pick(nodes[i], result)
	}
	return allocations
}

func (a cloudAllocator) pick(node *v1.Node, result cloudprovider.InstanceResult) allocation {
	if result.Err != nil {
		return allocation{err: result.Err}
	}
	given, ranges := allocation{routed: true}, result.Instance.PodCIDRs
	for _, family := range a.families {
		i := slices.IndexFunc(ranges, func(cidr netip.Prefix) bool { return Family(cidr) == family })
		if i < 0 {
			return allocation{err: cloudprovider.WithRemedy(fmt.Errorf("the instance has no %s range for Pods", family),
				"give it an alias IP range, or use --cidr-allocator-type=RangeAllocator")}
		}
		given.cidrs = append(given.cidrs, ranges[i])
	}
	if has := node.Spec.PodCIDRs; len(has) > 0 && has[0] != given.cidrs[0].String() {
		return allocation{err: cloudprovider.WithRemedy(fmt.Errorf("the Node has the pod CIDR %s, but its instance has %s", has[0], given.cidrs[0]),
			"delete the Node and restart its kubelet")}
	}
	return given
}

// Family gives the IP family of a CIDR.
func Family(cidr netip.Prefix) v1.IPFamily {
	if cidr.Addr().Is4() {
		return v1.IPv4Protocol
	}
	return v1.IPv6Protocol
}
