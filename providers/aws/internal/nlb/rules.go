package nlb

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/aws/internal/subnet"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// The descriptions of rules in the Nodes' groups. The first two end in the NLB's name.
const (
	clientRule = "kubernetes.io/rule/nlb/client="
	healthRule = "kubernetes.io/rule/nlb/health="
	mtuRule    = "kubernetes.io/rule/nlb/mtu"
)

// nodeRules gives what the Nodes must admit. An NLB keeps its clients'
// addresses, and sends health checks from its own subnets.
func (p *planner) nodeRules(routes []route, subnets []subnet.Subnet) secgroup.Rules {
	rules := secgroup.Rules{}
	open := len(p.spec.Ranges) == 1 && p.spec.Ranges[0].Bits() == 0 && p.spec.Protocol == v1.ProtocolTCP
	if !open || slices.ContainsFunc(routes, func(r route) bool { return r.group.healthPort() != r.group.nodePort }) {
		for _, r := range routes {
			for _, s := range subnets {
				rules[secgroup.Port("tcp", r.group.healthPort(), s.CIDR)] = healthRule + p.req.Name
			}
		}
	}
	for _, source := range p.spec.Ranges {
		rules[secgroup.PathMTU(source.String())] = mtuRule
		for _, r := range routes {
			rules[secgroup.Port(string(p.spec.Protocol), r.group.nodePort, source)] = clientRule + p.req.Name
		}
	}
	return rules
}

func (p *planner) planNodeRules(rules secgroup.Rules, nodes secgroup.NodeGroups, after *cloudprovider.Change) []*cloudprovider.Change {
	claim := secgroup.Claim{
		Owner: resource(p.req.Name), Rules: rules, In: nodes, Users: p.users,
		Revocable: func(group secgroup.Group, rule secgroup.Rule) bool {
			return p.revocable(group, rule) && (slices.Contains(nodes.IDs, group.ID) || p.tends(group))
		},
	}
	return p.Groups.Claim(p.req.Groups, claim).Plan(p.req.Plan, after)
}

// tends reports whether a group is the cluster's, or has been opened for this
// NLB. Other clusters in the VPC describe their rules as we do.
func (p *planner) tends(group secgroup.Group) bool {
	if p.Uses(group.Tags) {
		return true
	}
	for _, description := range group.Rules {
		if name, _ := namedIn(description); name == p.req.Name {
			return true
		}
	}
	return false
}

// namedIn gives the NLB that a rule's description names.
func namedIn(description string) (string, bool) {
	if name, found := strings.CutPrefix(description, clientRule); found {
		return name, true
	}
	return strings.CutPrefix(description, healthRule)
}

// revocable also takes a rule that is named after another NLB, if it is for a
// port of ours: a rule that two need keeps the name of the first.
func (p *planner) revocable(group secgroup.Group, rule secgroup.Rule) bool {
	description := group.Rules[rule]
	name, named := namedIn(description)
	switch {
	case !named:
		return description == mtuRule
	case name == p.req.Name:
		return true
	case p.Config.ProbeMode.Shared && rule.From == int32(p.Config.ProbePort):
		return true
	}
	return slices.ContainsFunc(p.ours, func(g targetGroup) bool { return rule.From == g.nodePort || rule.From == g.healthPort() })
}

// users gives the NLBs that need a rule: the one that it names, and those with
// a client rule in the group that have its range, or check its port.
func (p *planner) users(group secgroup.Group, rule secgroup.Rule) []string {
	var users []string
	if name, named := namedIn(group.Rules[rule]); named && p.allBalancers[name].arn != "" {
		users = append(users, resource(name))
	}
	checkers := p.checkers(rule)
	for client, description := range group.Rules {
		name, isClient := strings.CutPrefix(description, clientRule)
		// A rule that this NLB took over from one that is gone stands for no other.
		inherited := isClient && p.allBalancers[name].arn == "" && p.revocable(group, client)
		if isClient && !inherited && (rule == secgroup.PathMTU(client.Source) || checkers[name]) {
			users = append(users, resource(name))
		}
		if isClient && p.req.Orphaned() && (rule == client || rule == secgroup.PathMTU(client.Source)) {
			users = append(users, p.heirs(group, client)...)
		}
	}
	return users
}

// heirs gives the NLBs that have the node port of an orphan's client rule. They
// found the rule there, and so made none of their own. An NLB whose rules are all
// in other groups is another cluster's.
func (p *planner) heirs(group secgroup.Group, client secgroup.Rule) []string {
	var heirs []string
	for _, targets := range p.allGroups {
		name := p.otherUser(targets)
		if targets.nodePort != client.From || !naming.ForService(name) {
			continue
		}
		opened := func(g secgroup.Group) bool {
			return slices.Contains(slices.Collect(maps.Values(g.Rules)), clientRule+name)
		}
		if opened(group) || !slices.ContainsFunc(slices.Collect(maps.Values(p.req.Groups)), opened) {
			heirs = append(heirs, resource(name))
		}
	}
	return heirs
}

// checkers gives the NLBs, besides this one, whose health checks a rule is for.
func (p *planner) checkers(rule secgroup.Rule) map[string]bool {
	names := map[string]bool{}
	for _, group := range p.allGroups {
		if rule.Protocol == "tcp" && group.healthPort() == rule.From {
			names[p.otherUser(group)] = true
		}
	}
	return names
}
