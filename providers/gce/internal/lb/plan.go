package lb

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/clusterid"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

// Plan implements [cloudprovider.LoadBalancers].
func (p *Planner) Plan(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	scheme, err := spec.SchemeOf(svc)
	if err != nil {
		return nil, err
	}
	j, err := p.begin(ctx, cloudprovider.LoadBalancerName(svc))
	if err != nil {
		return nil, err
	}
	if p.leftToOthers(svc, scheme, j.HaveRules[j.Names.LB]) {
		return p.planHandOver(ctx, j, svc, scheme)
	}
	want, err := spec.Parse(svc, scheme, j.Plan.Warn)
	if err != nil {
		return nil, err
	}
	p.served.Forget(j.Names.LB)
	target, former, err := p.observe(ctx, j, svc, want, backends)
	if err != nil {
		return nil, err
	}
	p.planClusterID(j)
	ruled, err := j.planFront(ctx, want, target, lastIP(svc))
	if err != nil {
		return nil, err
	}
	j.Plan.Finalizers = []string{scheme.Finalizer()}
	if err := target.Retire(ctx, ruled); err != nil {
		return nil, err
	}
	if err := j.retireScheme(ctx, svc, scheme.Other(), former, ruled); err != nil {
		return nil, err
	}
	now := servedBy(j.Names, target.Rules(), j.Backends.Tags)
	p.planAnnotation(j, svc, now, ruled)
	p.served.Set(j.Names.LB, now)
	return j.Plan, nil
}

// observe reads the parts behind the rules. Former is nil unless there may be
// parts of the other scheme.
func (p *Planner) observe(ctx context.Context, j *job, svc *v1.Service, want *spec.Spec, backends []cloudprovider.Node) (target parts.Target, former parts.Retirer, err error) {
	kind, other := p.kinds[want.Scheme], want.Scheme.Other()
	if err := j.Shared.Claim(ctx, j.Names.LB, kind.Claims(j.Job, want)...); err != nil {
		return nil, nil, err
	}
	err = batch.Together(ctx,
		j.readFirewalls,
		func(ctx context.Context) (err error) {
			if j.Backends, err = j.Finder.Backends(ctx, backends, true); err == nil {
				target, err = kind.Observe(ctx, j.Job, want)
			}
			return err
		},
		func(ctx context.Context) (err error) {
			if j.mayHave(svc, other) {
				former, err = p.kinds[other].Remains(ctx, j.Job, true)
			}
			return err
		},
	)
	if err == nil {
		j.noteGaps()
	}
	return target, former, err
}

// noteGaps reports what is not known of the Nodes, where the plan can go on.
func (j *job) noteGaps() {
	if j.Backends.Incomplete {
		j.Plan.RecheckAfter(parts.RetryDelay)
	} else if err := j.Backends.TagsErr; err != nil && len(j.Backends.VMs) > 0 {
		j.Plan.Warn("NodeTagMissing", "%v; %s", err, cloudprovider.Remedy(err))
	}
}

func (p *Planner) planClusterID(j *job) {
	if id := j.clusterID; !id.Stored {
		j.First = j.Add(parts.Change{
			Verb: cloudprovider.Create, Resource: clusterid.Resource, Detail: "the cluster ID",
			Do: func(ctx context.Context) error { return p.clusterID.Save(ctx, id) },
		})
	}
}

// planFront plans the IP, the rules, their target and the clients' firewall. It
// gives the changes after which the rules are as wanted.
func (j *job) planFront(ctx context.Context, want *spec.Spec, target parts.Target, lastIP string) ([]*parts.Change, error) {
	front, err := j.chooseFront(ctx, want, target, lastIP)
	if err != nil {
		return nil, err
	}
	var detached []*parts.Change
	early := front.detachesFirst()
	if early {
		detached = front.planDetach()
	}
	front.planHold(detached)
	ready, err := target.Prepare(front.ip)
	if err != nil {
		return nil, err
	}
	ready = append(ready, front.ip.Secured)
	if !early {
		// The old rules serve until their IP is safe and the new target is ready.
		detached = front.planDetach(ready...)
	}
	// Swap may need all that Prepare gave, so it waits for that too.
	needs := slices.Concat(ready, detached)
	ruled := append(front.planAttach(slices.Concat(needs, target.Swap(needs))), detached...)
	front.planRelease(ruled)

	firewall, err := j.EnsureFirewall(parts.Firewall{
		Name: j.Names.Firewall(), IP: front.ip, Service: want.Service, Sources: want.Sources, Listeners: want.Listeners,
	}, detached...)
	for _, name := range j.Names.FormerFirewalls() {
		j.DeleteFirewall(name, firewall)
	}
	j.Plan.Status = func() v1.LoadBalancerStatus { return statusOf(front.ip.Value) }
	return ruled, err
}

// retireScheme deletes what is left of the scheme that the Service had before.
// That scheme's finalizer is the only record of unfinished work, so a Service
// that lacks it holds it for one plan.
func (j *job) retireScheme(ctx context.Context, svc *v1.Service, scheme spec.Scheme, former parts.Retirer, after []*parts.Change) error {
	if former == nil {
		return nil
	}
	if !hasFinalizer(svc, scheme.Finalizer()) {
		j.Plan.Finalizers = append(j.Plan.Finalizers, scheme.Finalizer())
		j.Plan.RecheckAfter(soon)
	}
	return former.Retire(ctx, after)
}

// planHandOver leaves a Service to ingress-gce, once any load balancer of ours
// with the other scheme has made way.
func (p *Planner) planHandOver(ctx context.Context, j *job, svc *v1.Service, scheme spec.Scheme) (*cloudprovider.Plan, error) {
	if !j.mayHave(svc, scheme.Other()) {
		return nil, errLeftToIngressGCE
	}
	j.Plan.Status = func() v1.LoadBalancerStatus { return v1.LoadBalancerStatus{} }
	j.Plan.RecheckAfter(soon)
	return p.planDelete(ctx, j, func(s spec.Scheme) bool { return s != scheme })
}

func statusOf(ip string) v1.LoadBalancerStatus {
	if ip == "" {
		return v1.LoadBalancerStatus{}
	}
	return v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{IP: ip, IPMode: new(v1.LoadBalancerIPModeVIP)}}}
}

func lastIP(svc *v1.Service) string {
	if ingress := svc.Status.LoadBalancer.Ingress; len(ingress) > 0 {
		return ingress[0].IP
	}
	return ""
}
