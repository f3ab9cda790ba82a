// Package ipam gives each Node its pod CIDRs, either out of the cluster's
// ranges or as the cloud has assigned them to its instance.
package ipam

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	batchSize = 1000
	writers   = 32
)

// Allocator is a source of pod CIDRs: see [NewRanges] and [FromCloud].
type Allocator interface {
	// wants reports whether a Node is still to be served.
	wants(node *v1.Node) bool
	// allocate gives one result per Node, in order, and the same on a retry.
	allocate(ctx context.Context, nodes []*v1.Node) []allocation
	// observe and release are told of every Node that exists or is deleted.
	observe(node *v1.Node)
	release(node *v1.Node)
}

type allocation struct {
	cidrs []netip.Prefix
	// routed is true if the cloud already sends the CIDRs to the Node.
	routed bool
	err    error
}

// Controller is the pod CIDR controller.
type Controller struct {
	*loop.Queue[string]

	env       controllers.Env
	nodes     corelisters.NodeLister
	allocator Allocator
}

// New returns the controller.
func New(env controllers.Env, allocator Allocator) (*Controller, error) {
	informer := env.Informers.Core().V1().Nodes()
	c := &Controller{env: env, nodes: informer.Lister(), allocator: allocator}
	c.Queue = loop.NewBatched(loop.Options{Name: "pod_cidrs", Clock: env.Clock, MinBackoff: 200 * time.Millisecond, MaxBackoff: time.Minute}, batchSize, c.sync)
	_, err := informer.TypedInformer().AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		AddFunc: func(node *v1.Node) {
			allocator.observe(node)
			if allocator.wants(node) {
				c.Add(node.Name)
			}
		},
		UpdateFunc: func(old, node *v1.Node) {
			if old.UID != node.UID {
				allocator.release(old)
			}
			allocator.observe(node)
			if allocator.wants(node) && (old.UID != node.UID || !allocator.wants(old)) {
				c.Add(node.Name)
			}
		},
		DeleteFunc: func(deleted coreinformers.DeletedNode) {
			if node := deleted.OptionalObj; node != nil {
				allocator.release(node)
			}
		},
	})
	return c, err
}

func (c *Controller) sync(ctx context.Context, names []string) []error {
	return controllers.SyncNodes(c.nodes, names, c.allocator.wants, func(nodes []*v1.Node) []error {
		allocations := c.allocator.allocate(ctx, nodes)
		return loop.Each(len(nodes), writers, func(i int) error { return c.assign(ctx, nodes[i], allocations[i]) })
	})
}

func (c *Controller) assign(ctx context.Context, node *v1.Node, given allocation) error {
	reason, err := "CIDRNotAvailable", given.err
	if err == nil {
		reason, err = "CIDRAssignmentFailed", c.plan(node, given).Apply(ctx)
	}
	if err == nil || controllers.Foreign(err) || apierrors.IsNotFound(err) {
		return nil
	}
	if ctx.Err() == nil {
		c.env.Warn(node, reason, err)
	}
	return err
}

func (c *Controller) plan(node *v1.Node, given allocation) *cloudprovider.Plan {
	plan := &cloudprovider.Plan{}
	if given.err != nil {
		return plan
	}
	var assigned *cloudprovider.Change
	if len(node.Spec.PodCIDRs) == 0 {
		var texts []string
		for _, cidr := range given.cidrs {
			texts = append(texts, cidr.String())
		}
		assigned = plan.Add(cloudprovider.Change{
			Verb: cloudprovider.Update, Resource: "Node " + node.Name, Detail: fmt.Sprintf("pod CIDRs %s", texts),
			Do: func(ctx context.Context) error {
				// The API server lets nobody change pod CIDRs that are set.
				return controllers.NewNodeWriter(c.env.Client, node).AnyVersion().Edit(ctx, controllers.NodeEdit{PodCIDR: texts[0], PodCIDRs: texts})
			},
		})
	}
	if given.routed {
		controllers.PlanNetworkAvailable(plan, c.env.Client, node, assigned)
	}
	return plan
}

// Preview implements [controllers.Controller].
func (c *Controller) Preview(ctx context.Context) []controllers.Preview {
	nodes := slices.DeleteFunc(controllers.AllNodes(c.nodes), func(node *v1.Node) bool { return !c.allocator.wants(node) })
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return strings.Compare(a.Name, b.Name) })
	var previews []controllers.Preview
	for i, given := range c.allocator.allocate(ctx, nodes) {
		if !controllers.Foreign(given.err) {
			previews = append(previews, controllers.Preview{Object: "Node " + nodes[i].Name, Plan: c.plan(nodes[i], given), Err: given.err})
		}
	}
	return previews
}
