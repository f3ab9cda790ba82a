package nlb

import (
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// ownTargetGroups gives the Service's target groups, sorted by name.
func (p *planner) ownTargetGroups() []targetGroup {
	var ours []targetGroup
	for _, group := range p.allGroups {
		if p.isOurs(group) {
			ours = append(ours, group)
			p.owners.Set(group.arn, p.owner())
		}
	}
	slices.SortFunc(ours, func(a, b targetGroup) int { return strings.Compare(a.name, b.name) })
	return ours
}

// isOurs spares a group that someone else has put behind the NLB.
func (p *planner) isOurs(group targetGroup) bool {
	ports := p.req.Service.Spec.Ports
	owner, known := p.owners.Get(group.arn)
	if p.attached(group) {
		return owner == p.owner() || strings.HasPrefix(group.name, p.ownPrefix()) ||
			slices.ContainsFunc(ports, func(port v1.ServicePort) bool { return port.NodePort == group.nodePort })
	}
	if known {
		return owner == p.owner() && p.otherUser(group) == ""
	}
	// A Service that is gone may have a successor of its name, whose groups these would be.
	if p.req.Orphaned() || !strings.HasPrefix(group.name, p.namer.prefix) || p.otherUser(group) != "" {
		return false
	}
	// The proof is costly, and another plan may have just deleted the group.
	latest := map[string]targetGroup{group.arn: group}
	p.targetGroups.CatchUp(latest)
	return latest[group.arn].arn != "" && p.namer.made(group, ports)
}

func (p *planner) attached(group targetGroup) bool {
	return p.exists && (slices.Contains(group.balancers, p.have.arn) || p.haveListeners.forwardTo(group.arn))
}

// otherUser gives the name of another NLB that forwards to the group, or "".
func (p *planner) otherUser(group targetGroup) string {
	for _, arn := range group.balancers {
		// An NLB's ARN ends in "/net/<name>/<ID>".
		if name := path.Base(path.Dir(arn)); name != p.req.Name && p.allBalancers[name].arn == arn {
			return name
		}
	}
	return ""
}

// owner is the Service's name, as target groups' names know no UID.
func (p *planner) owner() string {
	if p.req.Orphaned() {
		return p.req.Name
	}
	return p.req.ServiceName().String()
}
