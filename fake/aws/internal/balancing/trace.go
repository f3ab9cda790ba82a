package balancing

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Forwarding is what a listener does with a packet.
type Forwarding struct {
	// Description names the listener and where it sends.
	Description string
	Targets     []Target
	// PreservesClient is true if targets see the client's address.
	PreservesClient bool
	// FailsOpen is true if all targets get traffic when none is healthy.
	FailsOpen bool
}

// Trace follows a packet through the load balancer that it is addressed to.
func (r *Region) Trace(packet sim.Packet) sim.Trace {
	var trace sim.Trace
	product, found := r.products.Get(packet.Address)
	if !found {
		return trace.Drop(sim.StageLoadBalancer, "no load balancer has the name %s", packet.Address)
	}
	b := product.Common()
	if b.Scheme == Internal && !r.EC2.InVPC(packet.From) {
		return trace.Drop(sim.StageLoadBalancer, "%s is internal, and %s is outside the VPC", b.Name, packet.From)
	}
	for _, subnet := range b.Subnets {
		if b.Scheme == InternetFacing && !r.EC2.IsPublic(subnet) {
			return trace.Drop(sim.StageLoadBalancer, "%s is internet-facing, but its subnet %s has no route to an internet gateway", b.Name, subnet.ID)
		}
	}
	trace.Pass(sim.StageLoadBalancer, "%s, %s", b.Name, b.Scheme)

	listener := product.Forward(packet)
	if listener == nil {
		return trace.Drop(sim.StageListener, "%s has no listener for %s port %d", b.Name, packet.Protocol, packet.Port)
	}
	trace.Pass(sim.StageListener, "%s", listener.Description)

	flow := ec2.Flow{Protocol: strings.ToLower(string(packet.Protocol)), Port: packet.Port, Source: netip.PrefixFrom(packet.From, packet.From.BitLen())}
	if len(b.Groups) > 0 {
		at := slices.IndexFunc(b.Groups, func(group *ec2.Group) bool { return group.Admit(flow) != nil })
		if at < 0 {
			return dropAtFirewall(&trace, b.Groups, flow)
		}
		passFirewall(&trace, b.Groups[at], b.Groups[at].Admit(flow))
	}
	return r.traceTargets(trace, b, listener, flow)
}

// traceTargets takes a client's flow on from the load balancer.
func (r *Region) traceTargets(trace sim.Trace, b *Balancer, listener *Forwarding, client ec2.Flow) sim.Trace {
	targets, verdict := r.Checker(b).choose(listener)
	if len(targets) == 0 {
		return trace.Drop(sim.StageBackend, "%s", verdict)
	}
	trace.Pass(sim.StageBackend, "%s", verdict)

	firewall := newFirewall(func(zone *ec2.Zone, port int32) ec2.Flow {
		flow := ec2.Flow{Protocol: client.Protocol, Port: port, Source: client.Source, Groups: b.Groups}
		if !listener.PreservesClient {
			flow.Source = b.SubnetIn(zone).CIDR
		}
		return flow
	})
	shown := map[*ec2.Rule]bool{}
	for _, target := range targets {
		instance := target.Instance
		group, rule := firewall.admit(instance, target.Port)
		if rule == nil {
			return dropAtFirewall(&trace, instance.Groups(), firewall.flowTo(instance.Zone, target.Port))
		}
		if !shown[rule] {
			shown[rule] = true
			passFirewall(&trace, group, rule)
		}
		trace.Arrivals = append(trace.Arrivals, sim.Arrival{NodeName: instance.Hostname, Port: target.Port})
	}
	return trace
}

// choose gives the targets that get traffic, and says why.
func (c Checker) choose(listener *Forwarding) ([]Target, string) {
	if len(listener.Targets) == 0 {
		return nil, "no instance is registered"
	}
	var healthy, checked []Target
	for _, target := range listener.Targets {
		switch c.Health(target) {
		case Healthy:
			healthy = append(healthy, target)
		case Blocked, Failing:
			checked = append(checked, target)
		default:
		}
	}
	if len(healthy) > 0 {
		return healthy, fmt.Sprintf("%d of %d targets are healthy", len(healthy), len(listener.Targets))
	}
	first := listener.Targets[0]
	verdict := fmt.Sprintf("no target is healthy; for %s, %s", first.Instance.Hostname, c.Explain(first, c.Health(first)))
	if listener.FailsOpen && len(checked) > 0 {
		return checked, verdict + "; the load balancer fails open"
	}
	return nil, verdict
}

func passFirewall(trace *sim.Trace, group *ec2.Group, rule *ec2.Rule) {
	trace.Pass(sim.StageFirewall, "%s lets in %s", groupNames(group), rule.Match)
}

func dropAtFirewall(trace *sim.Trace, groups []*ec2.Group, flow ec2.Flow) sim.Trace {
	return trace.Drop(sim.StageFirewall, "no rule of %s lets in %s", groupNames(groups...), flow)
}
