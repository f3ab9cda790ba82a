package secgroup

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
)

// releaseMemory outlasts every read that could still show a deleted owner.
const releaseMemory = 10 * view.Lag

// NodeGroups are the groups through which a load balancer reaches its targets.
type NodeGroups struct {
	IDs []string
	// Partial is true if some target's group is not known.
	Partial bool
}

// Serve reports whether the rules made for these groups are right for next too.
func (n NodeGroups) Serve(next NodeGroups) bool {
	if next.Partial {
		return sets.New(n.IDs...).HasAll(next.IDs...)
	}
	return !n.Partial && slices.Equal(n.IDs, next.IDs)
}

// Claim is what one load balancer needs in the Nodes' groups.
//
// Several load balancers can need one rule, which EC2 stores once. The rule
// stays while any of them needs it: by its claim if it has made one in this
// process, and otherwise by what Users reads from the cloud's state.
type Claim struct {
	// Owner names the load balancer, uniquely over all kinds.
	Owner string
	// Rules are needed in each of the groups In. A rule with no source is from Source.
	Rules  Rules
	In     NodeGroups
	Source *Own
	// Revocable reports whether a rule is of the kind that the owner makes.
	Revocable func(group Group, rule Rule) bool
	// Users gives the owners that, by the cloud's state, need a revocable rule.
	Users func(group Group, rule Rule) []string
}

// claimed is what an owner's latest plan needs, by group.
type claimed struct {
	rules map[string]Rules
	at    time.Time
}

// Diff is what the Nodes' groups lack for a claim, and what nobody needs any more.
type Diff struct {
	store  *Store
	source *Own
	groups []groupDiff
}

type groupDiff struct {
	group          Group
	missing, extra Rules
}

// Claim replaces the owner's last claim, and compares it with the groups.
func (s *Store) Claim(groups Groups, claim Claim) Diff {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.cluster.Clock.Now()
	maps.DeleteFunc(s.claims, func(_ string, c *claimed) bool { return len(c.rules) == 0 && now.Sub(c.at) > releaseMemory })
	mine := &claimed{rules: map[string]Rules{}, at: now}
	s.claims[claim.Owner] = mine

	diff := Diff{store: s, source: claim.Source}
	if s.cluster.Config.DisableSecurityGroupIngress {
		return diff
	}
	groups = maps.Clone(groups)
	s.listing.CatchUp(groups)
	for _, id := range claim.In.IDs {
		mine.rules[id] = claim.Rules
		if _, listed := groups[id]; !listed {
			groups[id] = Group{ID: id}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(groups)) {
		group := groups[id]
		d := groupDiff{group: group}
		if wanted, reached := mine.rules[id]; reached {
			d.missing = wanted.without(group.Rules.without(s.revoking[id]))
		} else if claim.In.Partial {
			mine.rules[id] = claim.Rules
		}
		if d.extra = s.unneeded(group, claim); len(d.missing)+len(d.extra) > 0 {
			diff.groups = append(diff.groups, d)
		}
	}
	return diff
}

func (s *Store) unneeded(group Group, claim Claim) Rules {
	silent := func(owner string) bool { return s.claims[owner] == nil }
	extra := Rules{}
	for rule, description := range group.Rules {
		if claim.Revocable(group, rule) && !s.isClaimed(group.ID, rule) && !slices.ContainsFunc(claim.Users(group, rule), silent) {
			extra[rule] = description
		}
	}
	return extra
}

func (s *Store) isClaimed(groupID string, rule Rule) bool {
	for _, claim := range s.claims {
		if _, needed := claim.rules[groupID][rule]; needed {
			return true
		}
	}
	return false
}

// Plan adds the changes for each group, in the order that [swap] chooses.
func (d Diff) Plan(plan *cloudprovider.Plan, after ...*cloudprovider.Change) []*cloudprovider.Change {
	var changes []*cloudprovider.Change
	for _, g := range d.groups {
		changes = append(changes, swap(plan, g, d.authorization(g), d.revocation(g), after)...)
	}
	return changes
}

// PlanMissing adds only the changes that authorize rules.
func (d Diff) PlanMissing(plan *cloudprovider.Plan, after ...*cloudprovider.Change) []*cloudprovider.Change {
	var changes []*cloudprovider.Change
	for _, g := range d.groups {
		if len(g.missing) > 0 {
			changes = append(changes, plan.Add(d.authorization(g), after...))
		}
	}
	return changes
}

// PlanExtra adds only the changes that revoke rules.
func (d Diff) PlanExtra(plan *cloudprovider.Plan, after ...*cloudprovider.Change) []*cloudprovider.Change {
	var changes []*cloudprovider.Change
	for _, g := range d.groups {
		if len(g.extra) > 0 {
			changes = append(changes, plan.Add(d.revocation(g), after...))
		}
	}
	return changes
}

func (d Diff) authorization(g groupDiff) cloudprovider.Change {
	return ruleChange(cloudprovider.Create, g.group.ID, g.missing, func(ctx context.Context) error {
		rules := Rules{}
		for rule, description := range g.missing {
			if rule.Source == "" {
				rule.Source = d.source.ID
			}
			rules[rule] = description
		}
		return d.store.write(ctx, g.group.ID, &edit{rules: rules})
	})
}

func (d Diff) revocation(g groupDiff) cloudprovider.Change {
	return ruleChange(cloudprovider.Delete, g.group.ID, g.extra, func(ctx context.Context) error {
		return d.store.write(ctx, g.group.ID, &edit{rules: g.extra, revoke: true})
	})
}

func ruleChange(verb cloudprovider.Verb, group string, rules Rules, do func(context.Context) error) cloudprovider.Change {
	return cloudprovider.Change{Verb: verb, Resource: "rules in security group " + group, Detail: rules.String(), Do: do}
}

// swap lets the new rules in before the old ones go, unless the two together
// could exceed the group's quota and so never be swapped.
func swap(plan *cloudprovider.Plan, g groupDiff, authorize, revoke cloudprovider.Change, after []*cloudprovider.Change) []*cloudprovider.Change {
	const defaultQuota = 60
	switch {
	case len(g.missing) == 0 && len(g.extra) == 0:
		return nil
	case len(g.extra) == 0:
		return []*cloudprovider.Change{plan.Add(authorize, after...)}
	case len(g.missing) == 0:
		return []*cloudprovider.Change{plan.Add(revoke, after...)}
	case len(g.group.Rules)+len(g.missing) > defaultQuota:
		revoke.Disruptive = true
		return []*cloudprovider.Change{plan.Add(authorize, plan.Add(revoke, after...))}
	}
	return []*cloudprovider.Change{plan.Add(revoke, plan.Add(authorize, after...))}
}
