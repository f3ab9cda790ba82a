// Package targetpool plans external load balancers, which send to a target pool.
package targetpool

import (
	"context"
	"fmt"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
)

// Kind implements [parts.Kind].
type Kind struct {
	pools  api.TargetPools
	all    func(context.Context) ([]*pb.TargetPool, error)
	checks parts.Checks
	// members are those of each pool that is known to be in step with its Nodes.
	members memo.Map[string, []string]
}

// New returns the Kind for a cluster.
func New(env *parts.Env) *Kind {
	k := &Kind{pools: env.Client.TargetPools(env.Cluster.Regional())}
	k.all = batch.Shared(func(ctx context.Context) ([]*pb.TargetPool, error) { return k.pools.List(ctx, "") })
	k.checks = parts.Checks{In: env.Client.LegacyHealthChecks(env.Cluster.Project), Scheme: spec.External, InUse: k.checksInUse}
	return k
}

// Claims implements [parts.Kind].
func (k *Kind) Claims(job *parts.Job, want *spec.Spec) []string { return k.checks.Claims(job, want) }

// Observe implements [parts.Kind].
func (k *Kind) Observe(ctx context.Context, job *parts.Job, want *spec.Spec) (parts.Target, error) {
	k.members.Forget(job.Names.LB)
	t := &target{Kind: k, job: job, want: want}
	return t, batch.Together(ctx,
		func(ctx context.Context) (err error) {
			t.have, err = k.pools.Get(ctx, job.Names.LB)
			return err
		},
		func(ctx context.Context) (err error) {
			t.check, err = k.checks.Observe(ctx, job, want)
			return err
		},
	)
}

// Remains implements [parts.Kind].
func (k *Kind) Remains(ctx context.Context, job *parts.Job, _ bool) (parts.Retirer, error) {
	return k.Observe(ctx, job, nil)
}

// PlanMembers implements [parts.Kind].
func (k *Kind) PlanMembers(ctx context.Context, job *parts.Job, _ []string) error {
	have, known := k.members.Get(job.Names.LB)
	if !known {
		pool, err := k.pools.Get(ctx, job.Names.LB)
		if err != nil {
			return err
		}
		have = membersOf(pool)
	}
	k.planMembers(job, have)
	return nil
}

// Survey implements [parts.Kind]. A pool with a check of its own does not name
// its cluster, but it is ours if it has members and all of them are our Nodes.
func (k *Kind) Survey(ctx context.Context, names spec.Names, nodes parts.NodeVMs) ([]parts.Sighting, error) {
	pools, err := k.all(ctx)
	if err != nil {
		return nil, err
	}
	sightings := make([]parts.Sighting, len(pools))
	for i, pool := range pools {
		evidence := parts.CheckEvidence(names, pool.GetHealthChecks())
		if evidence == parts.Unproven && len(pool.GetInstances()) > 0 {
			vms, err := nodes()
			if err != nil {
				return nil, fmt.Errorf("list the Nodes, to tell which pools are the cluster's: %w", err)
			}
			if vms.HasAll(membersOf(pool)...) {
				evidence = parts.Ours
			}
		}
		sightings[i] = parts.Sighting{Name: pool.GetName(), Description: pool.GetDescription(), Evidence: evidence}
	}
	remnants, err := k.checks.Remnants(ctx, names)
	return append(sightings, remnants...), err
}

func (k *Kind) checksInUse(ctx context.Context) ([]string, error) {
	pools, err := k.all(ctx)
	var checks []string
	for _, pool := range pools {
		checks = append(checks, api.Partials(pool.GetHealthChecks())...)
	}
	return checks, err
}

func membersOf(pool *pb.TargetPool) []string {
	members := api.Partials(pool.GetInstances())
	slices.Sort(members)
	return members
}
