package nlb

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/aws/internal/subnet"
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

func (p *planner) planNodeRules(rules secgroup.Rules, nodes secgroup.NodeGroups) []*cloudprovider.Change {
	claim := secgroup.Claim{Owner: resource(p.req.Name), Rules: rules, In: nodes, Revocable: p.revocable, Users: p.users}
	return p.Groups.Claim(p.req.Groups, claim).Plan(p.req.Plan, p.created)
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
		if isClient && (rule == secgroup.PathMTU(client.Source) || checkers[name]) {
			users = append(users, resource(name))
		}
	}
	return users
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
