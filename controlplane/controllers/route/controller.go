// Package route keeps one cloud route for each pod CIDR of each Node.
package route

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/semaphore"
	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	passTimeout   = 10 * time.Minute
	callsInFlight = 200
	// gather lets the Nodes that change together share one listing.
	gather = 20 * time.Millisecond
)

// Options tune the controller.
type Options struct {
	// ClusterCIDRs bound the routes that may be deleted.
	ClusterCIDRs []netip.Prefix
	// Period is the time between two passes when no Node changes.
	Period time.Duration
}

// Controller is the route controller.
type Controller struct {
	*loop.Periodic

	env       controllers.Env
	opts      Options
	nodes     corelisters.NodeLister
	routes    cloudprovider.Routes
	instances *controllers.Instances
	calls     *semaphore.Weighted

	passes       *prometheus.CounterVec
	nodesChanged atomic.Bool
}

// New returns the controller.
func New(env controllers.Env, instances *controllers.Instances, routes cloudprovider.Routes, opts Options) (*Controller, error) {
	informer := env.Informers.Core().V1().Nodes()
	c := &Controller{
		env: env, opts: opts, nodes: informer.Lister(), routes: routes, instances: instances, calls: semaphore.NewWeighted(callsInFlight),
		passes: promauto.With(env.Metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "route_controller_route_sync_total", Help: "Passes over the routes.",
		}, []string{"outcome", "trigger"}),
	}
	c.Periodic = loop.NewPeriodic(loop.Options{Name: "Routes", Clock: env.Clock, MinBackoff: 500 * time.Millisecond}, opts.Period, c.pass)
	c.Trigger()
	changed := func() {
		c.nodesChanged.Store(true)
		c.TriggerAfter(gather)
	}
	_, err := informer.TypedInformer().AddTypedEventHandler(coreinformers.NodeDetailedHandlerFuncs{
		AddFunc: func(node *v1.Node, initial bool) {
			if !initial && len(node.Spec.PodCIDRs) > 0 {
				changed()
			}
		},
		UpdateFunc: func(old, node *v1.Node) {
			if old.UID != node.UID || old.Spec.ProviderID != node.Spec.ProviderID || !slices.Equal(old.Spec.PodCIDRs, node.Spec.PodCIDRs) ||
				old.Status.NodeInfo.BootID != node.Status.NodeInfo.BootID {
				changed()
			}
		},
		DeleteFunc: func(coreinformers.DeletedNode) { changed() },
	})
	return c, err
}

func (c *Controller) pass(ctx context.Context) error {
	trigger := "periodic"
	if c.nodesChanged.Swap(false) {
		trigger = "node_change"
	}
	outcome, err := c.sync(ctx)
	if err != nil && ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Routes are not in order")
		c.env.Warn(controllers.ClusterReference(), "SyncRoutesFailed", err)
		outcome = "error"
	}
	c.passes.WithLabelValues(outcome, trigger).Inc()
	return err
}

func (c *Controller) sync(ctx context.Context) (outcome string, err error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	plan, err := c.plan(ctx, nil)
	if err != nil || len(plan.Changes()) == 0 {
		return "noop", err
	}
	if err := plan.Apply(ctx); !onlyForeign(err) {
		return "changed", err
	}
	return "changed", nil
}

// onlyForeign reports whether nothing failed but the routes of others' Nodes.
func onlyForeign(err error) bool {
	failed, ok := errors.AsType[*cloudprovider.ApplyError](err)
	return ok && !slices.ContainsFunc(failed.Errors, func(err error) bool { return !controllers.Foreign(err) })
}

// Preview implements [controllers.Controller].
func (c *Controller) Preview(ctx context.Context) []controllers.Preview {
	// A pass learns that a Node is another provider's only by trying to route it.
	nodes, foreign := controllers.AllNodes(c.nodes), map[string]bool{}
	for i, result := range c.instances.Lookup(ctx, nodes) {
		foreign[nodes[i].Name] = errors.Is(result.Err, cloudprovider.ErrNotOurs)
	}
	plan, err := c.plan(ctx, foreign)
	return []controllers.Preview{{Object: "Routes", Plan: plan, Err: err}}
}

// hop is a route as the cluster sees it.
type hop struct {
	destination netip.Prefix
	nodeName    string
}

// plan makes no routes to the Nodes that are named as foreign.
func (c *Controller) plan(ctx context.Context, foreign map[string]bool) (*cloudprovider.Plan, error) {
	nodes := controllers.AllNodes(c.nodes)
	listed, err := c.routes.List(ctx, controllers.Describe(nodes))
	if err != nil {
		return nil, fmt.Errorf("list routes: %w", err)
	}
	wanted, undecided := map[hop]bool{}, map[netip.Prefix]bool{}
	for _, node := range nodes {
		for _, cidr := range controllers.PodCIDRs(node) {
			wanted[hop{cidr, node.Name}] = true
			undecided[cidr] = controllers.Unmatched(node)
		}
	}

	plan := &cloudprovider.Plan{}
	present, deletions := map[hop]bool{}, map[netip.Prefix][]*cloudprovider.Change{}
	for _, route := range listed {
		if key := (hop{route.Destination, route.NodeName}); wanted[key] {
			present[key] = true
		} else if c.inCluster(route.Destination) && !undecided[route.Destination] {
			deletions[route.Destination] = append(deletions[route.Destination], plan.Add(c.deletion(route)))
		}
	}
	for _, node := range nodes {
		cidrs := controllers.PodCIDRs(node)
		if len(cidrs) == 0 || controllers.Unmatched(node) || foreign[node.Name] {
			continue
		}
		var creations []*cloudprovider.Change
		for _, cidr := range cidrs {
			if !present[hop{cidr, node.Name}] {
				creations = append(creations, plan.Add(c.creation(cidr, node), deletions[cidr]...))
			}
		}
		controllers.PlanNetworkAvailable(plan, c.env.Client, node, creations...)
	}
	return plan, nil
}

// inCluster is true only of a destination that lies wholly in a cluster CIDR.
func (c *Controller) inCluster(destination netip.Prefix) bool {
	return slices.ContainsFunc(c.opts.ClusterCIDRs, func(cluster netip.Prefix) bool {
		return cluster.Bits() <= destination.Bits() && cluster.Contains(destination.Addr())
	})
}

func (c *Controller) deletion(route cloudprovider.Route) cloudprovider.Change {
	return cloudprovider.Change{
		Verb: cloudprovider.Delete, Resource: "route " + route.Destination.String(), Detail: "it leads to no Node with that pod CIDR",
		Do: func(ctx context.Context) error {
			return c.limited(ctx, func() error { return c.routes.Delete(ctx, route) })
		},
	}
}

func (c *Controller) creation(cidr netip.Prefix, node *v1.Node) cloudprovider.Change {
	return cloudprovider.Change{
		Verb: cloudprovider.Create, Resource: "route " + cidr.String(), Detail: "to Node " + node.Name,
		Do: func(ctx context.Context) error {
			err := c.limited(ctx, func() error { return c.routes.Create(ctx, cidr, cloudprovider.NodeOf(node)) })
			if err == nil || controllers.Foreign(err) || ctx.Err() != nil {
				return err
			}
			c.env.Warn(node, "FailedToCreateRoute", fmt.Errorf("create the route for %s: %w", cidr, err))
			return errors.Join(err, controllers.MarkNetworkUnavailable(ctx, c.env.Client, node))
		},
	}
}

func (c *Controller) limited(ctx context.Context, call func() error) error {
	if err := c.calls.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.calls.Release(1)
	return call()
}
