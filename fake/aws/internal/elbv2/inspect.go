package elbv2

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (*balancer) Kind() string { return "nlb" }

func (b *balancer) Targets() []balancing.Target {
	return slices.Concat(account.Map(b.targetGroups(), (*targetGroup).registered)...)
}

func (b *balancer) Forward(packet sim.Packet) *balancing.Forwarding {
	l := b.listenerOn(packet.Port)
	if l == nil || !l.takes(packet.Protocol) {
		return nil
	}
	return &balancing.Forwarding{
		Description:     fmt.Sprintf("%s %d to target group %s, %s %d", l.protocol, l.port, l.group.name, l.group.protocol, l.group.port),
		Targets:         l.group.registered(),
		PreservesClient: l.group.attributes.enabled(preserveClientIP),
		FailsOpen:       true,
	}
}

func (l *listener) takes(protocol v1.Protocol) bool {
	return protocol == v1.ProtocolUDP && carriesUDP(l.protocol) || protocol == v1.ProtocolTCP && l.protocol != "UDP"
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
