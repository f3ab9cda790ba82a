package gc

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/kinds"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// discoveryAttempts allows for a new custom resource that discovery shows late.
const discoveryAttempts = 10

var errNotServed = errors.New("the server does not serve the resource")

type object = *metav1.PartialObjectMetadata

// watch follows the metadata of one resource.
type watch struct {
	kinds.Resource
	objects *component.Cache[object]
	ownedBy func(uid string) []object
	// Each resource has its own queue, so that a broken one holds up no other.
	queue  *loop.Queue[cache.ObjectName]
	filled cache.DoneChecker
	broken atomic.Bool
}

// definesKinds reports whether the resource's objects add others to the API.
func definesKinds(resource schema.GroupResource) bool {
	return resource.Group == "apiextensions.k8s.io" || resource.Group == "apiregistration.k8s.io"
}

// follow starts the watch of a resource. The zero resource stands for them all.
func (c *collector) follow(ctx context.Context, name schema.GroupResource) error {
	if name.Empty() {
		return c.followAll(ctx)
	}
	resource, found, err := c.resolve(ctx, func(catalog *kinds.Catalog) (kinds.Resource, bool) {
		resource, found := catalog.Resources[name]
		return resource, found
	})
	switch {
	case found:
		c.watch(ctx, resource)
	case err == nil && c.resources.Failures(name) < discoveryAttempts:
		return errNotServed
	case err == nil:
		c.hints.forget(name)
	}
	return err
}

func (c *collector) followAll(ctx context.Context) error {
	catalog, err := c.client.Discover(ctx)
	if err != nil {
		return err
	}
	c.catalog.Store(catalog)
	for name := range catalog.Resources {
		if name.Resource != "events" {
			c.hints.add(name, "")
		}
	}
	return catalog.Gaps
}

// resolve looks in the last catalog, and then in a new one.
func (c *collector) resolve(ctx context.Context, find func(*kinds.Catalog) (kinds.Resource, bool)) (kinds.Resource, bool, error) {
	if catalog := c.catalog.Load(); catalog != nil {
		if resource, found := find(catalog); found {
			return resource, true, nil
		}
	}
	catalog, err := c.client.Discover(ctx)
	if err != nil {
		return kinds.Resource{}, false, err
	}
	c.catalog.Store(catalog)
	resource, found := find(catalog)
	return resource, found, nil
}

// watch gives the watch of a resource, and starts it if need be.
func (c *collector) watch(ctx context.Context, resource kinds.Resource) *watch {
	name := resource.GroupResource()
	c.mu.Lock()
	defer c.mu.Unlock()
	if running := c.watches[name]; running != nil {
		return running
	}
	informer := metadatainformer.NewFilteredMetadataInformer(c.client, resource.GroupVersionResource, metav1.NamespaceAll, 0, cache.Indexers{}, nil).Informer()
	w := &watch{Resource: resource, objects: component.NewCache(cache.NewTypedSharedIndexInformer[object](informer))}
	// A sync may start other watches, which must outlive this one.
	w.queue = loop.New(loop.Options{Name: "gc", Clock: c.clock, Workers: workers}, func(_ context.Context, name cache.ObjectName) error {
		return c.sync(ctx, w, name)
	})
	lifetime, stop := context.WithCancel(ctx)
	// Neither call fails before the informer has started.
	_ = informer.SetTransform(essentials)
	_ = informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, _ *cache.Reflector, err error) {
		w.broken.Store(true)
		klog.FromContext(ctx).V(1).Info("The garbage collector cannot watch a resource", "resource", name, "err", err)
		if apierrors.IsNotFound(err) {
			stop()
			c.retire(name)
			// No event will tell of the objects that go before the next watch begins.
			for _, obj := range w.objects.All() {
				c.addDependents(obj.UID)
				c.addWaitingOwners(obj)
			}
		}
	})
	w.ownedBy = w.objects.Index("owner", func(obj object) []string {
		uids := make([]string, len(obj.OwnerReferences))
		for i, ref := range obj.OwnerReferences {
			uids[i] = string(ref.UID)
		}
		return uids
	})
	w.filled = w.objects.OnChange(func(old, now object) { c.changed(w, old, now) })
	c.watches[name] = w
	c.watching.Go(func() { w.queue.Run(lifetime) })
	c.watching.Go(func() {
		defer stop()
		informer.RunWithContext(lifetime)
	})
	return w
}

// retire drops the watch of a resource that has gone or changed its version.
func (c *collector) retire(name schema.GroupResource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.watches, name)
	c.catalog.Store(nil)
	c.resources.AddAfter(name, rediscoverAfter)
}

func (c *collector) allWatches() []*watch {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.watches))
}

// essentials drops the metadata that the collector does not read.
func essentials(item any) (any, error) {
	if obj, ok := item.(object); ok {
		obj.Labels, obj.Annotations, obj.ManagedFields = nil, nil, nil
	}
	return item, nil
}
