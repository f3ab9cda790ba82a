package fakecloud

import (
	"maps"
	"net/netip"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/fake/internal/inspect"
	"github.com/isobar-k8s/isobar/fake/internal/wire"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (c *cloud) LoadBalancers() []sim.LoadBalancer {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []sim.LoadBalancer
	for _, name := range slices.Sorted(maps.Keys(c.balancers)) {
		all = append(all, sim.LoadBalancer{Name: name, Kind: "fake", Address: c.balancers[name].Address.String(), Backends: c.backends(c.pools[name])})
	}
	return all
}

func (c *cloud) backends(pool *wire.Pool) []sim.Backend {
	var backends []sim.Backend
	for _, id := range pool.Members {
		if instance, exists := c.instances[id]; exists {
			up := instance.State == wire.Running && !c.lostZones[instance.Zone]
			backends = append(backends, sim.Backend{
				NodeName: instance.Name,
				Healthy:  up && c.world.Probe(instance.Name, sim.Probe{Port: pool.HealthPort, Path: pool.HealthPath}),
			})
		}
	}
	return backends
}

func (c *cloud) Trace(packet sim.Packet) sim.Trace {
	c.mu.Lock()
	defer c.mu.Unlock()
	var trace sim.Trace
	var lb wire.Parts
	address, _ := netip.ParseAddr(packet.Address) // No balancer has the zero address.
	for name, balancer := range c.balancers {
		if balancer.Address == address {
			lb = c.partsOf(name)
		}
	}
	if lb.Balancer == nil {
		return trace.Drop(sim.StageLoadBalancer, "none has the address %s", packet.Address)
	}
	trace.Pass(sim.StageLoadBalancer, "%s at %s", lb.Name, packet.Address)

	i := slices.IndexFunc(lb.Balancer.Listeners, func(l wire.Listener) bool { return l.Port == packet.Port && l.Protocol == packet.Protocol })
	if i < 0 {
		return trace.Drop(sim.StageListener, "none for %s %d", packet.Protocol, packet.Port)
	}
	instancePort := lb.Balancer.Listeners[i].InstancePort
	trace.Pass(sim.StageListener, "%s %d to instance port %d", packet.Protocol, packet.Port, instancePort)

	if lb.Firewall == nil {
		return trace.Drop(sim.StageFirewall, "firewall %s does not exist", lb.Name)
	}
	i = slices.IndexFunc(lb.Firewall.Sources, func(source netip.Prefix) bool { return source.Contains(packet.From) })
	if i < 0 {
		return trace.Drop(sim.StageFirewall, "firewall %s allows %s, not %s", lb.Name, lb.Firewall.Sources, packet.From)
	}
	trace.Pass(sim.StageFirewall, "firewall %s allows %s", lb.Name, lb.Firewall.Sources[i])

	for _, backend := range c.backends(lb.Pool) {
		if backend.Healthy {
			trace.Arrivals = append(trace.Arrivals, sim.Arrival{NodeName: backend.NodeName, Port: instancePort})
		}
	}
	if len(trace.Arrivals) == 0 {
		return trace.Drop(sim.StageBackend, "none of %d passes the health check on port %d", len(lb.Pool.Members), lb.Pool.HealthPort)
	}
	trace.Pass(sim.StageBackend, "%d of %d healthy", len(trace.Arrivals), len(lb.Pool.Members))
	return trace
}

func (c *cloud) Leaks(live sim.Live) []sim.Resource {
	services, nodes := inspect.ServicesByBalancer(live), sets.New[string]()
	for _, node := range live.Nodes {
		nodes.Insert(node.Name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	var leaks []sim.Resource
	leakIf := func(leaked bool, kind, name string) {
		if leaked {
			leaks = append(leaks, sim.Resource{Kind: kind, Name: name})
		}
	}
	for _, lb := range c.allParts() {
		orphaned := services[lb.Name] == nil
		leakIf(orphaned && lb.Balancer != nil, "load balancer", lb.Name)
		leakIf(orphaned && lb.Pool != nil, "pool", lb.Name)
		leakIf(orphaned && lb.Firewall != nil, "firewall", lb.Name)
		if !orphaned && lb.Pool != nil {
			for _, id := range lb.Pool.Members {
				leakIf(!nodes.Has(c.instances[id].Name), "pool member", lb.Name+"/"+id)
			}
		}
	}
	for _, destination := range slices.SortedFunc(maps.Keys(c.routes), netip.Prefix.Compare) {
		leakIf(!nodes.Has(c.instances[c.routes[destination]].Name), "route", destination.String())
	}
	return leaks
}
