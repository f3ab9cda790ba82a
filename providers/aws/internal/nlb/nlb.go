// Package nlb plans Network Load Balancers.
package nlb

import (
	"context"
	"errors"
	"fmt"
	"slices"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/aws/internal/target"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
)

// Kind implements [lb.Kind].
type Kind struct {
	*lb.Env
	// balancers are by name. All else is by ARN.
	balancers    *view.Listing[balancer]
	targetGroups *view.Listing[targetGroup]
	listeners    *view.Journal[listeners]
	attributes   *view.Journal[attributes]

	// owners holds, by ARN, whom each target group seen so far was made for.
	owners memo.Map[string, string]
}

// New returns the planner of NLBs.
func New(env *lb.Env) *Kind {
	k := &Kind{
		Env:        env,
		listeners:  view.NewJournal[listeners](env.Clock),
		attributes: view.NewJournal[attributes](env.Clock),
	}
	k.balancers = view.NewListing(env.Clock, k.describeBalancers)
	k.targetGroups = view.NewListing(env.Clock, k.describeTargetGroups)
	return k
}

// planner makes one plan.
type planner struct {
	*Kind
	req   *lb.Request
	spec  *lb.Spec
	namer namer

	allBalancers map[string]balancer
	allGroups    map[string]targetGroup
	// have is filled in by created, if the NLB does not exist.
	have          balancer
	exists        bool
	created       *cloudprovider.Change
	haveListeners listeners
	// ours are the Service's target groups, attached or not.
	ours []targetGroup
}

func resource(name string) string { return "network load balancer " + name }

// observe reads the NLB. Without a spec it leaves out the listeners.
func (k *Kind) observe(ctx context.Context, req *lb.Request, spec *lb.Spec) (*planner, error) {
	p := &planner{Kind: k, req: req, spec: spec, namer: newNamer(k.ID, req.Service)}
	err := batch.Together(ctx,
		func(ctx context.Context) (err error) {
			p.allGroups, err = k.targetGroups.Get(ctx, req.Since)
			return err
		},
		func(ctx context.Context) (err error) {
			p.allBalancers, err = k.balancers.Get(ctx, req.Since)
			if have := p.allBalancers[req.Name]; have.vpc == k.VPC {
				p.have, p.exists = have, true
			}
			if p.exists && spec != nil {
				p.haveListeners, err = k.describeListeners(ctx, p.have.arn)
			}
			return err
		},
	)
	if err != nil {
		return nil, err
	}
	p.ours = p.ownTargetGroups()
	return p, nil
}

// Exists implements [lb.Kind].
func (k *Kind) Exists(ctx context.Context, req *lb.Request) (bool, error) {
	all, err := k.balancers.Get(ctx, req.Since)
	if have, exists := all[req.Name]; exists {
		return true, k.CheckVPC(req, have.vpc)
	}
	return false, err
}

// Pools implements [lb.Kind].
func (k *Kind) Pools(ctx context.Context, req *lb.Request) ([]*target.Pool, error) {
	p, err := k.observe(ctx, req, nil)
	if err != nil {
		return nil, err
	}
	var pools []*target.Pool
	for _, group := range p.ours {
		if !p.attached(group) {
			continue
		}
		members, err := k.describeTargets(ctx, group)
		if err != nil {
			return nil, err
		}
		pools = append(pools, k.Targets.NewPool(groupResource(group.name), group.arn, registrar{k.ELBv2, group.nodePort}, members))
	}
	return pools, nil
}

// Plan implements [lb.Kind].
func (k *Kind) Plan(ctx context.Context, req *lb.Request, spec *lb.Spec, backends target.Backends) ([]*target.Pool, error) {
	routes, err := wantedRoutes(spec, &k.Config)
	if err != nil {
		return nil, err
	}
	p, err := k.observe(ctx, req, spec)
	if err != nil {
		return nil, err
	}
	if p.have.failed {
		return nil, cloudprovider.WithRemedy(errors.New("AWS could not set up the "+resource(req.Name)), "delete it, and it will be made again")
	}
	req.Publish(&p.have.hostname)
	subnets, err := p.planBalancer(ctx)
	if err != nil {
		return nil, err
	}
	if err := p.planBalancerAttributes(ctx); err != nil {
		return nil, err
	}
	destinations, err := p.planTargetGroups(ctx, routes, backends)
	if err != nil {
		return nil, err
	}
	done := p.planListeners(routes, destinations)
	rules := p.planNodeRules(p.nodeRules(routes, subnets), backends.Groups, p.created)

	var pools []*target.Pool
	inUse := map[string]bool{}
	for _, d := range destinations {
		pools, inUse[d.pool.ID] = append(pools, d.pool), true
	}
	for _, group := range p.ours {
		if !inUse[group.arn] {
			p.planDeleteTargetGroup(group, slices.Concat(rules, done[group.arn]))
		}
	}
	return pools, nil
}

// PlanDelete implements [lb.Kind]. The target groups go after the Nodes' rules,
// because they tell which shared rules the NLB used.
func (k *Kind) PlanDelete(ctx context.Context, req *lb.Request) error {
	if req.Orphaned() {
		if err := k.recallRemnants(ctx, req.Name, req.Since); err != nil {
			return err
		}
	}
	p, err := k.observe(ctx, req, nil)
	if err != nil {
		return err
	}
	var deleted *cloudprovider.Change
	var rules []*cloudprovider.Change
	if req.Orphaned() && p.exists {
		// No finalizer remembers an orphan, so it stays until all else is gone or marked.
		own, _ := p.ownGroup()
		rules = p.planNodeRules(nil, secgroup.NodeGroups{}, nil)
		deleted = p.planDeleteBalancer(append(p.planMarks(own), rules...))
	} else {
		// An NLB that AWS protects from deletion goes on serving.
		deleted = p.planDeleteBalancer(nil)
		rules = p.planNodeRules(nil, secgroup.NodeGroups{}, deleted)
	}
	for _, group := range p.ours {
		p.planDeleteTargetGroup(group, append(slices.Clip(rules), deleted))
	}
	// Whatever is wrong with the other annotations, this one still says what to spare.
	values, _, _ := annotation.Parse(req.Service.Annotations)
	p.planDeleteOwnGroup(values.SecurityGroups, deleted)
	return nil
}

func (p *planner) planDeleteBalancer(after []*cloudprovider.Change) *cloudprovider.Change {
	if !p.exists {
		return nil
	}
	change := p.add(cloudprovider.Delete, resource(p.req.Name), p.have.hostname, func(ctx context.Context) error {
		_, err := p.ELBv2.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &p.have.arn})
		if err = api.Ignore(err, "LoadBalancerNotFound"); err == nil {
			p.balancers.Remove(p.req.Name)
		}
		return err
	}, after...)
	change.Disruptive = true
	return change
}

func (p *planner) add(verb cloudprovider.Verb, resource, detail string, do func(context.Context) error, after ...*cloudprovider.Change) *cloudprovider.Change {
	return p.req.Plan.Add(cloudprovider.Change{Verb: verb, Resource: resource, Detail: detail, Do: do}, after...)
}

func listenerResource(port int32) string { return fmt.Sprintf("listener on port %d", port) }
