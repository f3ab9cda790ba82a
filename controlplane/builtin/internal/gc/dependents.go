package gc

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/kinds"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/loop"
)

func (c *collector) cachedDependents(owner types.UID) []item {
	var found []item
	for _, w := range c.allWatches() {
		found = append(found, w.items(w.ownedBy(string(owner)))...)
	}
	return found
}

func (w *watch) items(objects []object) []item {
	items := make([]item, len(objects))
	for i, obj := range objects {
		items[i] = item{w, obj}
	}
	return items
}

// liveDependents misses none that was just created: it asks the server wherever
// a cache may be behind. For a kind that cannot be listed, the cache has to do.
func (c *collector) liveDependents(ctx context.Context, owner object) ([]item, error) {
	if c.unhinted && c.catalog.Load() == nil {
		if err := c.followAll(ctx); c.catalog.Load() == nil {
			return nil, err
		}
	}
	for _, name := range c.hints.all() {
		if err := c.follow(ctx, name); err != nil && !errors.Is(err, errNotServed) {
			return nil, err
		}
	}
	watches := slices.DeleteFunc(c.allWatches(), func(w *watch) bool { return owner.Namespace != "" && !w.Namespaced })
	found := make([][]item, len(watches))
	loop.Each(len(watches), workers, func(i int) error {
		found[i] = c.listOwned(ctx, watches[i], owner)
		return nil
	})
	return slices.Concat(found...), ctx.Err()
}

// upToDate reports whether a cache is known to hold every dependent that was
// made before its owner's deletion.
func (c *collector) upToDate(w *watch, owner object) bool {
	if c.unhinted {
		return false
	}
	last, hinted := c.hints.last(w.GroupResource())
	return !hinted || w.objects.Reached(last) || w.objects.Reached(owner.ResourceVersion)
}

func (c *collector) listOwned(ctx context.Context, w *watch, owner object) []item {
	if c.upToDate(w, owner) {
		return w.items(w.ownedBy(string(owner.UID)))
	}
	ctx, cancel := context.WithTimeout(ctx, kinds.Timeout)
	defer cancel()
	list, err := c.in(w, owner.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return w.items(w.ownedBy(string(owner.UID)))
	}
	var found []item
	for i := range list.Items {
		if obj := &list.Items[i]; slices.ContainsFunc(obj.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner.UID }) {
			found = append(found, item{w, obj})
		}
	}
	return found
}

// orphanDependents lets an owner go once no object names it.
func (c *collector) orphanDependents(ctx context.Context, owner item) error {
	dependents, err := c.liveDependents(ctx, owner.object)
	if err != nil {
		return err
	}
	if err := errors.Join(loop.Each(len(dependents), workers, func(i int) error {
		return c.setOwners(ctx, dependents[i], owned.RefsWithout(dependents[i].object, owner.object))
	})...); err != nil {
		return err
	}
	return c.dropFinalizer(ctx, owner, metav1.FinalizerOrphanDependents)
}

// awaitDependents lets an owner go once the dependents that block it have gone.
func (c *collector) awaitDependents(ctx context.Context, owner item) error {
	blocking := func(d item) bool {
		return slices.ContainsFunc(d.object.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.UID == owner.object.UID && blocks(ref) })
	}
	if slices.ContainsFunc(c.cachedDependents(owner.object.UID), blocking) {
		return nil
	}
	dependents, err := c.liveDependents(ctx, owner.object)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(dependents, blocking) {
		return errors.New("a dependent is not in the cache yet")
	}
	return c.dropFinalizer(ctx, owner, metav1.FinalizerDeleteDependents)
}
