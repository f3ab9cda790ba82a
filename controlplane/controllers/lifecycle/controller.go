// Package lifecycle taints the Nodes of stopped instances, and deletes a Node
// once it is proven that its instance is gone.
package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	cloudapi "k8s.io/cloud-provider/api"
	nodeutil "k8s.io/component-helpers/node/util"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// gather lets the Nodes that change together share one pass.
const gather = 20 * time.Millisecond

// Options tune the controller.
type Options struct {
	// Period is the time between two passes, and so between two answers.
	Period time.Duration
	// Writers is the most Nodes that are written at once.
	Writers int
}

// Controller is the cloud node lifecycle controller.
type Controller struct {
	*loop.Periodic

	env       controllers.Env
	opts      Options
	nodes     corelisters.NodeLister
	instances *controllers.Instances
	metrics   metrics

	// suspects holds the Nodes that were not Ready in the last pass.
	suspects map[types.UID]suspect
	// asked is when the cloud was last asked, and stirred when it last had news.
	asked, stirred time.Time
	// wasReady holds the UIDs of the Nodes that were seen to lose Ready.
	wasReady sync.Map
}

// New returns the controller.
func New(env controllers.Env, instances *controllers.Instances, opts Options) (*Controller, error) {
	informer := env.Informers.Core().V1().Nodes()
	c := &Controller{env: env, opts: opts, nodes: informer.Lister(), instances: instances, metrics: newMetrics(env.Metrics)}
	c.Periodic = loop.NewPeriodic(loop.Options{Name: "node_lifecycle", Clock: env.Clock, MinBackoff: 5 * gather}, opts.Period, c.pass)
	c.Trigger()
	_, err := informer.TypedInformer().AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		UpdateFunc: func(old, node *v1.Node) {
			lostReady := ready(old) && !ready(node)
			if lostReady {
				c.wasReady.Store(old.UID, true)
			}
			if lostReady || (ready(node) && shutDown(node)) {
				c.TriggerAfter(gather)
			}
		},
		DeleteFunc: func(deleted coreinformers.DeletedNode) {
			if node := deleted.OptionalObj; node != nil {
				c.wasReady.Delete(node.UID)
			}
		},
	})
	return c, err
}

func ready(node *v1.Node) bool {
	_, condition := nodeutil.GetNodeCondition(&node.Status, v1.NodeReady)
	return condition != nil && condition.Status == v1.ConditionTrue
}

func shutDown(node *v1.Node) bool { return controllers.HasTaint(node, cloudapi.TaintNodeShutdown) }

func (c *Controller) pass(ctx context.Context) error {
	start := c.env.Clock.Now()
	findings := c.examine(ctx)
	errs := loop.Each(len(findings), c.opts.Writers, func(i int) error { return c.act(ctx, findings[i]) })
	c.metrics.passDuration.Observe(c.env.Clock.Since(start).Seconds())
	return errors.Join(errs...)
}

func (c *Controller) act(ctx context.Context, f finding) error {
	if f.verdict == instanceMissing || ctx.Err() != nil {
		return ctx.Err()
	}
	if f.err != nil && f.news {
		reason := "InstanceLookupFailed"
		if f.verdict == deletionHalted {
			reason = "DeletionHalted"
		}
		klog.FromContext(ctx).Error(f.err, "The Node is kept", "node", f.node.Name)
		c.env.Warn(f.node, reason, f.err)
	}
	err := c.plan(f).Apply(ctx)
	switch {
	case err == nil, apierrors.IsNotFound(err):
		return nil
	case apierrors.IsConflict(err):
		// The Node has changed, perhaps to Ready: the next pass judges it afresh.
	case f.verdict == instanceGone:
		c.env.Warn(f.node, "DeletingNodeFailed", err)
	default:
		c.env.Warn(f.node, "ShutdownTaintFailed", err)
	}
	return err
}

func (c *Controller) plan(f finding) *cloudprovider.Plan {
	plan, node := &cloudprovider.Plan{}, f.node
	setTaints := func(detail string, taints []v1.Taint) {
		plan.Add(cloudprovider.Change{
			Verb: cloudprovider.Update, Resource: "Node " + node.Name, Detail: detail,
			Do: func(ctx context.Context) error {
				return controllers.NewNodeWriter(c.env.Client, node).Edit(ctx, controllers.NodeEdit{Taints: taints})
			},
		})
	}
	switch f.verdict {
	case nodeReady:
		setTaints("remove the shutdown taint", controllers.WithoutTaint(node, cloudapi.TaintNodeShutdown))
	case instanceStopped:
		if !shutDown(node) {
			taint := v1.Taint{Key: cloudapi.TaintNodeShutdown, Effect: v1.TaintEffectNoSchedule}
			setTaints("add the shutdown taint", append(slices.Clone(node.Spec.Taints), taint))
		}
	case instanceGone, instanceMissing:
		plan.Add(cloudprovider.Change{
			Verb: cloudprovider.Delete, Resource: "Node " + node.Name, Detail: f.evidence, Disruptive: true,
			Do: func(ctx context.Context) error { return c.delete(ctx, node, f.evidence) },
		})
	case leaveAlone, deletionHalted:
	}
	return plan
}

func (c *Controller) delete(ctx context.Context, node *v1.Node, evidence string) error {
	klog.FromContext(ctx).Info("Deleting the Node", "node", node.Name, "evidence", evidence)
	c.env.Events.Event(node, v1.EventTypeNormal, "DeletingNode", fmt.Sprintf("Deleting Node %s: %s", node.Name, evidence))
	return c.env.Client.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &node.UID, ResourceVersion: &node.ResourceVersion},
	})
}

// Preview implements [controllers.Controller].
func (c *Controller) Preview(ctx context.Context) []controllers.Preview {
	var previews []controllers.Preview
	for _, f := range c.examine(ctx) {
		previews = append(previews, controllers.Preview{Object: "Node " + f.node.Name, Plan: c.plan(f), Err: f.err})
	}
	return previews
}
