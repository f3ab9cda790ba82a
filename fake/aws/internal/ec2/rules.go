package ec2

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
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

type ingressInput struct {
	groupInput
	Permissions []permission `xml:"IpPermissions" query:"required"`
}

func (s *Service) authorizeIngress(in *ingressInput) (done, error) {
	group, added, err := s.parseIngress(in)
	if err != nil {
		return done{}, err
	}
	held := matches(group.rules)
	for _, rule := range added {
		if rule.Group != "" {
			if _, err := s.groupKind().get(rule.Group); err != nil {
				return done{}, err
			}
		}
		if held[rule.Match] {
			return done{}, query.Errorf("InvalidPermission.Duplicate", "the specified rule %q already exists", rule.Match)
		}
	}
	rules := slices.Concat(group.rules, added)
	if quotaUse(rules) > s.account.Quotas.RulesPerSecurityGroup {
		return done{}, query.Errorf("RulesPerSecurityGroupLimitExceeded", "The maximum number of rules per security group has been reached.")
	}
	group.rules = rules
	return succeeded()
}

// quotaUse counts each address family apart. A rule that names a group counts in both.
func quotaUse(rules []Rule) int {
	var v4, v6 int
	for _, rule := range rules {
		if !rule.CIDR.Addr().Is6() {
			v4++
		}
		if !rule.CIDR.Addr().Is4() {
			v6++
		}
	}
	return max(v4, v6)
}

func (s *Service) revokeIngress(in *ingressInput) (done, error) {
	group, revoked, err := s.parseIngress(in)
	if err != nil {
		return done{}, err
	}
	held := matches(group.rules)
	if slices.ContainsFunc(revoked, func(rule Rule) bool { return !held[rule.Match] }) {
		return done{}, query.Errorf("InvalidPermission.NotFound", "The specified rule does not exist in this security group.")
	}
	gone := matches(revoked)
	group.rules = slices.DeleteFunc(group.rules, func(rule Rule) bool { return gone[rule.Match] })
	return succeeded()
}

func matches(rules []Rule) map[Match]bool {
	set := make(map[Match]bool, len(rules))
	for _, rule := range rules {
		set[rule.Match] = true
	}
	return set
}

func (s *Service) parseIngress(in *ingressInput) (*Group, []Rule, error) {
	group, err := s.groupKind().get(in.ID)
	if err != nil {
		return nil, nil, err
	}
	var rules []Rule
	for _, p := range in.Permissions {
		parsed, err := p.rules()
		if err != nil {
			return nil, nil, err
		}
		rules = append(rules, parsed...)
	}
	if len(matches(rules)) < len(rules) {
		return nil, nil, invalid("The same permission must not appear multiple times")
	}
	return group, rules, nil
}

// protocolName gives the form in which EC2 reports a protocol.
func protocolName(text string) (string, error) {
	switch name := strings.ToLower(text); name {
	case "tcp", "6":
		return "tcp", nil
	case "udp", "17":
		return "udp", nil
	case "icmp", "1":
		return "icmp", nil
	case "icmpv6", "58":
		return "icmpv6", nil
	default:
		if number, err := strconv.Atoi(name); err != nil || number < -1 || number > 255 {
			return "", invalid("Invalid value '%s' for IP protocol. Unknown protocol.", text)
		}
		return name, nil
	}
}
