// Package backendservice plans internal load balancers, which send to a backend
// service and through it to an instance group in each zone.
package backendservice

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
	services *api.Collection[*pb.BackendService]
	all      func(context.Context) ([]*pb.BackendService, error)
	allRules func(context.Context) ([]*pb.ForwardingRule, error)
	network  func(context.Context) (network, error)
	checks   parts.Checks
	groups   *groups
	// attached are the groups that each load balancer's last plan gave it.
	attached memo.Map[string, []string]
}

// New returns the Kind for a cluster. With externalGroups it writes no instance
// group, and uses those whose names start with the usual name.
func New(env *parts.Env, externalGroups bool) *Kind {
	k := &Kind{
		services: env.Client.BackendServices(env.Cluster.Regional()),
		allRules: batch.Shared(func(ctx context.Context) ([]*pb.ForwardingRule, error) { return env.Rules.List(ctx, "") }),
		network:  networkReader(env),
		groups:   &groups{env: env, external: externalGroups},
	}
	k.all = batch.Shared(func(ctx context.Context) ([]*pb.BackendService, error) { return k.services.List(ctx, "") })
	k.checks = parts.Checks{In: env.Client.HealthChecks(env.Cluster.Project), Scheme: spec.Internal, InUse: k.inUse}
	return k
}

// Claims implements [parts.Kind].
func (k *Kind) Claims(job *parts.Job, want *spec.Spec) []string {
	claims := append(k.checks.Claims(job, want), groupsKey)
	if want.ShareBackend {
		for _, listener := range want.Listeners {
			claims = append(claims, k.services.Link(serviceName(job, want, listener)))
		}
	}
	return claims
}

// Observe implements [parts.Kind].
func (k *Kind) Observe(ctx context.Context, job *parts.Job, want *spec.Spec) (parts.Target, error) {
	network, err := k.network(ctx)
	if err != nil {
		return nil, err
	}
	t := &target{Kind: k, job: job, want: want}
	if t.subnet, err = network.subnetFor(job, want); err != nil {
		return nil, err
	}
	return t, t.read(ctx, func(ctx context.Context) (err error) {
		t.placement, err = k.groups.observe(ctx, job, network.subnet, false)
		return err
	})
}

// Remains implements [parts.Kind].
func (k *Kind) Remains(ctx context.Context, job *parts.Job, expected bool) (parts.Retirer, error) {
	t := &target{Kind: k, job: job}
	return t, t.read(ctx, func(ctx context.Context) (err error) {
		t.oldGroups, err = k.groups.existing(ctx, job, expected)
		return err
	})
}

func (t *target) read(ctx context.Context, readGroups func(context.Context) error) error {
	t.attached.Forget(t.job.Names.LB)
	return batch.Together(ctx,
		readGroups,
		func(ctx context.Context) (err error) {
			t.have, err = t.services.Read(ctx, slices.Concat(t.job.Names.Rules(), sharedNames(t.job.Names))...)
			return err
		},
		func(ctx context.Context) (err error) {
			t.check, err = t.checks.Observe(ctx, t.job, t.want)
			return err
		},
	)
}

// PlanMembers implements [parts.Kind].
func (k *Kind) PlanMembers(ctx context.Context, job *parts.Job, targets []string) error {
	network, err := k.network(ctx)
	if err != nil {
		return err
	}
	placement, err := k.groups.observe(ctx, job, network.subnet, true)
	if err != nil {
		return err
	}
	filled := placement.plan(job)
	if attached, known := k.attached.Get(job.Names.LB); known && slices.Equal(attached, placement.links(attached)) {
		return nil
	}
	k.attached.Forget(job.Names.LB)
	have, err := k.services.Read(ctx, targets...)
	if err != nil {
		return err
	}
	settled := true
	for _, name := range targets {
		if have[name] == nil {
			return fmt.Errorf("%s does not exist", k.services.Describe(name))
		}
		settled = k.regrouped(job, have[name], placement).Ensure(job, have[name], filled...) == nil && settled
	}
	if settled {
		k.attached.Set(job.Names.LB, groupsOf(have[targets[0]]))
	}
	return nil
}

// Survey implements [parts.Kind]. The groups' name holds the cluster's ID.
func (k *Kind) Survey(ctx context.Context, names spec.Names, _ parts.NodeVMs) ([]parts.Sighting, error) {
	services, err := k.all(ctx)
	if err != nil {
		return nil, err
	}
	sightings := make([]parts.Sighting, len(services))
	for i, service := range services {
		evidence := parts.CheckEvidence(names, service.GetHealthChecks())
		if slices.ContainsFunc(groupsOf(service), func(link string) bool { return api.NameIn(link) == names.Group() }) {
			evidence = parts.Ours
		}
		sightings[i] = parts.Sighting{Name: service.GetName(), Description: service.GetDescription(), Evidence: evidence}
	}
	remnants, err := k.checks.Remnants(ctx, names)
	return append(sightings, remnants...), err
}

// inUse lists the checks and groups that the region's backend services refer to.
func (k *Kind) inUse(ctx context.Context) ([]string, error) {
	services, err := k.all(ctx)
	var links []string
	for _, service := range services {
		links = append(append(links, api.Partials(service.GetHealthChecks())...), groupsOf(service)...)
	}
	return links, err
}
