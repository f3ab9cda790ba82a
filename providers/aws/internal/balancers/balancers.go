// Package balancers hands each Service to its kind of load balancer, and
// remembers between plans what makes the next one cheap.
package balancers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/classic"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/nlb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/target"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// reportAfter is the wait for the full plan that reports a Service's failure.
const reportAfter = time.Second

var errExternal = fmt.Errorf("the Service belongs to the AWS Load Balancer Controller: %w", cloudprovider.ErrHandledElsewhere)

// Balancers implements [cloudprovider.LoadBalancers] and [cloudprovider.LoadBalancerLister].
type Balancers struct {
	env              *lb.Env
	classic, network lb.Kind
	memories         memo.Map[string, *memory]
}

// New returns the cluster's Balancers.
func New(env *lb.Env) *Balancers {
	return &Balancers{env: env, classic: classic.New(env), network: nlb.New(env)}
}

// Traits implements [cloudprovider.LoadBalancers].
func (b *Balancers) Traits() cloudprovider.LoadBalancerTraits {
	return cloudprovider.LoadBalancerTraits{CreateWindow: view.Lag}
}

// Plan implements [cloudprovider.LoadBalancers].
func (b *Balancers) Plan(ctx context.Context, svc *v1.Service, nodes []cloudprovider.Node) (*cloudprovider.Plan, error) {
	if annotation.KindOf(svc.Annotations) == annotation.External {
		return nil, errExternal
	}
	plan := &cloudprovider.Plan{}
	spec, err := lb.SpecOf(svc, plan)
	if err != nil {
		return nil, err
	}
	name := cloudprovider.LoadBalancerName(svc)
	mem := b.memory(name)
	defer mem.touch()
	req := &lb.Request{Plan: plan, Name: name, Service: svc, Since: mem.since(), Notes: &mem.notes}
	if req.Groups, err = b.env.Groups.Get(ctx, req.Since); err != nil {
		return nil, err
	}
	kind, other := b.classic, b.network
	if spec.Kind == annotation.Network {
		kind, other = other, kind
	}
	if err := checkKind(ctx, req, kind, other); err != nil {
		return nil, err
	}
	backends, err := b.env.Targets.Resolve(ctx, plan, target.Select(nodes, spec.NodeLabels), req.Groups, req.Since)
	if err != nil {
		return nil, err
	}
	pools, err := kind.Plan(ctx, req, spec, backends)
	if err != nil {
		return nil, err
	}
	mem.layout = layout{pools: pools, nodeLabels: spec.NodeLabels, nodeGroups: backends.Groups}
	// Recent writes were taken on trust, which may have hidden drift.
	if wait := mem.unsettled(); wait > 0 {
		plan.RecheckAfter(wait)
	}
	mem.follow(plan, true, nil)
	return plan, nil
}

// checkKind refuses a change of kind, which would lose the hostname. If the
// other kind was only begun, it clears that away.
func checkKind(ctx context.Context, req *lb.Request, kind, other lb.Kind) error {
	exists, err := kind.Exists(ctx, req)
	if err != nil || (exists && len(req.Service.Status.LoadBalancer.Ingress) > 0) {
		return err
	}
	otherExists, err := other.Exists(ctx, req)
	switch {
	case err != nil:
		return err
	case otherExists && exists:
		req.Plan.Warn("SecondLoadBalancer", "a load balancer of the other type is also named %s; delete it if it is unused", req.Name)
		return nil
	case otherExists:
		return annotation.Invalid("type", req.Service.Annotations[annotation.Prefix+"type"],
			"as it was when the load balancer was made; recreate the Service to get another type, under a new hostname")
	}
	return other.PlanDelete(ctx, req)
}

// PlanBackends implements [cloudprovider.LoadBalancers].
func (b *Balancers) PlanBackends(ctx context.Context, svc *v1.Service, nodes []cloudprovider.Node) (*cloudprovider.Plan, error) {
	if annotation.KindOf(svc.Annotations) == annotation.External {
		return nil, errExternal
	}
	mem := b.memory(cloudprovider.LoadBalancerName(svc))
	if !mem.layout.built() {
		return b.planFully(ctx, svc, nodes)
	}
	groups, err := b.env.Groups.Get(ctx, time.Time{})
	if err != nil {
		return nil, err
	}
	plan := &cloudprovider.Plan{}
	backends, err := b.env.Targets.Resolve(ctx, plan, target.Select(nodes, mem.layout.nodeLabels), groups, mem.since())
	if err != nil {
		return nil, err
	}
	if !mem.layout.nodeGroups.Serve(backends.Groups) {
		return b.planFully(ctx, svc, nodes)
	}
	for _, pool := range mem.layout.pools {
		b.env.Targets.Plan(plan, pool, backends, nil)
	}
	mem.follow(plan, false, nil)
	return plan, nil
}

// planFully is Plan for a change of Nodes. A Service can fail for months, as on
// a bad annotation, and must not lose its targets one by one meanwhile.
func (b *Balancers) planFully(ctx context.Context, svc *v1.Service, nodes []cloudprovider.Node) (*cloudprovider.Plan, error) {
	plan, failure := b.Plan(ctx, svc, nodes)
	if failure == nil {
		return plan, nil
	}
	plan, err := b.planTargets(ctx, svc, nodes)
	if err != nil || len(plan.Changes()) == 0 {
		return nil, failure
	}
	plan.RecheckAfter(reportAfter)
	return plan, nil
}

// planTargets adds the selected Nodes to the pools that exist. It removes only
// what is no Node any more, because a new selection may lack its rules.
func (b *Balancers) planTargets(ctx context.Context, svc *v1.Service, nodes []cloudprovider.Node) (*cloudprovider.Plan, error) {
	values, _, err := annotation.Parse(svc.Annotations)
	if values.NodeLabels == nil && svc.Annotations[annotation.Prefix+"target-node-labels"] != "" {
		return nil, err
	}
	name := cloudprovider.LoadBalancerName(svc)
	mem := b.memory(name)
	req := &lb.Request{Plan: &cloudprovider.Plan{}, Name: name, Service: svc, Since: mem.since()}
	if req.Groups, err = b.env.Groups.Get(ctx, time.Time{}); err != nil {
		return nil, err
	}
	backends, err := b.env.Targets.Resolve(ctx, req.Plan, target.Select(nodes, values.NodeLabels), req.Groups, req.Since)
	if err != nil {
		return nil, err
	}
	backends.Spare(target.Select(nodes, nil))
	for _, kind := range []lb.Kind{b.classic, b.network} {
		pools, err := kind.Pools(ctx, req)
		if err != nil {
			return nil, err
		}
		for _, pool := range pools {
			b.env.Targets.Plan(req.Plan, pool, backends, nil)
		}
	}
	mem.layout = layout{}
	mem.follow(req.Plan, false, nil)
	return req.Plan, nil
}

// PlanDelete implements [cloudprovider.LoadBalancers].
func (b *Balancers) PlanDelete(ctx context.Context, svc *v1.Service) (*cloudprovider.Plan, error) {
	plan, err := b.planDelete(ctx, cloudprovider.LoadBalancerName(svc), svc)
	// A cluster that leaves all its Services to the other controller may give
	// us no access to load balancers. Then we cannot have made one.
	if errors.Is(err, cloudprovider.ErrNotPermitted) && annotation.KindOf(svc.Annotations) == annotation.External {
		b.memories.Forget(cloudprovider.LoadBalancerName(svc))
		return nil, errExternal
	}
	return plan, err
}

// PlanDeleteListed implements [cloudprovider.LoadBalancerLister].
func (b *Balancers) PlanDeleteListed(ctx context.Context, listed cloudprovider.LoadBalancer) (*cloudprovider.Plan, error) {
	if !listed.Owned || !naming.ForService(listed.Name) {
		return nil, cloudprovider.Invalid("nothing proves that load balancer %s was made for a Service of this cluster", listed.Name)
	}
	return b.planDelete(ctx, listed.Name, &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: listed.Service.Namespace, Name: listed.Service.Name}})
}

func (b *Balancers) planDelete(ctx context.Context, name string, svc *v1.Service) (_ *cloudprovider.Plan, err error) {
	mem := b.memory(name)
	req := &lb.Request{Plan: &cloudprovider.Plan{}, Name: name, Service: svc, Since: b.env.Clock.Now(), Notes: &mem.notes}
	if req.Groups, err = b.env.Groups.Get(ctx, req.Since); err != nil {
		return nil, err
	}
	for _, kind := range []lb.Kind{b.classic, b.network} {
		if err := kind.PlanDelete(ctx, req); err != nil {
			return nil, err
		}
	}
	mem.layout = layout{}
	mem.follow(req.Plan, true, func() { b.memories.Forget(name) })
	return req.Plan, nil
}

// List implements [cloudprovider.LoadBalancerLister].
func (b *Balancers) List(ctx context.Context) ([]cloudprovider.LoadBalancer, error) {
	now := b.env.Clock.Now()
	groups, err := b.env.Groups.Get(ctx, now)
	if err != nil {
		return nil, err
	}
	var all []cloudprovider.LoadBalancer
	for _, kind := range []lb.Kind{b.classic, b.network} {
		some, err := kind.List(ctx, now, groups)
		if err != nil {
			return nil, err
		}
		all = append(all, some...)
	}
	slices.SortFunc(all, func(a, b cloudprovider.LoadBalancer) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

func (b *Balancers) memory(name string) *memory {
	return b.memories.Obtain(name, func() *memory { return &memory{clock: b.env.Clock} })
}
