// Package gc deletes the objects whose owners are gone, and carries out
// foreground and orphan deletion, for every kind.
//
// Caches only say where to look. An object is deleted once the server has said
// that each owner is gone, and only if the object has not changed since.
package gc

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/kinds"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	rediscoverAfter = 100 * time.Millisecond
	workers         = 8
)

type collector struct {
	clock  clock.WithTicker
	client *kinds.Client
	hints  *Hints
	// unhinted is true if every resource must be watched.
	unhinted  bool
	resources *loop.Queue[schema.GroupResource]
	catalog   atomic.Pointer[kinds.Catalog]
	// absent holds the owners that the server has said are gone.
	absent *lru.Cache

	watching sync.WaitGroup
	mu       sync.Mutex
	watches  map[schema.GroupResource]*watch
}

// New returns the garbage collector. With hints it watches only the resources
// that they name, and the kinds of owner that it meets there.
func New(env component.Env, hints *Hints) (loop.Controller, error) {
	client, err := kinds.NewClient(env.Config)
	if err != nil {
		return nil, err
	}
	c := &collector{clock: env.Clock, client: client, hints: hints, absent: lru.New(1000), watches: map[schema.GroupResource]*watch{}}
	c.resources = component.NewQueue(env, "gc-resources", c.follow)
	if hints == nil {
		c.hints, c.unhinted = &Hints{}, true
		c.resources.Add(schema.GroupResource{})
	}
	c.hints.subscribe(c.resources.Add)
	return c, nil
}

func (c *collector) Run(ctx context.Context) {
	c.resources.Run(ctx)
	c.watching.Wait()
}

func (c *collector) Idle() bool {
	busy := func(w *watch) bool { return (!cache.IsDone(w.filled) && !w.broken.Load()) || !w.queue.Idle() }
	return c.resources.Idle() && !slices.ContainsFunc(c.allWatches(), busy)
}

func (c *collector) changed(w *watch, old, now object) {
	if c.unhinted && definesKinds(w.GroupResource()) {
		c.resources.AddAfter(schema.GroupResource{}, rediscoverAfter)
	}
	if now == nil {
		// This outlasts the kind, whose definition may be what is being deleted.
		c.absent.Add(old.UID, nil)
		c.addDependents(old.UID)
	} else if old == nil || now.DeletionTimestamp != nil || !reflect.DeepEqual(old.OwnerReferences, now.OwnerReferences) {
		w.queue.Add(cache.MetaObjectToName(now))
	}
	if now != nil && awaits(now, metav1.FinalizerDeleteDependents) {
		c.addDependents(now.UID)
	}
	if old != nil && (now == nil || !reflect.DeepEqual(old.OwnerReferences, now.OwnerReferences)) {
		c.addWaitingOwners(old)
	}
}

func (c *collector) addDependents(owner types.UID) {
	for _, d := range c.cachedDependents(owner) {
		d.watch.queue.Add(cache.MetaObjectToName(d.object))
	}
}

// addWaitingOwners syncs the owners whose deletion the object may have held up.
func (c *collector) addWaitingOwners(obj object) {
	for _, ref := range obj.OwnerReferences {
		for _, w := range c.allWatches() {
			if owner, found := w.objects.Get(w.scope(obj.Namespace), ref.Name); found && owner.UID == ref.UID && owner.DeletionTimestamp != nil {
				w.queue.Add(cache.MetaObjectToName(owner))
			}
		}
	}
}

// scope gives the namespace in which an object of that namespace finds this
// resource.
func (w *watch) scope(namespace string) string {
	if w.Namespaced {
		return namespace
	}
	return metav1.NamespaceNone
}

func (c *collector) sync(ctx context.Context, w *watch, name cache.ObjectName) error {
	obj, found := w.objects.Get(name.Namespace, name.Name)
	switch it := (item{w, obj}); {
	case !found:
		return nil
	case awaits(obj, metav1.FinalizerOrphanDependents):
		return c.orphanDependents(ctx, it)
	case awaits(obj, metav1.FinalizerDeleteDependents):
		return c.awaitDependents(ctx, it)
	case obj.DeletionTimestamp == nil && len(obj.OwnerReferences) > 0:
		return c.collect(ctx, it)
	}
	return nil
}
