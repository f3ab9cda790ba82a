package cloudprovider

import (
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	netutils "k8s.io/utils/net"
)

// maxNameLength is the shortest limit that a supported cloud puts on names.
const maxNameLength = 32

// LoadBalancerName is the name of a Service's load balancer. Existing load
// balancers are found by it, so it can never change.
func LoadBalancerName(svc *v1.Service) string {
	name := "a" + strings.ReplaceAll(string(svc.UID), "-", "")
	return name[:min(len(name), maxNameLength)]
}

// SourceRanges gives the networks that may reach a Service's load balancer,
// sorted and without repeats: those of the spec, else those of the annotation,
// else all of IPv4. A range that does not parse is an [Invalid] error.
func SourceRanges(svc *v1.Service) ([]netip.Prefix, error) {
	source, texts := "spec.loadBalancerSourceRanges", svc.Spec.LoadBalancerSourceRanges
	if len(texts) == 0 {
		annotation := strings.TrimSpace(svc.Annotations[v1.AnnotationLoadBalancerSourceRangesKey])
		if annotation == "" {
			return []netip.Prefix{netip.PrefixFrom(netip.IPv4Unspecified(), 0)}, nil
		}
		source, texts = "annotation "+v1.AnnotationLoadBalancerSourceRangesKey, strings.Split(annotation, ",")
	}
	ranges := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		// Stored Services can have leading zeros, which Kubernetes reads as decimal.
		_, network, err := netutils.ParseCIDRSloppy(strings.TrimSpace(text))
		if err == nil {
			ranges[i], err = netip.ParsePrefix(network.String())
		}
		if err != nil {
			return nil, Invalid("%s: %q is not a CIDR such as 10.0.0.0/8", source, text)
		}
	}
	slices.SortFunc(ranges, netip.Prefix.Compare)
	return slices.Compact(ranges), nil
}
