package component

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/cache"
)

// Object is a pointer to an API object.
type Object interface {
	comparable
	metav1.Object
	runtime.Object
}

// Cache is a typed view of an informer. Its objects are shared, and must be
// copied before they are changed.
type Cache[T Object] struct {
	informer cache.TypedSharedIndexInformer[T]
	store    cache.TypedIndexer[T]

	mu sync.Mutex
	// changed is closed at the next change, and nil while nobody waits for one.
	changed chan struct{}
}

// NewCache returns a view of the informer.
func NewCache[T Object](informer cache.TypedSharedIndexInformer[T]) *Cache[T] {
	return &Cache[T]{informer: informer, store: informer.GetTypedIndexer()}
}

// Get gives the object of that name. The namespace is empty if it has none.
func (c *Cache[T]) Get(namespace, name string) (T, bool) {
	item, _, _ := c.store.GetByKey(cache.NewObjectName(namespace, name).String())
	obj, found := item.(T)
	return obj, found
}

// All gives every object.
func (c *Cache[T]) All() []T {
	items := c.store.List()
	all := make([]T, len(items))
	for i, item := range items {
		all[i] = item.(T)
	}
	return all
}

// In gives the objects of a namespace.
func (c *Cache[T]) In(namespace string) []T { return c.lookUp(cache.NamespaceIndex, namespace) }

// Index gives a function that finds the objects which have a key. Views of one
// informer share an index of the same name.
func (c *Cache[T]) Index(name string, keys func(T) []string) func(key string) []T {
	if _, exists := c.store.GetIndexers()[name]; !exists {
		utilruntime.Must(c.informer.AddTypedIndexers(cache.TypedIndexers[T]{
			name: func(obj T) ([]string, error) { return keys(obj), nil },
		}))
	}
	return func(key string) []T { return c.lookUp(name, key) }
}

func (c *Cache[T]) lookUp(index, key string) []T {
	found, err := c.store.ByTypedIndex(index, key)
	utilruntime.Must(err) // Only an unknown index fails.
	return found
}

// OnChange calls handle after each change. Old is nil for a new object and now
// is nil for a deleted one; otherwise both have the same UID. The result is
// done once handle has seen the informer's first list.
func (c *Cache[T]) OnChange(handle func(old, now T)) cache.DoneChecker {
	var none T
	deliver := func(old, now T) {
		c.wake()
		handle(old, now)
	}
	registration, err := c.informer.AddTypedEventHandler(cache.TypedResourceEventHandlerFuncs[T]{
		AddFunc: func(obj T) { deliver(none, obj) },
		UpdateFunc: func(old, now T) {
			if old.GetUID() != now.GetUID() {
				deliver(old, none)
				old = none
			}
			deliver(old, now)
		},
		DeleteFunc: func(deleted cache.DeletedObject[T]) {
			if deleted.OptionalObj != none {
				deliver(deleted.OptionalObj, none)
			}
		},
	})
	utilruntime.Must(err) // Only a stopped informer fails.
	return registration.HasSyncedChecker()
}

// OnEach calls handle with each side of a change that exists, so that whatever
// an object belonged to before and belongs to now can be synced.
func (c *Cache[T]) OnEach(handle func(T)) {
	var none T
	c.OnChange(func(old, now T) {
		for _, obj := range [...]T{old, now} {
			if obj != none {
				handle(obj)
			}
		}
	})
}

// Feed calls add with the name of each object that changes.
func (c *Cache[T]) Feed(add func(cache.ObjectName)) {
	var none T
	c.OnChange(func(old, now T) {
		if now == none {
			now = old
		}
		add(cache.MetaObjectToName(now))
	})
}

// Await takes the results of a write and, if it succeeded, waits until the
// cache has caught up with it. A sync that awaits its writes never repeats one
// because its successor read stale objects. The view must have a handler.
func (c *Cache[T]) Await(ctx context.Context, written T, err error) error {
	if err != nil {
		return err
	}
	return c.until(ctx, func() bool {
		order, err := c.compare(written.GetResourceVersion())
		return err != nil || order >= 0
	})
}

// Reached reports whether the cache is known to show every write up to a version.
func (c *Cache[T]) Reached(version string) bool {
	order, err := c.compare(version)
	return err == nil && order >= 0
}

func (c *Cache[T]) compare(version string) (int, error) {
	return resourceversion.CompareResourceVersion(c.store.LastStoreSyncResourceVersion(), version)
}

// AwaitDeletion waits until the cache shows the object as gone or terminating.
func (c *Cache[T]) AwaitDeletion(ctx context.Context, deleted T) error {
	return c.until(ctx, func() bool {
		obj, found := c.Get(deleted.GetNamespace(), deleted.GetName())
		return !found || obj.GetUID() != deleted.GetUID() || obj.GetDeletionTimestamp() != nil
	})
}

func (c *Cache[T]) until(ctx context.Context, done func() bool) error {
	for {
		changed := c.nextChange()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(time.Second): // A new list can move the cache on without any event.
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *Cache[T]) nextChange() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed == nil {
		c.changed = make(chan struct{})
	}
	return c.changed
}

func (c *Cache[T]) wake() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.changed != nil {
		close(c.changed)
		c.changed = nil
	}
}
