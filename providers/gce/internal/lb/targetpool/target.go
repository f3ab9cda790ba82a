package targetpool

import (
	"context"
	"errors"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

// membersPerInsert is the most VMs that a new pool can be given.
const membersPerInsert = 200

// target implements [parts.Target] for one Service's pool.
type target struct {
	*Kind
	job *parts.Job
	// want is nil if the pool is to go.
	want  *spec.Spec
	have  *pb.TargetPool
	check *parts.Check

	// rechecked is the change after which the pool has let go of its old check.
	rechecked *parts.Change
}

func (t *target) Rules() []*pb.ForwardingRule {
	rules := make([]*pb.ForwardingRule, len(t.want.Listeners))
	for i, listener := range t.want.Listeners {
		rules[i] = &pb.ForwardingRule{
			Name: &listener.Name, IPProtocol: &listener.Protocol, PortRange: new(listener.Ports.Range()),
			Target: new(t.pools.Link(t.job.Names.LB)), NetworkTier: optional.Of(t.want.Tier),
		}
	}
	return rules
}

// Displaces is for the affinity, which the API cannot change.
func (t *target) Displaces() string {
	var diff parts.Diff
	if have := t.have.GetSessionAffinity(); have != "" {
		diff.Field("session affinity", have, t.want.Affinity)
	}
	return diff.String()
}

func (t *target) Prepare(ip *parts.IP) ([]*parts.Change, error) {
	if t.have == nil && len(t.job.Backends.VMs) == 0 {
		return nil, cloudprovider.WithRemedy(errors.New("no Node can be a backend"),
			"add a Node, or take the label node.kubernetes.io/exclude-from-external-load-balancers off one")
	}
	check, firewall, err := t.check.Ensure(ip)
	switch {
	case err != nil:
		return nil, err
	case t.have == nil:
		return []*parts.Change{t.planCreate(check)}, nil
	case t.Displaces() != "":
		return []*parts.Change{check}, nil
	}
	// Operations on one pool must not overlap, so a new rule waits for them too.
	members := t.planMembers(t.job, membersOf(t.have))
	t.rechecked = t.planCheck(members, check, firewall)
	return []*parts.Change{members, t.rechecked}, nil
}

func (t *target) Swap(detached []*parts.Change) []*parts.Change {
	if t.Displaces() == "" {
		return nil
	}
	deletion := parts.Deletion(t.pools.Collection, t.have)
	deletion.Detail, deletion.Disruptive = t.Displaces(), true
	t.rechecked = t.job.Add(deletion, detached...)
	return []*parts.Change{t.planCreate(t.rechecked)}
}

func (t *target) Retire(ctx context.Context, after []*parts.Change) error {
	if t.want == nil {
		t.rechecked = parts.Delete(t.job, t.pools.Collection, t.have, append(slices.Clip(after), t.check.Mark())...)
	}
	return t.check.Retire(ctx, t.have.GetHealthChecks(), []*parts.Change{t.rechecked})
}

func (t *target) planCreate(after *parts.Change) *parts.Change {
	name, members := t.job.Names.LB, t.job.Backends.Links
	first := members[:min(len(members), membersPerInsert)]
	insert := func(ctx context.Context, vms []string) error {
		return t.pools.Insert(ctx, &pb.TargetPool{
			Name: &name, Description: new(spec.Description(t.want.Service)), SessionAffinity: new(string(t.want.Affinity)),
			HealthChecks: []string{t.checks.Link(t.job, t.want)}, Instances: vms,
		})
	}
	return t.job.Add(parts.Change{
		Verb: cloudprovider.Create, Resource: t.pools.Describe(name), Detail: parts.Turnover{Add: members}.String(),
		Do: func(ctx context.Context) error {
			inserted := t.job.SendGood(ctx, first, insert)
			if parts.Failed(inserted) {
				return inserted
			}
			rest := t.turnOver(ctx, t.job, parts.Turnover{Add: members[len(first):]})
			return t.settle(t.job, parts.Worst(inserted, rest))
		},
	}, after)
}

// planCheck changes the pool's check in place. For the moment in which it has
// none, every member counts as healthy, which beats having no rule at all.
func (t *target) planCheck(after ...*parts.Change) *parts.Change {
	name, have, want := t.job.Names.LB, api.Partials(t.have.GetHealthChecks()), t.checks.Link(t.job, t.want)
	if slices.Contains(have, want) {
		return nil
	}
	var diff parts.Diff
	diff.Field("health check", api.NameIn(append(have, "")[0]), api.NameIn(want))
	return t.job.Add(parts.Change{
		Verb: cloudprovider.Update, Resource: t.pools.Describe(name), Detail: diff.String(),
		Do: func(ctx context.Context) error {
			for _, old := range have {
				if err := t.pools.RemoveCheck(ctx, name, old); err != nil {
					return err
				}
			}
			return t.pools.AddCheck(ctx, name, want)
		},
	}, after...)
}
