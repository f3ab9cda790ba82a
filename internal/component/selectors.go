package component

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
)

// Selectors relates the objects of a kind that has a label selector, such as
// Services, to the objects that they select.
//
// A look-up goes by the label that the fewest selectors ask for, so one that all
// the parts of an application share costs nothing.
type Selectors struct {
	// Synced is done once the informer's first list has been filed.
	Synced cache.DoneChecker

	mu      sync.RWMutex
	entries map[cache.ObjectName]filing
	// filed has each selector under one key, and demand counts all that have a key.
	filed  map[string]map[cache.ObjectName]labels.Selector
	demand map[string]int
}

type filing struct {
	keys       []string
	filedUnder string
}

func newSelectors() *Selectors {
	return &Selectors{entries: map[cache.ObjectName]filing{}, filed: map[string]map[cache.ObjectName]labels.Selector{}, demand: map[string]int{}}
}

// FollowSelectors keeps the selectors of a view's objects. It calls changed for
// each object that changes, and only once a look-up would find it, so that a
// controller which syncs on both misses nothing.
func FollowSelectors[T Object](view *Cache[T], selectorOf func(T) labels.Selector, changed func(cache.ObjectName)) *Selectors {
	s := newSelectors()
	var none T
	s.Synced = view.OnChange(func(old, now T) {
		name, selector := cache.MetaObjectToName(cmp.Or(now, old)), labels.Nothing()
		if now != none {
			selector = selectorOf(now)
		}
		s.set(name, selector)
		changed(name)
	})
	return s
}

func (s *Selectors) set(name cache.ObjectName, selector labels.Selector) {
	keys := demandedKeys(name.Namespace, selector)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(name)
	if labels.MatchesNothing(selector) {
		return
	}
	rarest := s.rarest(keys)
	if s.filed[rarest] == nil {
		s.filed[rarest] = map[cache.ObjectName]labels.Selector{}
	}
	s.filed[rarest][name], s.entries[name] = selector, filing{keys, rarest}
	for _, key := range keys {
		s.demand[key]++
	}
}

func (s *Selectors) remove(name cache.ObjectName) {
	e := s.entries[name]
	delete(s.entries, name)
	if delete(s.filed[e.filedUnder], name); len(s.filed[e.filedUnder]) == 0 {
		delete(s.filed, e.filedUnder)
	}
	for _, key := range e.keys {
		if s.demand[key]--; s.demand[key] == 0 {
			delete(s.demand, key)
		}
	}
}

func (s *Selectors) rarest(keys []string) string {
	return slices.MinFunc(keys, func(a, b string) int { return s.demand[a] - s.demand[b] })
}

// Of ranges over the objects that select obj, with their selectors.
func (s *Selectors) Of(obj metav1.Object) iter.Seq2[cache.ObjectName, labels.Selector] {
	return func(yield func(cache.ObjectName, labels.Selector) bool) {
		s.mu.RLock()
		defer s.mu.RUnlock()
		if len(s.filed) == 0 {
			return
		}
		for _, key := range keysOf(obj) {
			for name, selector := range s.filed[key] {
				if selector.Matches(labels.Set(obj.GetLabels())) && !yield(name, selector) {
					return
				}
			}
		}
	}
}

// Each calls do with the name of each object that selects obj.
func (s *Selectors) Each(obj metav1.Object, do func(cache.ObjectName)) {
	for name := range s.Of(obj) {
		do(name)
	}
}

// Pods gives a function that finds the Pods of a namespace that a selector selects.
func (s *Selectors) Pods(view *Cache[*v1.Pod]) func(namespace string, selector labels.Selector) []*v1.Pod {
	byKey := view.Index("label", func(pod *v1.Pod) []string { return keysOf(pod) })
	return func(namespace string, selector labels.Selector) []*v1.Pod {
		s.mu.RLock()
		key := s.rarest(demandedKeys(namespace, selector))
		s.mu.RUnlock()
		return slices.DeleteFunc(byKey(key), func(pod *v1.Pod) bool { return !selector.Matches(labels.Set(pod.Labels)) })
	}
}

// keysOf gives a key for each label of an object, and one for its namespace.
func keysOf(obj metav1.Object) []string {
	keys := make([]string, 0, len(obj.GetLabels())+1)
	for label, value := range obj.GetLabels() {
		keys = append(keys, keyFor(obj.GetNamespace(), label, value))
	}
	return append(keys, obj.GetNamespace())
}

// demandedKeys gives at least one key, and only such as every selected object has.
func demandedKeys(namespace string, selector labels.Selector) []string {
	var keys []string
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		if value, exact := selector.RequiresExactMatch(requirement.Key()); exact {
			keys = append(keys, keyFor(namespace, requirement.Key(), value))
		}
	}
	if len(keys) == 0 {
		return []string{namespace}
	}
	return keys
}

func keyFor(namespace, label, value string) string { return namespace + " " + label + "=" + value }
