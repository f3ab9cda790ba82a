package elbv2

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Views gives every load balancer. Draining targets are left out.
func (s *Service) Views() []balancing.View {
	return account.Map(s.balancers.All(), func(b *balancer) balancing.View {
		view := balancing.View{Balancer: &b.Balancer, Kind: "nlb"}
		for _, g := range b.targetGroups() {
			view.Targets = append(view.Targets, g.checked(maps.Keys(g.targets))...)
		}
		return view
	})
}

// GroupView is what an inspection needs of a target group.
type GroupView struct {
	Name string
	Tags account.Tags
	// Balancer is nil if no listener uses the group.
	Balancer *balancing.Balancer
	// Port takes the traffic, and CheckPort the health checks.
	Port, CheckPort int32
}

// GroupViews gives every target group.
func (s *Service) GroupViews() []GroupView {
	return account.Map(s.targetGroups.All(), func(g *targetGroup) GroupView {
		view := GroupView{Name: g.name, Tags: g.Tags, Port: g.port, CheckPort: g.probe(g.port).Port}
		if b := g.balancer(); b != nil {
			view.Balancer = &b.Balancer
		}
		return view
	})
}

// Trace follows a packet, if its address is that of a network load balancer.
func (s *Service) Trace(packet sim.Packet) (sim.Trace, bool) {
	at := slices.IndexFunc(s.balancers.All(), func(b *balancer) bool { return b.DNSName == packet.Address })
	if at < 0 {
		return sim.Trace{}, false
	}
	b := s.balancers.All()[at]
	var forwarding *balancing.Forwarding
	if l := b.listenerOn(packet.Port); l != nil && l.takes(packet.Protocol) {
		forwarding = &balancing.Forwarding{
			Description:     fmt.Sprintf("%s %d to target group %s, %s %d", l.protocol, l.port, l.group.name, l.group.protocol, l.group.port),
			Targets:         l.group.checked(maps.Keys(l.group.targets)),
			PreservesClient: l.group.attributes.enabled(preserveClientIP),
			FailsOpen:       true,
		}
	}
	return s.Region.Trace(&b.Balancer, packet, forwarding), true
}

func (l *listener) takes(protocol v1.Protocol) bool {
	return protocol == v1.ProtocolUDP && carriesUDP(l.protocol) || protocol == v1.ProtocolTCP && l.protocol != "UDP"
}
