package balancing

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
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

// Trace follows a packet through a load balancer. The listener is nil if none takes the packet.
func (r Region) Trace(b *Balancer, packet sim.Packet, listener *Forwarding) sim.Trace {
	var trace sim.Trace
	if b.Scheme == Internal && !r.EC2.InVPC(packet.From) {
		return trace.Drop(sim.StageLoadBalancer, "%s is internal, and %s is outside the VPC", b.Name, packet.From)
	}
	for _, subnet := range b.Subnets {
		if b.Scheme == InternetFacing && !r.EC2.IsPublic(subnet) {
			return trace.Drop(sim.StageLoadBalancer, "%s is internet-facing, but its subnet %s has no route to an internet gateway", b.Name, subnet.ID)
		}
	}
	trace.Pass(sim.StageLoadBalancer, "%s, %s", b.Name, b.Scheme)

	flow := ec2.Flow{Protocol: strings.ToLower(string(packet.Protocol)), Port: packet.Port, Source: netip.PrefixFrom(packet.From, packet.From.BitLen())}
	if listener == nil {
		return trace.Drop(sim.StageListener, "%s has no listener for %s port %d", b.Name, packet.Protocol, packet.Port)
	}
	trace.Pass(sim.StageListener, "%s", listener.Description)
	if len(b.Groups) > 0 && !passFirewall(&trace, b.Groups, flow) {
		return dropAtFirewall(&trace, b.Groups, flow)
	}

	targets, verdict := r.choose(b, listener)
	if len(targets) == 0 {
		return trace.Drop(sim.StageBackend, "%s", verdict)
	}
	trace.Pass(sim.StageBackend, "%s", verdict)
	for _, target := range targets {
		flow.Port, flow.Groups = target.Port, b.Groups
		if !listener.PreservesClient {
			flow.Source = b.SubnetIn(target.Instance.Zone).CIDR
		}
		if !passFirewall(&trace, target.Instance.Groups(), flow) {
			return dropAtFirewall(&trace, target.Instance.Groups(), flow)
		}
		trace.Arrivals = append(trace.Arrivals, sim.Arrival{NodeName: target.Instance.Hostname, Port: target.Port})
	}
	return trace
}

// choose gives the targets that get traffic, and says why.
func (r Region) choose(b *Balancer, listener *Forwarding) ([]Target, string) {
	if len(listener.Targets) == 0 {
		return nil, "no instance is registered"
	}
	var healthy, checked []Target
	for _, target := range listener.Targets {
		switch r.Health(b, target) {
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
	verdict := fmt.Sprintf("no target is healthy; for %s, %s", first.Instance.Hostname, r.Health(b, first).Explain(b, first))
	if listener.FailsOpen && len(checked) > 0 {
		return checked, verdict + "; the load balancer fails open"
	}
	return nil, verdict
}

// passFirewall records each rule once, however many instances it serves.
func passFirewall(trace *sim.Trace, groups []*ec2.Group, flow ec2.Flow) bool {
	group, rule := ec2.Admit(groups, flow)
	if group == nil {
		return false
	}
	hop := sim.Hop{Stage: sim.StageFirewall, Detail: fmt.Sprintf("%s lets in %s", groupNames([]*ec2.Group{group}), rule)}
	if !slices.Contains(trace.Hops, hop) {
		trace.Hops = append(trace.Hops, hop)
	}
	return true
}

func dropAtFirewall(trace *sim.Trace, groups []*ec2.Group, flow ec2.Flow) sim.Trace {
	return trace.Drop(sim.StageFirewall, "no rule of %s lets in %s", groupNames(groups), flow)
}

func groupNames(groups []*ec2.Group) string {
	return "security group " + strings.Join(account.Map(groups, func(g *ec2.Group) string { return g.Name + " (" + g.ID + ")" }), " or ")
}
