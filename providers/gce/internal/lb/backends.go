package lb

import (
	"context"
	"errors"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
)

// served is what a change of Nodes needs to know of a load balancer.
type served struct {
	names  spec.Names
	scheme spec.Scheme
	// targets name what its rules point at.
	targets []string
	// tags are its firewalls' targets.
	tags []string
}

func servedBy(names spec.Names, rules []*pb.ForwardingRule, tags []string) served {
	s := served{names: names, scheme: schemeOf(rules[0]), tags: tags}
	for _, rule := range rules {
		s.targets = append(s.targets, targetOf(rule))
	}
	return s
}

// PlanBackends implements [cloudprovider.LoadBalancers]. It goes by the rules and
// not by the Service, so it also works while an annotation is invalid.
func (p *Planner) PlanBackends(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	lb, known := p.served.Get(cloudprovider.LoadBalancerName(svc))
	var err error
	if !known {
		if lb, err = p.readServed(ctx, svc); err != nil {
			return nil, err
		}
	}
	j := p.newJob(lb.names)
	if len(lb.targets) == 0 {
		return j.Plan, nil
	}
	if j.Backends, err = j.Finder.Backends(ctx, backends, false); err != nil {
		return nil, err
	}
	if j.noteGaps(); j.Backends.TagsErr == nil && !slices.Equal(j.Backends.Tags, lb.tags) {
		// Nodes of a new pool get no traffic until the firewalls name their tag.
		j.Plan.RecheckAfter(soon)
	}
	return j.Plan, p.kinds[lb.scheme].PlanMembers(ctx, j.Job, lb.targets)
}

// readServed gives no targets for a load balancer that has no rules yet.
func (p *Planner) readServed(ctx context.Context, svc *v1.Service) (served, error) {
	scheme, err := spec.SchemeOf(svc)
	if errors.Is(err, cloudprovider.ErrHandledElsewhere) {
		return served{}, err
	}
	j, err := p.begin(ctx, cloudprovider.LoadBalancerName(svc))
	if err != nil {
		return served{}, err
	}
	first := j.HaveRules[j.Names.LB]
	if p.leftToOthers(svc, scheme, first) || isTheirs(first) {
		return served{}, errLeftToIngressGCE
	} else if first == nil || !j.clusterID.Stored {
		return served{}, nil
	}
	rules := []*pb.ForwardingRule{first}
	if second := j.HaveRules[j.Names.UDP()]; second != nil {
		rules = append(rules, second)
	}
	if err := j.readFirewalls(ctx); err != nil {
		return served{}, err
	}
	lb := servedBy(j.Names, rules, slices.Sorted(slices.Values(j.HaveFirewalls[j.Names.Firewall()].GetTargetTags())))
	p.served.Set(j.Names.LB, lb)
	return lb, nil
}
