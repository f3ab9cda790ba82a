package scheduler

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/internal/component"
)

// group describes a set of Pods.
type group struct {
	selector labels.Selector
	// A Pod's namespace is listed, or matches the selector if there is one.
	namespaces        []string
	namespaceSelector labels.Selector
	// withTerminating also admits the Pods that are being deleted.
	withTerminating bool
}

// key is the same for equal groups.
func (g group) key() string {
	return fmt.Sprint(describe(g.selector), g.namespaces, describe(g.namespaceSelector), g.withTerminating)
}

// describe tells "nothing" from "everything", which print alike.
func describe(selector labels.Selector) string {
	if selector == nil || labels.MatchesNothing(selector) {
		return "nothing"
	}
	return "{" + selector.String() + "}"
}

// label is one label of a Pod. The zero value is one that every Pod has.
type label struct{ key, value string }

func labelsOf(pod *resident) []label {
	all := make([]label, 1, len(pod.Labels)+1)
	for key, value := range pod.Labels {
		all = append(all, label{key, value})
	}
	return all
}

// census counts the Pods of a group.
type census struct {
	group
	key    string
	total  int
	onNode map[*node]int
	// inDomain has, for each Node label asked for, the count under each value.
	inDomain map[string]map[string]int
	// territories has, for each Node label, the last one that a topology spread asked for.
	territories map[string]*territory
}

// by gives the counts under each value of a Node label.
func (c *census) by(topologyKey string) map[string]int {
	if c.inDomain[topologyKey] == nil {
		c.inDomain[topologyKey] = countBy(c.onNode, topologyKey)
	}
	return c.inDomain[topologyKey]
}

func countBy(onNode map[*node]int, topologyKey string) map[string]int {
	counts := map[string]int{}
	for n, pods := range onNode {
		if value, found := n.labels()[topologyKey]; found {
			counts[value] += pods
		}
	}
	return counts
}

func (c *census) count(n *node, sign int) {
	c.total += sign
	tally(c.onNode, n, sign)
	for topologyKey, counts := range c.inDomain {
		if value, found := n.labels()[topologyKey]; found {
			tally(counts, value, sign)
		}
	}
	for _, t := range c.territories {
		if domain, inside := t.domainOf(n); inside {
			tally(t.pods, domain, sign)
		}
	}
}

// tally changes a count, and keeps no zeroes.
func tally[K comparable](counts map[K]int, key K, change int) {
	if counts[key] += change; counts[key] == 0 {
		delete(counts, key)
	}
}

// censuses takes the census of a group when it is first needed, and then keeps
// it up to date for as long as the group has members.
type censuses struct {
	namespaces *component.Cache[*v1.Namespace]
	pods       map[label]sets.Set[*resident]
	byKey      map[string]*census
	// byLabel files each census under one label that all its members have.
	byLabel map[label]sets.Set[*census]
}

func newCensuses(namespaces *component.Cache[*v1.Namespace]) *censuses {
	c := &censuses{namespaces: namespaces, pods: map[label]sets.Set[*resident]{}}
	c.reset()
	return c
}

// reset forgets the counts, which a change of Node or Namespace labels spoils.
func (c *censuses) reset() {
	c.byKey, c.byLabel = map[string]*census{}, map[label]sets.Set[*census]{}
}

func (c *censuses) of(g group) *census {
	key := g.key()
	if known := c.byKey[key]; known != nil {
		return known
	}
	taken := &census{group: g, key: key, onNode: map[*node]int{}, inDomain: map[string]map[string]int{}, territories: map[string]*territory{}}
	rarest := c.rarestLabel(g.selector)
	for pod := range c.pods[rarest] {
		if c.admits(g, pod.Pod) {
			taken.count(pod.node, 1)
		}
	}
	if taken.total > 0 {
		c.byKey[key] = taken
		file(c.byLabel, rarest, taken, 1)
	}
	return taken
}

// rarestLabel gives, of the labels that a selector demands, the least used.
func (c *censuses) rarestLabel(selector labels.Selector) label {
	var rarest label
	requirements, _ := selector.Requirements()
	for _, requirement := range requirements {
		value, exact := selector.RequiresExactMatch(requirement.Key())
		if l := (label{requirement.Key(), value}); exact && len(c.pods[l]) <= len(c.pods[rarest]) {
			rarest = l
		}
	}
	return rarest
}

func (c *censuses) count(pod *resident, sign int) {
	for _, l := range labelsOf(pod) {
		file(c.pods, l, pod, sign)
		for kept := range c.byLabel[l] {
			if !c.admits(kept.group, pod.Pod) {
				continue
			}
			if kept.count(pod.node, sign); kept.total == 0 {
				delete(c.byKey, kept.key)
				file(c.byLabel, l, kept, -1)
			}
		}
	}
}

func (c *censuses) admits(g group, pod *v1.Pod) bool {
	return (pod.DeletionTimestamp == nil || g.withTerminating) && c.covers(g, pod.Namespace) && g.selector.Matches(labels.Set(pod.Labels))
}

func (c *censuses) covers(g group, namespace string) bool {
	if listed := slices.Contains(g.namespaces, namespace); listed || g.namespaceSelector == nil {
		return listed
	}
	var namespaceLabels labels.Set
	if ns, found := c.namespaces.Get("", namespace); found {
		namespaceLabels = ns.Labels
	}
	return g.namespaceSelector.Matches(namespaceLabels)
}

// file adds an item to an index, or takes it out if sign is negative.
func file[K, T comparable](index map[K]sets.Set[T], key K, item T, sign int) {
	if sign > 0 {
		if index[key] == nil {
			index[key] = sets.New[T]()
		}
		index[key].Insert(item)
	} else if delete(index[key], item); len(index[key]) == 0 {
		delete(index, key)
	}
}
