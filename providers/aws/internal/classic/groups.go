package classic

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
)

const (
	groupPrefix = "k8s-elb-"
	// replacesTag is on an own group that is made for an existing CLB. It names the
	// group that the Nodes admitted until then, which tells a swap that was cut
	// short from one that someone made by hand.
	replacesTag = "isobar-k8s.github.io/replaces"
	// maxGroups is how many groups AWS attaches by default.
	maxGroups = 5
)

// frontGroups are the security groups on a CLB.
type frontGroups struct {
	// Either own is set, or given holds the groups that replace it.
	own          *secgroup.Own
	given, extra []string
}

// source is the group that the Nodes admit. It is empty until own is created.
func (g frontGroups) source() string {
	if g.own != nil {
		return g.own.ID
	}
	return g.given[0]
}

func (g frontGroups) ids() []string {
	return sets.List(sets.New(g.source()).Insert(g.given...).Insert(g.extra...))
}

func (g frontGroups) has(id string) bool {
	return slices.Contains(g.given, id) || slices.Contains(g.extra, id)
}

func (g frontGroups) created() *cloudprovider.Change {
	if g.own == nil {
		return nil
	}
	return g.own.Created
}

// namedGroups gives the groups that the annotations and the config name.
func (p *planner) namedGroups(values *annotation.Values) frontGroups {
	groups := frontGroups{given: values.SecurityGroups, extra: values.ExtraSecurityGroups}
	if shared := p.Config.ElbSecurityGroup; len(groups.given) == 0 && shared != "" {
		groups.given = []string{shared}
	}
	return groups
}

func (p *planner) ownGroup() (secgroup.Group, bool) {
	return p.req.Groups.Named(groupPrefix + p.req.Name)
}

func (p *planner) planFrontGroups(ctx context.Context) (_ frontGroups, err error) {
	groups := p.namedGroups(&p.spec.Values)
	if p.req.Groups, err = p.Groups.Require(ctx, p.req.Groups, slices.Concat(groups.given, groups.extra)); err != nil {
		return groups, err
	}
	if len(groups.given) == 0 {
		have, _ := p.ownGroup()
		tags := p.Tags(p.spec.Tags)
		if have.ID == "" && p.exists {
			tags[replacesTag] = cmp.Or(p.req.Notes.Source, p.admittedGroup())
		}
		groups.own = p.Groups.PlanOwn(p.req.Plan, have, secgroup.Group{
			Name:        groupPrefix + p.req.Name,
			Description: fmt.Sprintf("Security group for Kubernetes ELB %s (%s)", p.req.Name, p.req.ServiceName()),
			Tags:        tags,
			Rules:       p.spec.FrontRules(),
		})
	}
	return groups, nil
}

// planGroups attaches the groups, and lets the first of them reach the Nodes.
func (p *planner) planGroups(groups frontGroups, nodes secgroup.NodeGroups) {
	own, hasOwn := p.ownGroup()
	retired := hasOwn && groups.own == nil && !groups.has(own.ID)
	former := p.formerSource(groups.source())
	claim := p.claim(retired, groups.source(), former)
	claim.Rules, claim.In, claim.Source = secgroup.Rules{secgroup.AllFrom(groups.source()): ""}, nodes, groups.own
	diff := p.Groups.Claim(p.req.Groups, claim)

	done := append(diff.PlanMissing(p.req.Plan, p.created, groups.created()), groups.created())
	if former != "" && former != own.ID && len(groups.ids()) <= maxGroups {
		// Once a user's group is detached, nothing would tell a new leader that
		// the rule for it was ours. But traffic is not cut for a swap that AWS is
		// likely to refuse.
		revoked := diff.PlanExtra(p.req.Plan, done...)
		for _, change := range revoked {
			change.Disruptive = true
		}
		done = append(done, revoked...)
		done = append(done, p.planApply(groups, done))
	} else {
		done = append(done, p.planApply(groups, done))
		done = append(done, diff.PlanExtra(p.req.Plan, done...)...)
	}
	if retired {
		p.Groups.PlanDelete(p.req.Plan, own, done...)
	}
}

// formerSource gives the group that the Nodes admit if that is no longer source.
func (p *planner) formerSource(source string) string {
	former := p.req.Notes.Source
	if slices.Contains(p.have.groups, source) {
		p.req.Notes.Source = source
	} else if former == "" {
		former = p.admittedGroup()
	}
	if former == source {
		return ""
	}
	return former
}

func (p *planner) planApply(groups frontGroups, after []*cloudprovider.Change) *cloudprovider.Change {
	if !p.exists || sets.New(p.have.groups...).Equal(sets.New(groups.ids()...)) {
		return nil
	}
	return p.update(fmt.Sprintf("replace the security groups %s", p.have.groups), func(ctx context.Context) error {
		_, err := p.ELB.ApplySecurityGroupsToLoadBalancer(ctx,
			&elb.ApplySecurityGroupsToLoadBalancerInput{LoadBalancerName: &p.req.Name, SecurityGroups: groups.ids()})
		if err == nil {
			p.req.Notes.Source = groups.source()
		}
		return err
	}, func(b *balancer) { b.groups = groups.ids() }, after...)
}

// release gives up the rules of a CLB that is being deleted.
func (p *planner) release(named frontGroups, kind annotation.Kind) secgroup.Diff {
	own, _ := p.ownGroup()
	sources := []string{p.admittedGroup(), p.req.Notes.Source}
	if len(named.given) > 0 && kind == annotation.Classic {
		sources = append(sources, named.given[0])
	}
	return p.Groups.Claim(p.req.Groups, p.claim(!named.has(own.ID), sources...))
}

// admittedGroup gives the attached group that the Nodes were opened to, or ""
// if that cannot be told. AWS does not keep the groups' order.
func (p *planner) admittedGroup() string {
	own, _ := p.ownGroup()
	for _, id := range []string{own.ID, p.Config.ElbSecurityGroup} {
		if slices.Contains(p.have.groups, id) {
			return id
		}
	}
	if own.ID != "" {
		// Any other group was put in its place by hand, and so was that group's rule.
		if replaced := own.Tags[replacesTag]; slices.Contains(p.have.groups, replaced) {
			return replaced
		}
		return ""
	}
	admitted := sets.New[string]()
	for _, group := range p.req.Groups {
		for _, id := range p.have.groups {
			if description, found := group.Rules[secgroup.AllFrom(id)]; found && description == "" && id != group.ID && p.Uses(group.Tags) {
				admitted.Insert(id)
			}
		}
	}
	if admitted.Len() != 1 {
		return ""
	}
	return admitted.UnsortedList()[0]
}

// claim lets the plan revoke the plain all-traffic rules from the CLB's own
// group and from sources. It does so in the cluster's groups and, for an own
// group that is retired, in all.
func (p *planner) claim(retired bool, sources ...string) secgroup.Claim {
	own, _ := p.ownGroup()
	return secgroup.Claim{
		Owner: resource(p.req.Name),
		Revocable: func(group secgroup.Group, rule secgroup.Rule) bool {
			if rule != secgroup.AllFrom(rule.Source) || group.Rules[rule] != "" || rule.Source == group.ID {
				return false
			}
			if rule.Source == own.ID {
				return retired || p.Uses(group.Tags)
			}
			return p.Uses(group.Tags) && slices.Contains(sources, rule.Source)
		},
		Users: func(_ secgroup.Group, rule secgroup.Rule) []string {
			var users []string
			for name, other := range p.all {
				if slices.Contains(other.groups, rule.Source) {
					users = append(users, resource(name))
				}
			}
			return users
		},
	}
}
