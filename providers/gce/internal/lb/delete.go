package lb

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// PlanDelete implements [cloudprovider.LoadBalancers].
func (p *Planner) PlanDelete(ctx context.Context, svc *v1.Service) (*cloudprovider.Plan, error) {
	j, err := p.begin(ctx, cloudprovider.LoadBalancerName(svc))
	if err != nil {
		return nil, err
	}
	signs := j.mayHave(svc, spec.External) || j.mayHave(svc, spec.Internal)
	// An annotation that does not parse still leaves a scheme to go by.
	scheme, err := spec.SchemeOf(svc)
	if rule := j.HaveRules[j.Names.LB]; !signs &&
		(errors.Is(err, cloudprovider.ErrHandledElsewhere) || isTheirs(rule) || p.leftToOthers(svc, scheme, rule)) {
		return nil, errLeftToIngressGCE
	}
	return p.planDelete(ctx, j, func(s spec.Scheme) bool { return j.mayHave(svc, s) || !signs && s == scheme })
}

// PlanDeleteListed implements [cloudprovider.LoadBalancerLister].
func (p *Planner) PlanDeleteListed(ctx context.Context, lb cloudprovider.LoadBalancer) (*cloudprovider.Plan, error) {
	if !naming.ForService(lb.Name) {
		return nil, cloudprovider.Invalid("%q is not the name of a Service's load balancer", lb.Name)
	}
	j, err := p.begin(ctx, lb.Name)
	if err != nil {
		return nil, err
	}
	if isTheirs(j.HaveRules[lb.Name]) {
		return nil, errLeftToIngressGCE
	}
	j.Orphan = &lb.Service
	return p.planDelete(ctx, j, func(spec.Scheme) bool { return true })
}

// planDelete deletes the parts of both schemes, because a create can land after
// a change of scheme. It needs no permission for a scheme that is not expected.
func (p *Planner) planDelete(ctx context.Context, j *job, expected func(spec.Scheme) bool) (*cloudprovider.Plan, error) {
	p.served.Forget(j.Names.LB)
	if err := j.Shared.Claim(ctx, j.Names.LB); err != nil {
		return nil, err
	}
	remains := make([]parts.Retirer, len(spec.Schemes()))
	reads := []func(context.Context) error{j.readFirewalls}
	for i, scheme := range spec.Schemes() {
		reads = append(reads, func(ctx context.Context) error {
			found, err := p.kinds[scheme].Remains(ctx, j.Job, expected(scheme))
			if err == nil {
				remains[i] = found
			} else if expected(scheme) || !errors.Is(err, cloudprovider.ErrNotPermitted) {
				return err
			}
			return nil
		})
	}
	if err := batch.Together(ctx, reads...); err != nil {
		return nil, err
	}
	cleared := j.planDeleteFront()
	for _, found := range remains {
		if found == nil {
			continue
		}
		if err := found.Retire(ctx, cleared); err != nil {
			return nil, err
		}
	}
	return j.Plan, nil
}

// planDeleteFront gives the changes that must precede the target's deletion. Only
// the target proves an orphan ours, so all that can go before it does.
func (j *job) planDeleteFront() []*parts.Change {
	var closed, detached []*parts.Change
	for _, name := range append(j.Names.FormerFirewalls(), j.Names.Firewall()) {
		closed = append(closed, j.DeleteFirewall(name))
	}
	for _, name := range j.Names.Rules() {
		if rule := j.HaveRules[name]; rule != nil && !isTheirs(rule) {
			deletion := parts.Deletion(j.Rules, rule)
			deletion.Disruptive = true
			detached = append(detached, j.Add(deletion, j.IfOrphan(closed...)...))
		}
	}
	return append(slices.Concat(closed, detached), parts.Delete(j.Job, j.addresses, j.held, detached...))
}
