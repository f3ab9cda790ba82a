package ec2

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

const allProtocols = "-1"

// Match is the identity of a rule: the traffic that it lets in.
type Match struct {
	Protocol string
	// From and To are ports, or an ICMP type and code.
	From, To int32
	// One of CIDR and Group is the source.
	CIDR  netip.Prefix
	Group string
}

// Rule is one inbound rule of a security group.
type Rule struct {
	Match
	Description string
}

// String describes the traffic.
func (m Match) String() string {
	source := cmp.Or(m.Group, m.CIDR.String())
	switch {
	case m.Protocol == allProtocols:
		return "all traffic from " + source
	case m.From == m.To:
		return fmt.Sprintf("%s %d from %s", m.Protocol, m.From, source)
	default:
		return fmt.Sprintf("%s %d-%d from %s", m.Protocol, m.From, m.To, source)
	}
}

// Flow is traffic that arrives at an interface.
type Flow struct {
	// Protocol is "tcp" or "udp".
	Protocol string
	Port     int32
	// Source holds every address that the traffic may come from.
	Source netip.Prefix
	// Groups are those of the interface that sends it.
	Groups []*Group
}

// String describes the traffic.
func (f Flow) String() string {
	sources := append(GroupIDs(f.Groups), strings.TrimSuffix(f.Source.String(), "/32"))
	return fmt.Sprintf("%s %d from %s", f.Protocol, f.Port, strings.Join(sources, " or "))
}

func (m Match) admits(flow Flow) bool {
	if m.Protocol != allProtocols && (m.Protocol != flow.Protocol || flow.Port < m.From || flow.Port > m.To) {
		return false
	}
	if m.Group != "" {
		return slices.ContainsFunc(flow.Groups, func(g *Group) bool { return g.ID == m.Group })
	}
	return m.CIDR.Bits() <= flow.Source.Bits() && m.CIDR.Contains(flow.Source.Addr())
}

// Admit gives the first rule that lets the flow in, or nil. It is valid until the rules change.
func (g *Group) Admit(flow Flow) *Rule {
	for i := range g.rules {
		if g.rules[i].admits(flow) {
			return &g.rules[i]
		}
	}
	return nil
}
