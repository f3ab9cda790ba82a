package acmesim

import (
	"net/netip"
	"slices"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/sim"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"example.com/provider/acmeapi"
)

func (c *cloud) LoadBalancers() (all []sim.LoadBalancer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, balancer := range c.balancers {
		all = append(all, sim.LoadBalancer{Name: balancer.Name, Kind: "acme", Address: balancer.IP.String(), Backends: c.backends(balancer.Spec)})
	}
	return all
}

func (c *cloud) backends(spec acmeapi.BalancerSpec) (all []sim.Backend) {
	for _, id := range spec.ServerIDs {
		server := c.server(id)
		healthy := server.State == "running" && c.world.Probe(server.Name, sim.Probe{Port: spec.HealthPort, Path: "/healthz"})
		all = append(all, sim.Backend{NodeName: server.Name, Healthy: healthy})
	}
	return all
}

func (c *cloud) Trace(packet sim.Packet) (trace sim.Trace) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, balancer := range c.balancers {
		if balancer.IP.String() == packet.Address {
			trace.Pass(sim.StageLoadBalancer, "%s", balancer.Name)
			return c.forward(trace, balancer.Spec, packet)
		}
	}
	return trace.Drop(sim.StageLoadBalancer, "none has the address %s", packet.Address)
}

func (c *cloud) forward(trace sim.Trace, spec acmeapi.BalancerSpec, packet sim.Packet) sim.Trace {
	port, listens := spec.Ports[packet.Port]
	if !listens || packet.Protocol != v1.ProtocolTCP {
		return trace.Drop(sim.StageListener, "none for %s %d", packet.Protocol, packet.Port)
	}
	if !slices.ContainsFunc(spec.Sources, func(source netip.Prefix) bool { return source.Contains(packet.From) }) {
		return trace.Drop(sim.StageFirewall, "%s is not in %s", packet.From, spec.Sources)
	}
	for _, backend := range c.backends(spec) {
		if backend.Healthy {
			trace.Arrivals = append(trace.Arrivals, sim.Arrival{NodeName: backend.NodeName, Port: port})
		}
	}
	if len(trace.Arrivals) == 0 {
		return trace.Drop(sim.StageBackend, "none is healthy")
	}
	return trace
}

func (c *cloud) Leaks(live sim.Live) (leaks []sim.Resource) {
	balancers, nodes := sets.New[string](), sets.New[string]()
	for _, svc := range live.Services {
		balancers.Insert(cloudprovider.LoadBalancerName(svc))
	}
	for _, node := range live.Nodes {
		nodes.Insert(node.Name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.balancers {
		if !balancers.Has(name) {
			leaks = append(leaks, sim.Resource{Kind: "balancer", Name: name})
		}
	}
	for destination, route := range c.routes {
		if !nodes.Has(c.servers[route.ServerID].Name) {
			leaks = append(leaks, sim.Resource{Kind: "route", Name: destination.String()})
		}
	}
	return leaks
}
