// Package classic plans Classic Load Balancers.
package classic

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/subnet"
	"github.com/isobar-k8s/isobar/providers/aws/internal/target"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
)

// Kind implements [lb.Kind].
type Kind struct {
	*lb.Env
	listing    *view.Listing[balancer]
	attributes *view.Journal[*attributes]
	tags       *view.Journal[cluster.Tags]
	tagsDenied atomic.Pointer[denial]
}

// New returns the planner of CLBs.
func New(env *lb.Env) *Kind {
	k := &Kind{Env: env, attributes: view.NewJournal[*attributes](env.Clock), tags: view.NewJournal[cluster.Tags](env.Clock)}
	k.listing = view.NewListing(env.Clock, k.describe)
	return k
}

// planner makes one plan.
type planner struct {
	*Kind
	req  *lb.Request
	spec *lb.Spec
	// all are the region's CLBs, by name.
	all map[string]balancer
	// have is the CLB as it is, or as it will be once created has succeeded.
	have    balancer
	exists  bool
	created *cloudprovider.Change
}

func (k *Kind) newPlanner(ctx context.Context, req *lb.Request, spec *lb.Spec) (*planner, error) {
	all, err := k.listing.Get(ctx, req.Since)
	p := &planner{Kind: k, req: req, spec: spec, all: all}
	if have := all[req.Name]; have.vpc == k.VPC {
		p.have, p.exists = have, true
	}
	return p, err
}

// Exists implements [lb.Kind].
func (k *Kind) Exists(ctx context.Context, req *lb.Request) (bool, error) {
	all, err := k.listing.Get(ctx, req.Since)
	if have, exists := all[req.Name]; exists {
		return true, k.CheckVPC(req, have.vpc)
	}
	return false, err
}

// Pools implements [lb.Kind].
func (k *Kind) Pools(ctx context.Context, req *lb.Request) ([]*target.Pool, error) {
	p, err := k.newPlanner(ctx, req, nil)
	if !p.exists {
		return nil, err
	}
	return []*target.Pool{p.pool()}, nil
}

func (p *planner) pool() *target.Pool {
	return p.Targets.NewPool(resource(p.req.Name), p.have.name, registrar{p.ELB}, p.have.instances)
}

// Plan implements [lb.Kind].
func (k *Kind) Plan(ctx context.Context, req *lb.Request, spec *lb.Spec, backends target.Backends) ([]*target.Pool, error) {
	health, err := wantedHealth(spec, &k.Config)
	if err != nil {
		return nil, err
	}
	p, err := k.newPlanner(ctx, req, spec)
	if err != nil {
		return nil, err
	}
	internal := spec.Internal
	if p.exists {
		internal = p.have.internal
		req.CheckScheme(spec, internal)
	}
	subnets, err := k.Subnets.Choose(ctx, req.Since, spec.Subnets, internal)
	if err != nil {
		return nil, err
	}
	groups, err := p.planFrontGroups(ctx)
	if err != nil {
		return nil, err
	}

	pool := p.pool()
	hostname := p.have.hostname
	req.Publish(&hostname)
	if !p.exists {
		p.planCreate(subnets, groups, pool, &hostname)
	}
	if err := p.planSubnets(ctx, subnets); err != nil {
		return nil, err
	}
	if err := p.planAttributes(ctx); err != nil {
		return nil, err
	}
	if err := p.planTags(ctx); err != nil {
		return nil, err
	}
	p.planGroups(groups, backends.Groups)
	p.planListeners()
	p.planHealth(health)
	k.Targets.Plan(req.Plan, pool, backends, p.created)
	return []*target.Pool{pool}, nil
}

func resource(name string) string { return "classic load balancer " + name }

func (p *planner) planCreate(subnets []subnet.Subnet, groups frontGroups, pool *target.Pool, hostname *string) {
	p.have = balancer{name: p.req.Name, vpc: p.VPC, internal: p.spec.Internal, subnets: subnet.IDs(subnets), listeners: wantedListeners(p.spec)}
	made := p.have
	input := &elb.CreateLoadBalancerInput{LoadBalancerName: &made.name, Subnets: made.subnets, Tags: tagList(p.ResourceTags(p.req, p.spec))}
	for _, port := range slices.Sorted(maps.Keys(made.listeners)) {
		input.Listeners = append(input.Listeners, made.listeners[port].api(port))
	}
	detail := "public"
	if made.internal {
		input.Scheme, detail = new(schemeInternal), schemeInternal
	}
	p.created = p.req.Plan.Add(cloudprovider.Change{
		Verb: cloudprovider.Create, Resource: resource(p.req.Name), Detail: detail,
		Do: func(ctx context.Context) error {
			input.SecurityGroups = groups.ids()
			out, err := p.ELB.CreateLoadBalancer(ctx, input)
			if err != nil {
				return err
			}
			made.hostname, made.groups = aws.ToString(out.DNSName), input.SecurityGroups
			*hostname, *p.req.Notes = made.hostname, lb.Notes{Tags: p.additionalTags(), Source: groups.source()}
			// What was written to an earlier CLB of this name no longer holds.
			p.listing.Remove(made.name)
			p.listing.Add(made.name, made)
			p.attributes.Record(made.name, func(a *attributes) { *a = defaultAttributes() })
			p.tags.Record(made.name, func(tags cluster.Tags) { maps.Copy(tags, p.spec.Tags) })
			p.Targets.Created(pool, made.name)
			return nil
		},
	}, groups.created())
}

// update adds a change to the CLB. Once write succeeds, later reads show edit.
func (p *planner) update(detail string, write func(context.Context) error, edit func(*balancer), after ...*cloudprovider.Change) *cloudprovider.Change {
	return p.req.Plan.Add(cloudprovider.Change{
		Verb: cloudprovider.Update, Resource: resource(p.req.Name), Detail: detail,
		Do: func(ctx context.Context) error {
			err := write(ctx)
			if err == nil && edit != nil {
				p.listing.Edit(p.req.Name, edit)
			}
			return err
		},
	}, append(slices.Clone(after), p.created)...)
}

// PlanDelete implements [lb.Kind]. The Nodes' rules go first, because only the
// CLB tells which group they admit.
func (k *Kind) PlanDelete(ctx context.Context, req *lb.Request) error {
	p, err := k.newPlanner(ctx, req, nil)
	if err != nil {
		return err
	}
	// Whatever is wrong with the other annotations, these still say what to spare.
	values, _, _ := annotation.Parse(req.Service.Annotations)
	named := p.namedGroups(&values)
	done := p.release(named, values.Kind).PlanExtra(p.req.Plan)
	if p.exists {
		done = append(done, p.req.Plan.Add(cloudprovider.Change{
			Verb: cloudprovider.Delete, Resource: resource(p.req.Name), Detail: p.have.hostname, Disruptive: true,
			Do: func(ctx context.Context) error {
				_, err := p.ELB.DeleteLoadBalancer(ctx, &elb.DeleteLoadBalancerInput{LoadBalancerName: &p.req.Name})
				if err == nil {
					p.listing.Remove(p.req.Name)
				}
				return err
			},
		}, done...))
	}
	if own, found := p.ownGroup(); found && !named.has(own.ID) {
		p.Groups.PlanDelete(p.req.Plan, own, done...)
	}
	return nil
}
