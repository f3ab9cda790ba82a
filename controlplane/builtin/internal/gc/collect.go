package gc

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/kinds"
	"github.com/isobar-k8s/isobar/internal/component"
)

// item is an object with its resource.
type item struct {
	watch  *watch
	object object
}

// standing is the state of an owner.
type standing int

const (
	alive standing = iota
	// waiting is an owner that is being deleted in the foreground.
	waiting
	gone
)

// errUnseen has an object looked at again, because the deletion of an owner
// that the cache has never held could pass without an event.
var errUnseen = errors.New("an owner is not in the cache yet")

// collect deletes an object that has no owner left, or else drops its
// references to those that it has lost.
func (c *collector) collect(ctx context.Context, it item) error {
	var kept []metav1.OwnerReference
	var awaited bool
	var doubts error
	for _, ref := range it.object.OwnerReferences {
		state, err := c.standingOf(ctx, it.object.Namespace, ref)
		doubts, awaited = errors.Join(doubts, err), awaited || state == waiting
		if state == alive {
			kept = append(kept, ref)
		}
	}
	switch len(kept) {
	case len(it.object.OwnerReferences):
		return doubts
	case 0:
		return c.delete(ctx, it, awaited)
	}
	return errors.Join(doubts, c.setOwners(ctx, it, kept))
}

// standingOf gives alive with any error.
func (c *collector) standingOf(ctx context.Context, namespace string, ref metav1.OwnerReference) (standing, error) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	identity := fmt.Sprint(kind, "/", namespace, "/", ref.Name, "/", ref.UID)
	_, deleted := c.absent.Get(ref.UID)
	if _, absent := c.absent.Get(identity); absent || deleted {
		return gone, nil
	}
	resource, found, err := c.resolve(ctx, func(catalog *kinds.Catalog) (kinds.Resource, bool) { return catalog.ForKind(kind) })
	if !found {
		return alive, errors.Join(err, fmt.Errorf("the owner's kind %s is unknown", kind))
	}
	if resource.Namespaced && namespace == "" {
		return alive, nil // Such a reference can never be resolved.
	}
	w := c.watch(ctx, resource)
	owner, cached := w.objects.Get(w.scope(namespace), ref.Name)
	if !cached || owner.UID != ref.UID {
		ctx, cancel := context.WithTimeout(ctx, kinds.Timeout)
		defer cancel()
		owner, err = c.in(w, namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if objectNotFound(err, ref.Name) || (err == nil && owner.UID != ref.UID) {
			c.absent.Add(identity, nil)
			return gone, nil
		}
		return alive, errors.Join(err, errUnseen)
	}
	if awaits(owner, metav1.FinalizerDeleteDependents) {
		return waiting, nil
	}
	return alive, nil
}

// objectNotFound is false for the 404 of a version that is no longer served,
// which says nothing about the object.
func objectNotFound(err error, name string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Name == name
}

func (c *collector) delete(ctx context.Context, it item, awaited bool) error {
	policy := metav1.DeletePropagationBackground
	dependents := c.cachedDependents(it.object.UID)
	switch {
	case slices.Contains(it.object.Finalizers, metav1.FinalizerOrphanDependents):
		policy = metav1.DeletePropagationOrphan
	case slices.Contains(it.object.Finalizers, metav1.FinalizerDeleteDependents), awaited && len(dependents) > 0:
		policy = metav1.DeletePropagationForeground
	}
	// Owners in a circle would wait for each other for ever.
	circular := slices.ContainsFunc(dependents, func(d item) bool { return awaits(d.object, metav1.FinalizerDeleteDependents) })
	if circular && slices.ContainsFunc(it.object.OwnerReferences, blocks) {
		refs := slices.Clone(it.object.OwnerReferences)
		for i := range refs {
			refs[i].BlockOwnerDeletion = nil
		}
		return c.setOwners(ctx, it, refs)
	}
	ctx, cancel := context.WithTimeout(ctx, kinds.Timeout)
	defer cancel()
	return component.IgnoreNotFound(c.in(it.watch, it.object.Namespace).Delete(ctx, it.object.Name, metav1.DeleteOptions{
		PropagationPolicy: &policy,
		Preconditions:     &metav1.Preconditions{UID: &it.object.UID, ResourceVersion: &it.object.ResourceVersion},
	}))
}

func blocks(ref metav1.OwnerReference) bool {
	return ref.BlockOwnerDeletion != nil && *ref.BlockOwnerDeletion
}

func (c *collector) in(w *watch, namespace string) metadata.ResourceInterface {
	return c.client.Resource(w.GroupVersionResource).Namespace(w.scope(namespace))
}

func (c *collector) setOwners(ctx context.Context, it item, refs []metav1.OwnerReference) error {
	return c.patch(ctx, it, refs, it.object.Finalizers)
}

func (c *collector) dropFinalizer(ctx context.Context, it item, finalizer string) error {
	return c.patch(ctx, it, it.object.OwnerReferences, component.Without(it.object.Finalizers, finalizer))
}

// patch fails if the object has changed.
func (c *collector) patch(ctx context.Context, it item, refs []metav1.OwnerReference, finalizers []string) error {
	type fields struct {
		ResourceVersion string                  `json:"resourceVersion"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		Finalizers      []string                `json:"finalizers"`
	}
	body, err := json.Marshal(map[string]fields{"metadata": {it.object.ResourceVersion, refs, finalizers}})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, kinds.Timeout)
	defer cancel()
	_, err = c.in(it.watch, it.object.Namespace).Patch(ctx, it.object.Name, types.MergePatchType, body, metav1.PatchOptions{})
	return component.IgnoreNotFound(err)
}
