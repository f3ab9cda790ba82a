// Package inspect holds what every simulator's [sim.Inspector] needs: how
// Kubernetes names things, stated apart from the providers so that their
// mistakes show, and how health checks add up.
package inspect

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// ServicesByBalancer gives the Services by the name of their load balancer.
func ServicesByBalancer(live sim.Live) map[string]*v1.Service {
	const nameLength = 32
	services := make(map[string]*v1.Service, len(live.Services))
	for _, service := range live.Services {
		name := "a" + strings.ReplaceAll(string(service.UID), "-", "")
		services[name[:min(len(name), nameLength)]] = service
	}
	return services
}

// HasPodCIDR reports whether a Node, which may be nil, accounts for a route's destination.
func HasPodCIDR(node *v1.Node, destination string) bool {
	return node != nil && (node.Spec.PodCIDR == destination || slices.Contains(node.Spec.PodCIDRs, destination))
}

// Backends turns the results of a load balancer's health checks, in place, into
// one for each Node, sorted by name. A Node is healthy if it passes them all.
func Backends(checks []sim.Backend) []sim.Backend {
	slices.SortFunc(checks, func(a, b sim.Backend) int { return strings.Compare(a.NodeName, b.NodeName) })
	merged := checks[:0]
	for _, check := range checks {
		if last := len(merged) - 1; last >= 0 && merged[last].NodeName == check.NodeName {
			merged[last].Healthy = merged[last].Healthy && check.Healthy
		} else {
			merged = append(merged, check)
		}
	}
	return merged
}
