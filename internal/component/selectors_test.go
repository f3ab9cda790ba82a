package component

import (
	"fmt"
	"math/rand/v2"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

func TestEachAgreesWithTryingEverySelector(t *testing.T) {
	choices := []labels.Selector{labels.Nothing(), labels.ValidatedSetSelector{"a": "1", "c": "0"}}
	for _, text := range []string{"", "a=0", "a=0,b=1", "b in (0,1),c=1", "!a", "c!=0,b in (1)"} {
		selector, err := labels.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		choices = append(choices, selector)
	}
	random, s, all := rand.New(rand.NewPCG(1, 2)), newSelectors(), map[cache.ObjectName]labels.Selector{}
	for range 2000 {
		name := cache.NewObjectName(fmt.Sprint(random.IntN(2)), fmt.Sprint(random.IntN(8)))
		all[name] = choices[random.IntN(len(choices))]
		s.set(name, all[name])

		obj := &metav1.ObjectMeta{Namespace: name.Namespace, Labels: map[string]string{}}
		for range 3 {
			obj.Labels[string(rune('a'+random.IntN(3)))] = fmt.Sprint(random.IntN(2))
		}
		got, want := sets.New[cache.ObjectName](), sets.New[cache.ObjectName]()
		s.Each(obj, func(name cache.ObjectName) { got.Insert(name) })
		for name, selector := range all {
			if name.Namespace == obj.Namespace && selector.Matches(labels.Set(obj.Labels)) {
				want.Insert(name)
			}
		}
		if !got.Equal(want) {
			t.Fatalf("%v is selected by %v, want %v", obj.Labels, got, want)
		}
	}
	for name := range all {
		s.set(name, labels.Nothing())
	}
	if left := len(s.entries) + len(s.filed) + len(s.demand); left > 0 {
		t.Errorf("%d records outlive their selectors", left)
	}
}

// counting counts how often a selector is tried.
type counting struct {
	labels.Selector
	tries *int
}

func (c counting) Matches(set labels.Labels) bool {
	*c.tries++
	return c.Selector.Matches(set)
}

func TestASharedLabelBringsInNoOtherSelectors(t *testing.T) {
	s, tries := newSelectors(), 0
	tier := func(i int) labels.Set { return labels.Set{"app": "shop", "tier": fmt.Sprint(i)} }
	for i := range 500 {
		s.set(cache.NewObjectName("default", fmt.Sprint(i)), counting{tier(i).AsSelector(), &tries})
	}
	s.Each(&metav1.ObjectMeta{Namespace: "default", Labels: tier(7)}, func(cache.ObjectName) {})
	if tries > 2 {
		t.Errorf("tried %d selectors, want the one that matches and at most the first", tries)
	}
}
