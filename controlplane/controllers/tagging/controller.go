// Package tagging puts a fixed set of tags on the instance of each Node, and
// takes them off when the Node is deleted. A label on the Node records which
// tags were set, so that a restart costs no cloud call.
package tagging

import (
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// Label holds a hash of the tags that a Node's instance was given.
const Label = "k8s.io/cloud-provider-aws"

const (
	byProviderID = "tagging/providerID"
	batchSize    = 200
	labelWriters = 20
	syncTimeout  = 2 * time.Minute
	// youth is how long after a Node's creation the cloud may not know its instance.
	youth = 5 * time.Minute
	// untagRetries bounds the work for a Node that is gone.
	untagRetries = 9
)

// Controller is the tagging controller. Its keys are provider IDs, so that a
// Node that registers again cannot lose its tags to its own deletion.
type Controller struct {
	*loop.Queue[string]

	env    controllers.Env
	tagger cloudprovider.InstanceTagger
	tags   map[string]string
	hash   string
	calls  *rate.Limiter
	nodes  corelisters.NodeLister
	index  cache.Indexer
}

// New returns the controller.
func New(env controllers.Env, tagger cloudprovider.InstanceTagger, opts Options) (*Controller, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	informer := env.Informers.Core().V1().Nodes()
	c := &Controller{
		env: env, tagger: tagger, tags: opts.Tags, hash: hashOf(opts.Tags), calls: rate.NewLimiter(rate.Inf, 0),
		nodes: informer.Lister(), index: informer.Informer().GetIndexer(),
	}
	if opts.CallsPerSecond > 0 {
		c.calls = rate.NewLimiter(rate.Limit(opts.CallsPerSecond), max(opts.Burst, 1))
	}
	size := 1
	if opts.Batching {
		size = batchSize
	}
	c.Queue = loop.NewBatched(loop.Options{Name: "tagging", Clock: env.Clock, Workers: opts.Workers, MinBackoff: time.Second}, size, c.sync)
	if _, indexed := c.index.GetIndexers()[byProviderID]; !indexed {
		providerID := func(object any) ([]string, error) { return []string{object.(*v1.Node).Spec.ProviderID}, nil }
		if err := informer.Informer().AddIndexers(cache.Indexers{byProviderID: providerID}); err != nil {
			return nil, fmt.Errorf("index Nodes: %w", err)
		}
	}
	_, err := informer.TypedInformer().AddTypedEventHandler(c.handlers())
	return c, err
}

func (c *Controller) handlers() coreinformers.NodeHandlerFuncs {
	return coreinformers.NodeHandlerFuncs{
		AddFunc: func(node *v1.Node) {
			if c.lacksTags(node) {
				c.Add(node.Spec.ProviderID)
			}
		},
		UpdateFunc: func(old, node *v1.Node) {
			if c.lacksTags(node) && (!c.lacksTags(old) || old.UID != node.UID) {
				c.Add(node.Spec.ProviderID)
			}
		},
		DeleteFunc: func(deleted coreinformers.DeletedNode) {
			if node := deleted.OptionalObj; node != nil && node.Spec.ProviderID != "" {
				c.Add(node.Spec.ProviderID)
			}
		},
	}
}

func hashOf(tags map[string]string) string {
	var pairs []string
	for key, value := range tags {
		pairs = append(pairs, key+"="+value)
	}
	slices.Sort(pairs)
	return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(pairs, ","))))
}

// lacksTags waits for a Node's initialization, whose writes it would disturb.
func (c *Controller) lacksTags(node *v1.Node) bool {
	return node.Spec.ProviderID != "" && node.Labels[Label] != c.hash && !controllers.HasTaint(node, cloudprovider.UninitializedTaint)
}

func (c *Controller) sync(ctx context.Context, providerIDs []string) []error {
	var untagged []*v1.Node
	var deleted []cloudprovider.Node
	for _, id := range providerIDs {
		objects, _ := c.index.ByIndex(byProviderID, id) // New has added the index.
		if len(objects) == 0 {
			deleted = append(deleted, cloudprovider.Node{ProviderID: id})
		}
		for _, object := range objects {
			if node := object.(*v1.Node); c.lacksTags(node) {
				untagged = append(untagged, node)
			}
		}
	}
	failed := c.tag(ctx, untagged)
	maps.Copy(failed, c.untag(ctx, deleted))
	errs := make([]error, len(providerIDs))
	for i, id := range providerIDs {
		errs[i] = failed[id]
	}
	return errs
}

// tag, like untag, gives the errors that are worth a retry, by provider ID.
func (c *Controller) tag(ctx context.Context, nodes []*v1.Node) map[string]error {
	errs := c.call(ctx, c.tagger.TagInstances, controllers.Describe(nodes))
	errs = loop.Each(len(nodes), labelWriters, func(i int) error {
		if errs[i] != nil {
			return errs[i]
		}
		return controllers.NewNodeWriter(c.env.Client, nodes[i]).AnyVersion().Edit(ctx, controllers.NodeEdit{Labels: map[string]string{Label: c.hash}})
	})
	failed := map[string]error{}
	for i, err := range errs {
		node, missing := nodes[i], errors.Is(err, cloudprovider.InstanceNotFound)
		switch {
		case err == nil, controllers.Foreign(err), apierrors.IsNotFound(err), ctx.Err() != nil:
		case missing && time.Since(node.CreationTimestamp.Time) < youth:
			failed[node.Spec.ProviderID] = err
		default:
			c.env.Warn(node, "TagInstanceFailed", err)
			if !missing && !errors.Is(err, cloudprovider.ErrInvalid) {
				failed[node.Spec.ProviderID] = err
			}
		}
	}
	return failed
}

func (c *Controller) untag(ctx context.Context, nodes []cloudprovider.Node) map[string]error {
	failed := map[string]error{}
	for i, err := range c.call(ctx, c.tagger.UntagInstances, nodes) {
		switch id := nodes[i].ProviderID; {
		case err == nil, controllers.Foreign(err), errors.Is(err, cloudprovider.InstanceNotFound), errors.Is(err, cloudprovider.ErrInvalid):
		case errors.Is(err, cloudprovider.ErrNotPermitted), c.Failures(id) >= untagRetries:
			c.env.Warn(controllers.ClusterReference(), "UntagInstanceFailed", fmt.Errorf("%s keeps its tags: %w", id, err))
		default:
			failed[id] = err
		}
	}
	return failed
}

func (c *Controller) call(ctx context.Context, method func(context.Context, []cloudprovider.Node, map[string]string) []error, nodes []cloudprovider.Node) []error {
	if len(nodes) == 0 {
		return nil
	}
	now := c.env.Clock.Now()
	if err := loop.Sleep(ctx, c.env.Clock, c.calls.ReserveN(now, 1).DelayFrom(now)); err != nil {
		return slices.Repeat([]error{err}, len(nodes))
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	return method(ctx, nodes, c.tags)
}

// Preview implements [controllers.Controller].
func (c *Controller) Preview(context.Context) []controllers.Preview {
	var previews []controllers.Preview
	for _, node := range controllers.AllNodes(c.nodes) {
		if c.lacksTags(node) {
			plan := &cloudprovider.Plan{}
			keys := strings.Join(slices.Sorted(maps.Keys(c.tags)), ", ")
			plan.Add(cloudprovider.Change{Verb: cloudprovider.Update, Resource: "instance " + node.Spec.ProviderID, Detail: "set the tags " + keys})
			plan.Add(cloudprovider.Change{Verb: cloudprovider.Update, Resource: "Node " + node.Name, Detail: "label " + Label})
			previews = append(previews, controllers.Preview{Object: "Node " + node.Name, Plan: plan})
		}
	}
	return previews
}
