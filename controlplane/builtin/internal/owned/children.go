package owned

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/isobar-k8s/isobar/internal/component"
)

// MaxBurst is the most children that one call creates or deletes. Their events
// bring on the next sync, which goes on from the owner's newest spec.
const MaxBurst = 500

// Children are the objects of one kind that a controller's owners have.
type Children[O, T component.Object] struct {
	*component.Cache[T]
	controller *Controller[O]
	noun       string
	client     func(namespace string) Client[T]
	// Of gives the children that name an owner as their controller.
	Of        func(owner metav1.Object) []T
	orphansIn func(namespace string) []T
}

// NewChildren has the controller follow a kind of child, which Events call noun.
func NewChildren[O, T component.Object, C Client[T]](
	controller *Controller[O], noun string, view *component.Cache[T], client func(namespace string) C,
) *Children[O, T] {
	c := &Children[O, T]{
		Cache: view, controller: controller, noun: noun,
		client: func(namespace string) Client[T] { return client(namespace) },
		Of:     ByController(view), orphansIn: controllerIndex(view),
	}
	c.OnEach(func(child T) { controller.AddControllerOf(child) })
	c.OnChange(c.offerOrphan)
	return c
}

// offerOrphan syncs the owners that could adopt a child.
func (c *Children[O, T]) offerOrphan(old, now T) {
	var none T
	if now == none || metav1.GetControllerOfNoCopy(now) != nil {
		return
	}
	if old != none && metav1.GetControllerOfNoCopy(old) == nil && labels.Equals(old.GetLabels(), now.GetLabels()) {
		return
	}
	c.controller.selectors.Each(now, c.controller.Add)
}

// ByController gives a function that finds the objects that an owner controls.
func ByController[T component.Object](view *component.Cache[T]) func(owner metav1.Object) []T {
	lookUp := controllerIndex(view)
	return func(owner metav1.Object) []T { return lookUp(owner.GetNamespace() + "/" + string(owner.GetUID())) }
}

// controllerIndex files an orphan under its namespace alone.
func controllerIndex[T component.Object](view *component.Cache[T]) func(key string) []T {
	return view.Index("controller", func(child T) []string {
		if ref := metav1.GetControllerOfNoCopy(child); ref != nil {
			return []string{child.GetNamespace() + "/" + string(ref.UID)}
		}
		return []string{child.GetNamespace()}
	})
}

// Claim gives an owner's children, after adopting the orphans that match its
// selector and releasing the children that no longer do.
func (c *Children[O, T]) Claim(ctx context.Context, owner O) ([]T, error) {
	if owner.GetDeletionTimestamp() != nil {
		return c.Of(owner), nil
	}
	selector := c.controller.kind.Selector(owner)
	matches := func(child T) bool { return selector.Matches(labels.Set(child.GetLabels())) }
	children := c.Of(owner)
	strays := slices.DeleteFunc(slices.Clone(children), matches)
	orphans := slices.DeleteFunc(c.orphansIn(owner.GetNamespace()), func(orphan T) bool {
		return orphan.GetDeletionTimestamp() != nil || !matches(orphan)
	})
	if len(strays)+len(orphans) == 0 {
		return children, nil
	}
	if err := c.confirmAlive(ctx, owner); err != nil {
		return nil, err
	}
	err := errors.Join(
		c.EditAll(ctx, orphans, func(orphan T) {
			orphan.SetOwnerReferences(append(RefsWithout(orphan, owner), c.controller.Refs(owner)...))
		}),
		c.EditAll(ctx, strays, func(stray T) { stray.SetOwnerReferences(RefsWithout(stray, owner)) }))
	return c.Of(owner), err
}

// RefsWithout gives a child's references to its other owners.
func RefsWithout(child, owner metav1.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(child.GetOwnerReferences()), func(ref metav1.OwnerReference) bool {
		return ref.UID == owner.GetUID()
	})
}

// confirmAlive asks the server, because an owner that took back the children
// which its deletion has just orphaned would have them collected.
func (c *Children[O, T]) confirmAlive(ctx context.Context, owner O) error {
	live, err := c.controller.kind.Client(owner.GetNamespace()).Get(ctx, owner.GetName(), metav1.GetOptions{})
	if err == nil && (live.GetUID() != owner.GetUID() || live.GetDeletionTimestamp() != nil) {
		return fmt.Errorf("%s has been deleted", owner.GetName())
	}
	return err
}

// Update stores a changed copy of a child, and gives the result.
func (c *Children[O, T]) Update(ctx context.Context, changed T) (T, error) {
	written, err := c.client(changed.GetNamespace()).Update(ctx, changed, metav1.UpdateOptions{})
	return written, c.Await(ctx, written, err)
}

// EditAll stores the same change to a copy of each child.
func (c *Children[O, T]) EditAll(ctx context.Context, children []T, change func(T)) error {
	return each(children, func(child T) error {
		changed := child.DeepCopyObject().(T)
		change(changed)
		_, err := c.Update(ctx, changed)
		return err
	})
}

// Create makes one child, and gives the result.
func (c *Children[O, T]) Create(ctx context.Context, owner O, child T) (T, error) {
	written, err := c.client(owner.GetNamespace()).Create(ctx, child, metav1.CreateOptions{})
	if err != nil && ctx.Err() == nil && !apierrors.HasStatusCause(err, v1.NamespaceTerminatingCause) {
		c.controller.Recorder.Eventf(owner, v1.EventTypeWarning, "FailedCreate", "Cannot create a %s: %v", c.noun, err)
	}
	return written, c.Await(ctx, written, err)
}

// CreateAll makes up to [MaxBurst] children.
func (c *Children[O, T]) CreateAll(ctx context.Context, owner O, children []T) error {
	return c.burst(owner, "SuccessfulCreate", "Created", children, func(child T) (T, error) { return c.Create(ctx, owner, child) })
}

// DeleteAll deletes up to [MaxBurst] children.
func (c *Children[O, T]) DeleteAll(ctx context.Context, owner O, children []T) error {
	return c.burst(owner, "SuccessfulDelete", "Deleted", children, func(child T) (T, error) {
		err := c.client(child.GetNamespace()).Delete(ctx, child.GetName(), component.Exactly(child))
		if component.IgnoreNotFound(err) != nil {
			return child, err
		}
		return child, c.AwaitDeletion(ctx, child)
	})
}

// burst writes one child before the rest, so that a refusal costs one request,
// and records one Event for them all.
func (c *Children[O, T]) burst(owner O, reason, verb string, children []T, write func(T) (T, error)) error {
	if len(children) == 0 {
		return nil
	}
	first, err := write(children[0])
	if err != nil {
		return err
	}
	rest := children[1:min(len(children), MaxBurst)]
	err = each(rest, func(child T) error {
		_, err := write(child)
		return err
	})
	message := fmt.Sprintf("%s %s %s", verb, c.noun, first.GetName())
	if err == nil && len(rest) > 0 {
		message += fmt.Sprintf(" and %d more", len(rest))
	}
	c.controller.Recorder.Event(owner, v1.EventTypeNormal, reason, message)
	return err
}

func each[T any](items []T, do func(T) error) error {
	var group errgroup.Group
	group.SetLimit(16)
	for _, item := range items {
		group.Go(func() error { return do(item) })
	}
	return group.Wait()
}
