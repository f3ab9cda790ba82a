package upstream

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	k8scloud "k8s.io/cloud-provider"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

type importedBalancers struct{ *imported }

func (c importedBalancers) Traits() cloudprovider.LoadBalancerTraits {
	return cloudprovider.LoadBalancerTraits{Classes: c.opts.Classes, CreateWindow: c.opts.CreateWindow}
}

// blind gives the plan whose one change is a call to the provider. The call gets
// a copy of the Service, because some providers write to theirs.
func (c importedBalancers) blind(ctx context.Context, svc *v1.Service, change cloudprovider.Change,
	call func(context.Context, k8scloud.LoadBalancer, *v1.Service) error,
) (*cloudprovider.Plan, error) {
	if err := c.ready(ctx); err != nil {
		return nil, err
	}
	balancer, _ := c.cloud.LoadBalancer()
	change.Resource, change.Blind = "load balancer "+balancer.GetLoadBalancerName(ctx, c.cfg.ClusterName, svc), true
	change.Do = func(ctx context.Context) error { return importError(call(ctx, balancer, svc.DeepCopy())) }
	plan := &cloudprovider.Plan{}
	plan.Add(change)
	return plan, nil
}

func (c importedBalancers) apiNodes(backends []cloudprovider.Node) []*v1.Node {
	nodes := make([]*v1.Node, len(backends))
	for i, backend := range backends {
		nodes[i] = c.apiNode(backend)
	}
	return nodes
}

func (c importedBalancers) Plan(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	status := svc.Status.LoadBalancer
	// Any ensure may create a part, which a deletion would have to wait for.
	change := cloudprovider.Change{Verb: cloudprovider.Create, Detail: "or bring it up to date"}
	plan, err := c.blind(ctx, svc, change, func(ctx context.Context, balancer k8scloud.LoadBalancer, svc *v1.Service) error {
		ensured, err := balancer.EnsureLoadBalancer(ctx, c.cfg.ClusterName, svc, c.apiNodes(backends))
		if err != nil {
			return err
		}
		if ensured == nil {
			return errors.New("the provider gave no status")
		}
		status = *ensured
		return nil
	})
	if err == nil {
		plan.Status = func() v1.LoadBalancerStatus { return status }
	}
	return plan, err
}

func (c importedBalancers) PlanBackends(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	change := cloudprovider.Change{Verb: cloudprovider.Update, Detail: fmt.Sprintf("%d backends", len(backends))}
	return c.blind(ctx, svc, change, func(ctx context.Context, balancer k8scloud.LoadBalancer, svc *v1.Service) error {
		return balancer.UpdateLoadBalancer(ctx, c.cfg.ClusterName, svc, c.apiNodes(backends))
	})
}

// PlanDelete does not ask GetLoadBalancer first, which can deny a half-made one.
func (c importedBalancers) PlanDelete(ctx context.Context, svc *v1.Service) (*cloudprovider.Plan, error) {
	change := cloudprovider.Change{Verb: cloudprovider.Delete, Detail: "if it exists", Disruptive: true}
	return c.blind(ctx, svc, change, func(ctx context.Context, balancer k8scloud.LoadBalancer, svc *v1.Service) error {
		if err := balancer.EnsureLoadBalancerDeleted(ctx, c.cfg.ClusterName, svc); !errors.Is(err, k8scloud.ImplementedElsewhere) {
			return err
		}
		return nil
	})
}
