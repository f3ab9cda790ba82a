package gc

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// Hints remembers the resources that have held an object with an owner, or one
// whose deletion waits for the collector.
type Hints struct {
	mu sync.Mutex
	// newest has, for each of those resources, the version of the last such write.
	newest map[schema.GroupResource]string
	notify func(schema.GroupResource)
}

// Saw takes note of an object that has been stored. It does not block.
func (h *Hints) Saw(resource schema.GroupResource, obj metav1.Object) {
	if len(obj.GetOwnerReferences()) > 0 || awaits(obj, metav1.FinalizerOrphanDependents) || awaits(obj, metav1.FinalizerDeleteDependents) {
		h.add(resource, obj.GetResourceVersion())
	}
}

func awaits(obj metav1.Object, finalizer string) bool {
	return obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), finalizer)
}

func (h *Hints) add(resource schema.GroupResource, version string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.newest == nil {
		h.newest = map[schema.GroupResource]string{}
	}
	last, known := h.newest[resource]
	// Writers do not report in the order of their writes.
	if order, err := resourceversion.CompareResourceVersion(version, last); err != nil || order > 0 {
		h.newest[resource] = version
	}
	if !known && h.notify != nil {
		h.notify(resource)
	}
}

// last gives the version of the resource's last hint, and false if it has had none.
func (h *Hints) last(resource schema.GroupResource) (string, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	version, hinted := h.newest[resource]
	return version, hinted
}

// forget lets the next hint for a resource count as the first.
func (h *Hints) forget(resource schema.GroupResource) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.newest, resource)
}

func (h *Hints) all() []schema.GroupResource {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.newest))
}

// subscribe calls notify with each resource, past and future.
func (h *Hints) subscribe(notify func(schema.GroupResource)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notify = notify
	for resource := range h.newest {
		notify(resource)
	}
}
