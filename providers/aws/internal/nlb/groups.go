package nlb

import (
	"context"
	"fmt"
	"slices"
	"strings"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
)

const groupDescription = "[k8s] Managed SecurityGroup for LoadBalancer"

// frontGroups are the security groups on an NLB: its own, given ones, or none.
type frontGroups struct {
	own   *secgroup.Own
	given []string
}

func (g frontGroups) ids() []string {
	if g.own != nil {
		return []string{g.own.ID}
	}
	return g.given
}

func (g frontGroups) created() *cloudprovider.Change {
	if g.own == nil {
		return nil
	}
	return g.own.Created
}

// ownGroup finds the group made for the NLB. The AWS Load Balancer Controller
// makes the same names, so the cluster's tag must prove it.
func (p *planner) ownGroup() (secgroup.Group, bool) {
	uids := []types.UID{p.req.Service.UID}
	if p.req.Orphaned() {
		uids = possibleUIDs(p.req.Name)
	}
	for _, uid := range uids {
		group, found := p.req.Groups.Named(securityGroupName(p.Name, p.req.Service, uid))
		if found && (p.Owns(group.Tags) || slices.Contains(p.have.groups, group.ID)) {
			return group, true
		}
	}
	// Its name differs if --cluster-name has changed, or the Service is unknown.
	for _, id := range p.have.groups {
		group := p.req.Groups[id]
		if group.Description == groupDescription && p.Owns(group.Tags) && strings.HasPrefix(group.Name, p.ownPrefix()) && !p.attachedElsewhere(id) {
			return group, true
		}
	}
	if p.req.Orphaned() {
		for _, group := range p.req.Groups {
			if p.remnantOf(group.Tags) == p.req.Name {
				return group, true
			}
		}
	}
	return secgroup.Group{}, false
}

// ownPrefix starts the names of the Service's groups of either sort.
func (p *planner) ownPrefix() string {
	if p.req.Service.Name == "" {
		return anyPrefix
	}
	return p.namer.prefix
}

func (p *planner) attachedElsewhere(groupID string) bool {
	for name, other := range p.allBalancers {
		if name != p.req.Name && slices.Contains(other.groups, groupID) {
			return true
		}
	}
	return false
}

func (p *planner) planFrontGroups(ctx context.Context) (_ frontGroups, err error) {
	managed, given := p.Config.NLBSecurityGroupMode.Managed, p.spec.SecurityGroups
	own, hasOwn := p.ownGroup()
	switch {
	case len(given) > 0 && !managed:
		p.req.Plan.Warn("IgnoredAnnotation", "the security-groups annotation has no effect on an NLB without NLBSecurityGroupMode = Managed in the cloud config")
	case len(given) > 0 && p.exists && len(p.have.groups) == 0:
		p.req.WarnFixed("security-groups", "the load balancer was made without any")
	case len(given) > 0:
		p.req.Groups, err = p.Groups.Require(ctx, p.req.Groups, given)
		return frontGroups{given: given}, err
	}
	// An NLB keeps the group that it has when the mode is turned off.
	attached := hasOwn && slices.Contains(p.have.groups, own.ID)
	if !attached && (!managed || (p.exists && len(p.have.groups) == 0)) {
		return frontGroups{given: p.have.groups}, nil
	}
	return frontGroups{own: p.Groups.PlanOwn(p.req.Plan, own, secgroup.Group{
		Name:        securityGroupName(p.Name, p.req.Service, p.req.Service.UID),
		Description: groupDescription,
		Tags:        p.Tags(p.spec.Tags),
		Rules:       p.spec.FrontRules(),
	})}, nil
}

func (p *planner) planSetGroups(groups frontGroups) {
	var set *cloudprovider.Change
	if p.Config.NLBSecurityGroupMode.Managed && !sets.New(p.have.groups...).Equal(sets.New(groups.ids()...)) {
		detail := fmt.Sprintf("replace the security groups %s", p.have.groups)
		set = p.add(cloudprovider.Update, resource(p.req.Name), detail, func(ctx context.Context) error {
			_, err := p.ELBv2.SetSecurityGroups(ctx, &elbv2.SetSecurityGroupsInput{LoadBalancerArn: &p.have.arn, SecurityGroups: groups.ids()})
			if err == nil {
				p.balancers.Edit(p.req.Name, func(b *balancer) { b.groups = groups.ids() })
			}
			return err
		}, groups.created())
	}
	p.planDeleteUnused(groups, set)
}

func (p *planner) planDeleteUnused(groups frontGroups, after *cloudprovider.Change) {
	if groups.own == nil {
		p.planDeleteOwnGroup(groups.given, after)
	}
}

func (p *planner) planDeleteOwnGroup(spare []string, after *cloudprovider.Change) {
	if own, found := p.ownGroup(); found && !slices.Contains(spare, own.ID) {
		p.Groups.PlanDelete(p.req.Plan, own, after)
	}
}
