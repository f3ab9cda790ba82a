package service

import (
	"maps"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"
)

// balancer is what the controller knows of one Service's load balancer. Only
// the sync of that Service's name touches it.
type balancer struct {
	// known is the Service as it last was while of type LoadBalancer.
	known *v1.Service
	// latest is its newest state, which may be our own write and ahead of the cache.
	latest *v1.Service

	// edited asks for an operation now; due for one later, unless it is zero.
	edited bool
	due    time.Time
	// unapplied is true from an edit until an ensure has fully carried it out.
	unapplied bool
	failures  int
	// invalid is true while the last failure is one that waits for an edit.
	invalid bool
	// rechecks counts those that the provider has asked for since the last news.
	rechecks int
	// backends are the ones last given to the provider, or nil if that failed.
	// planned are those of the last ensure, however it ended.
	backends, planned *backendSet

	// inherited is true while a write of an earlier leader may be unaccounted for.
	inherited bool
	// These are when the last write, and the last create, of unknown outcome must show.
	writesEnd, createsEnd time.Time
}

func (lb *balancer) see(svc *v1.Service) {
	if order, err := resourceversion.CompareResourceVersion(svc.ResourceVersion, lb.latest.ResourceVersion); err != nil || order >= 0 {
		lb.latest = svc
	}
	if lb.latest.Spec.Type == v1.ServiceTypeLoadBalancer {
		lb.known = lb.latest
	}
}

// give notes that the provider has the backends.
func (lb *balancer) give(backends *backendSet) {
	if lb.backends != backends {
		lb.backends, lb.rechecks = backends, 0
	}
}

// ledger holds every load balancer that may exist. It is how a Service is
// cleaned up even if its finalizer was stripped by hand.
type ledger struct {
	mu sync.Mutex
	// entries has more than one per name only after a Service was replaced.
	entries map[cache.ObjectName][]*entry
}

// entry passes news from the event handlers to a balancer.
type entry struct {
	lb     *balancer
	seen   *v1.Service
	edited bool
}

func newLedger() *ledger { return &ledger{entries: map[cache.ObjectName][]*entry{}} }

func (l *ledger) remember(svc *v1.Service, edited bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key := cache.MetaObjectToName(svc)
	for _, e := range l.entries[key] {
		if e.seen.UID == svc.UID {
			e.seen, e.edited = svc, e.edited || edited
			return
		}
		e.edited = true
	}
	lb := &balancer{known: svc, latest: svc, inherited: slices.Contains(svc.Finalizers, Finalizer)}
	l.entries[key] = append(l.entries[key], &entry{lb: lb, seen: svc, edited: true})
}

// touch asks for an operation on all that a name has, and reports if there is any.
func (l *ledger) touch(key cache.ObjectName) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries[key] {
		e.edited = true
	}
	return len(l.entries[key]) > 0
}

// take gives a name's balancers, oldest first, with the news handed over.
func (l *ledger) take(key cache.ObjectName) []*balancer {
	l.mu.Lock()
	defer l.mu.Unlock()
	var balancers []*balancer
	for _, e := range l.entries[key] {
		e.lb.see(e.seen)
		e.lb.edited, e.edited = e.lb.edited || e.edited, false
		balancers = append(balancers, e.lb)
	}
	return balancers
}

// forget drops a balancer that is gone, unless news has come meanwhile that gives it more work.
func (l *ledger) forget(key cache.ObjectName, lb *balancer, hasWork func(*v1.Service) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries[key] = slices.DeleteFunc(l.entries[key], func(e *entry) bool {
		return e.lb == lb && (!e.edited || !hasWork(e.seen) || lb.latest.DeletionTimestamp != nil)
	})
	if len(l.entries[key]) == 0 {
		delete(l.entries, key)
	}
}

func (l *ledger) keys() []cache.ObjectName {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.entries))
}
