package conformance_test

import (
	"context"
	"net/netip"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

type (
	nodes   = []cloudprovider.Node
	results = []cloudprovider.InstanceResult
	plan    = cloudprovider.Plan
	planner = func(context.Context, *v1.Service, nodes) (*plan, error)
)

// methods are a provider's, as values that a flaw can replace.
type methods struct {
	lookup             func(context.Context, nodes) results
	listZones          func(context.Context) ([]cloudprovider.Zone, error)
	plan, planBackends planner
	planDelete         func(context.Context, *v1.Service) (*plan, error)
	listBalancers      func(context.Context) ([]cloudprovider.LoadBalancer, error)
	planDeleteListed   func(context.Context, cloudprovider.LoadBalancer) (*plan, error)
	listRoutes         func(context.Context, nodes) ([]cloudprovider.Route, error)
	createRoute        func(context.Context, netip.Prefix, cloudprovider.Node) error
	deleteRoute        func(context.Context, cloudprovider.Route) error
}

// flaw breaks a provider, usually by wrapping the sound methods.
type flaw func(broken *methods, sound methods)

func (f flaw) breaks(factory cloudprovider.Factory) cloudprovider.Factory {
	return func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
		cloud, err := factory(ctx, cfg)
		if err != nil {
			return nil, err
		}
		zones, _ := cloud.Zones()
		balancers, _ := cloud.LoadBalancers()
		routes, _ := cloud.Routes()
		lister := balancers.(cloudprovider.LoadBalancerLister)
		m := methods{
			lookup: cloud.Instances().Lookup, listZones: zones.List,
			plan: balancers.Plan, planBackends: balancers.PlanBackends, planDelete: balancers.PlanDelete,
			listBalancers: lister.List, planDeleteListed: lister.PlanDeleteListed,
			listRoutes: routes.List, createRoute: routes.Create, deleteRoute: routes.Delete,
		}
		f(&m, m)
		return m, nil
	}
}

type (
	zones     methods
	balancers methods
	routes    methods
)

func (m methods) Instances() cloudprovider.Instances                 { return m }
func (m methods) Zones() (cloudprovider.Zones, bool)                 { return zones(m), true }
func (m methods) LoadBalancers() (cloudprovider.LoadBalancers, bool) { return balancers(m), true }
func (m methods) Routes() (cloudprovider.Routes, bool)               { return routes(m), true }
func (m methods) Lookup(ctx context.Context, all nodes) results      { return m.lookup(ctx, all) }

func (z zones) List(ctx context.Context) ([]cloudprovider.Zone, error) { return z.listZones(ctx) }

func (balancers) Traits() cloudprovider.LoadBalancerTraits { return cloudprovider.LoadBalancerTraits{} }

func (b balancers) Plan(ctx context.Context, svc *v1.Service, all nodes) (*plan, error) {
	return b.plan(ctx, svc, all)
}

func (b balancers) PlanBackends(ctx context.Context, svc *v1.Service, all nodes) (*plan, error) {
	return b.planBackends(ctx, svc, all)
}

func (b balancers) PlanDelete(ctx context.Context, svc *v1.Service) (*plan, error) {
	return b.planDelete(ctx, svc)
}

func (b balancers) List(ctx context.Context) ([]cloudprovider.LoadBalancer, error) {
	return b.listBalancers(ctx)
}

func (b balancers) PlanDeleteListed(ctx context.Context, lb cloudprovider.LoadBalancer) (*plan, error) {
	return b.planDeleteListed(ctx, lb)
}

func (r routes) List(ctx context.Context, all nodes) ([]cloudprovider.Route, error) {
	return r.listRoutes(ctx, all)
}

func (r routes) Create(ctx context.Context, destination netip.Prefix, node cloudprovider.Node) error {
	return r.createRoute(ctx, destination, node)
}

func (r routes) Delete(ctx context.Context, route cloudprovider.Route) error {
	return r.deleteRoute(ctx, route)
}
