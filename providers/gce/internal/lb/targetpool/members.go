package targetpool

import (
	"context"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
)

// planMembers plans the way from the members that a pool has to its Nodes.
func (k *Kind) planMembers(job *parts.Job, have []string) *parts.Change {
	turnover := parts.Compare(have, job.Backends.Links)
	if turnover.Empty() {
		k.members.Set(job.Names.LB, job.Backends.Links)
		return nil
	}
	k.members.Forget(job.Names.LB)
	return job.Add(parts.Change{
		Verb: cloudprovider.Update, Resource: k.pools.Describe(job.Names.LB), Detail: turnover.String(),
		Disruptive: len(job.Backends.Links) == 0,
		Do:         func(ctx context.Context) error { return k.settle(job, k.turnOver(ctx, job, turnover)) },
	})
}

// turnOver adds before it removes, so that the pool is never empty in between.
func (k *Kind) turnOver(ctx context.Context, job *parts.Job, turnover parts.Turnover) error {
	pool := job.Names.LB
	added := job.SendAll(ctx, turnover.Add, func(ctx context.Context, vms []string) error { return k.pools.Add(ctx, pool, vms) })
	if parts.Failed(added) {
		return added
	}
	removed := job.SendAll(ctx, turnover.Remove, func(ctx context.Context, vms []string) error { return k.pools.Remove(ctx, pool, vms) })
	return parts.Worst(added, removed)
}

// settle remembers the pool's members if they are exactly the wanted ones.
func (k *Kind) settle(job *parts.Job, outcome error) error {
	if outcome == nil {
		k.members.Set(job.Names.LB, job.Backends.Links)
	}
	return job.Tolerate(outcome)
}
