// Package node matches each new Node with its instance, and keeps the
// addresses of the others current.
package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/retry"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	batchSize = 1000
	// With two, one batch is looked up while the other is written. More would
	// only make the batches smaller.
	concurrentBatches = 2
)

// Options tune the controller.
type Options struct {
	// Writers is the most Nodes of one batch that are written at once.
	Writers int
	// RefreshPeriod is the time between two readings of all addresses.
	RefreshPeriod time.Duration
}

// Controller is the cloud node controller.
type Controller struct {
	loop.Group

	env       controllers.Env
	opts      Options
	nodes     corelisters.NodeLister
	instances *controllers.Instances
	zones     *zoneCache

	untaintDelay, syncDelay prometheus.Histogram
}

// New returns the controller. Zones is nil for a provider that lists none.
func New(env controllers.Env, instances *controllers.Instances, zones cloudprovider.Zones, opts Options) (*Controller, error) {
	informer := env.Informers.Core().V1().Nodes()
	sinceCreation := func(name, help string) prometheus.Histogram {
		return promauto.With(env.Metrics).NewHistogram(prometheus.HistogramOpts{
			Subsystem: "node_controller", Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(1, 4, 6),
		})
	}
	c := &Controller{
		env: env, opts: opts, nodes: informer.Lister(), instances: instances,
		zones:        &zoneCache{source: zones, clock: env.Clock},
		untaintDelay: sinceCreation("cloud_provider_taint_removal_delay_seconds", "Time from a Node's creation to the removal of its uninitialized taint."),
		syncDelay:    sinceCreation("initial_node_sync_delay_seconds", "Time from a Node's creation to the end of its initialisation."),
	}
	queue := loop.NewBatched(loop.Options{
		Name: "Nodes", Clock: env.Clock, Workers: concurrentBatches, MinBackoff: 200 * time.Millisecond, MaxBackoff: time.Minute,
	}, batchSize, c.syncNames)
	refresh := loop.NewPeriodic(loop.Options{Name: "node_addresses", Clock: env.Clock, MinBackoff: 5 * time.Second}, opts.RefreshPeriod, c.refresh)
	c.Group = loop.Group{queue, refresh}

	// Nodes that are initialised from now on need no second reading at once.
	if slices.ContainsFunc(controllers.AllNodes(c.nodes), func(node *v1.Node) bool { return !initializing(node) }) {
		refresh.Trigger()
	} else {
		refresh.TriggerAfter(opts.RefreshPeriod)
	}
	_, err := informer.TypedInformer().AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		AddFunc: func(node *v1.Node) {
			if initializing(node) || len(staleTwins(node.Labels)) > 0 {
				queue.Add(node.Name)
			}
		},
		UpdateFunc: func(old, node *v1.Node) {
			if needsSync(old, node) {
				queue.Add(node.Name)
			}
		},
	})
	return c, err
}

func initializing(node *v1.Node) bool {
	return controllers.HasTaint(node, cloudprovider.UninitializedTaint)
}

// needsSync ignores the updates that cannot change the outcome, so that neither
// heartbeats nor our own writes cost a lookup.
func needsSync(old, node *v1.Node) bool {
	const providedIP = cloudapi.AnnotationAlphaProvidedIPAddr
	switch {
	case old.Annotations[providedIP] != node.Annotations[providedIP]:
		return true
	case initializing(node):
		return !initializing(old) || old.UID != node.UID || old.Spec.ProviderID != node.Spec.ProviderID
	default:
		return len(staleTwins(node.Labels)) > 0
	}
}

func (c *Controller) syncNames(ctx context.Context, names []string) []error {
	all := func(*v1.Node) bool { return true }
	return controllers.SyncNodes(c.nodes, names, all, func(nodes []*v1.Node) []error { return c.sync(ctx, nodes) })
}

// refresh leaves a failed Node to the next pass, unless all have failed.
func (c *Controller) refresh(ctx context.Context) error {
	errs := c.sync(ctx, slices.DeleteFunc(controllers.AllNodes(c.nodes), initializing))
	if len(errs) == 0 || slices.Contains(errs, nil) {
		return nil
	}
	return errs[0]
}

func (c *Controller) sync(ctx context.Context, nodes []*v1.Node) []error {
	found := c.observe(ctx, nodes)
	return loop.Each(len(nodes), c.opts.Writers, func(i int) error {
		node := nodes[i]
		err := c.write(ctx, node, found[i])
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return c.report(node, err)
	})
}

// write plans again after a conflict, which is common while a kubelet starts,
// and does not ask the cloud a second time.
func (c *Controller) write(ctx context.Context, node *v1.Node, found observed) error {
	current := node
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if current == nil {
			latest, err := c.env.Client.CoreV1().Nodes().Get(ctx, node.Name, metav1.GetOptions{})
			if err != nil || latest.UID != node.UID || initializing(latest) != initializing(node) {
				return err
			}
			current = latest
		}
		plan, err := c.plan(current, found)
		current = nil
		return errors.Join(plan.Apply(ctx), err)
	})
}

// report tells the user of a failure, and returns it if a retry can help.
func (c *Controller) report(node *v1.Node, err error) error {
	switch {
	case err == nil, apierrors.IsNotFound(err), errors.Is(err, cloudprovider.ErrHandledElsewhere):
		return nil
	case !initializing(node) && expectedOfOldNode(err):
		return nil
	case !initializing(node):
		c.env.Warn(node, "RefreshAddressesFailed", err)
		return err
	case errors.Is(err, cloudprovider.InstanceNotFound):
		err = cloudprovider.WithRemedy(err, "if this lasts, check the Node's name or provider ID, and the account and region of the controller manager")
	}
	c.env.Warn(node, "InitializationFailed", fmt.Errorf("the Node stays tainted: %w", err))
	if errors.Is(err, cloudprovider.ErrNotOurs) {
		return nil
	}
	return err
}

// expectedOfOldNode is true of the answers that are not this controller's to act on.
func expectedOfOldNode(err error) bool {
	return controllers.Foreign(err) || errors.Is(err, cloudprovider.InstanceNotFound)
}

func (c *Controller) recordInitialized(node *v1.Node, warnings []cloudprovider.Warning) {
	age := time.Since(node.CreationTimestamp.Time).Seconds()
	c.untaintDelay.Observe(age)
	c.syncDelay.Observe(age)
	c.env.Events.Event(node, v1.EventTypeNormal, "Synced", "The Node is matched with its instance")
	for _, warning := range warnings {
		c.env.Events.Event(node, v1.EventTypeWarning, warning.Reason, warning.Message)
	}
}

// Preview implements [controllers.Controller].
func (c *Controller) Preview(ctx context.Context) []controllers.Preview {
	nodes := controllers.AllNodes(c.nodes)
	previews := make([]controllers.Preview, len(nodes))
	for i, found := range c.observe(ctx, nodes) {
		plan, err := c.plan(nodes[i], found)
		if controllers.Foreign(err) || (!initializing(nodes[i]) && expectedOfOldNode(err)) {
			err = nil
		}
		previews[i] = controllers.Preview{Object: "Node " + nodes[i].Name, Plan: plan, Err: err}
	}
	return previews
}
