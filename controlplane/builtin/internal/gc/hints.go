package gc

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Hints remembers the resources that have held an object with an owner, or one
// whose deletion waits for the collector.
type Hints struct {
	mu        sync.Mutex
	resources sets.Set[schema.GroupResource]
	notify    func(schema.GroupResource)
}

// Saw takes note of an object that has been stored. It does not block.
func (h *Hints) Saw(resource schema.GroupResource, obj metav1.Object) {
	if len(obj.GetOwnerReferences()) > 0 || awaits(obj, metav1.FinalizerOrphanDependents) || awaits(obj, metav1.FinalizerDeleteDependents) {
		h.add(resource)
	}
}

func awaits(obj metav1.Object, finalizer string) bool {
	return obj.GetDeletionTimestamp() != nil && slices.Contains(obj.GetFinalizers(), finalizer)
}

func (h *Hints) add(resource schema.GroupResource) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.resources.Has(resource) {
		return
	}
	h.resources = h.resources.Clone().Insert(resource)
	if h.notify != nil {
		h.notify(resource)
	}
}

// forget lets the next hint for a resource count as the first.
func (h *Hints) forget(resource schema.GroupResource) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.resources.Delete(resource)
}

func (h *Hints) all() []schema.GroupResource {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.resources.UnsortedList()
}

// subscribe calls notify with each resource, past and future.
func (h *Hints) subscribe(notify func(schema.GroupResource)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notify = notify
	for resource := range h.resources {
		notify(resource)
	}
}
