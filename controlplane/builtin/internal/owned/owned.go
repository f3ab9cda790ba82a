// Package owned is the frame of a workload controller: it syncs owners, and
// finds, adopts, creates and deletes their children.
//
// Every write returns only when the cache shows it, so a sync always sees what
// the syncs before it did.
package owned

import (
	"context"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// Client is the part of a typed client that serves any kind.
type Client[T any] interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (T, error)
	Create(ctx context.Context, obj T, opts metav1.CreateOptions) (T, error)
	Update(ctx context.Context, obj T, opts metav1.UpdateOptions) (T, error)
	Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error
}

// OwnerClient is the client of a kind that has a status.
type OwnerClient[T any] interface {
	Client[T]
	UpdateStatus(ctx context.Context, obj T, opts metav1.UpdateOptions) (T, error)
}

// Kind describes a kind of owner.
type Kind[O component.Object] struct {
	schema.GroupVersionKind
	Informer cache.TypedSharedIndexInformer[O]
	Client   func(namespace string) OwnerClient[O]
	// Selector gives the labels of an owner's children.
	Selector func(O) labels.Selector
}

// Controller syncs the owners of one kind.
type Controller[O component.Object] struct {
	*loop.Queue[cache.ObjectName]
	component.Env
	Owners    *component.Cache[O]
	kind      Kind[O]
	selectors *component.Selectors
}

// NewController calls sync for an owner whenever it or a child has changed.
func NewController[O component.Object](env component.Env, kind Kind[O], sync func(context.Context, O) error) *Controller[O] {
	c := &Controller[O]{Env: env, Owners: component.NewCache(kind.Informer), kind: kind}
	c.Queue = component.NewQueue(env, strings.ToLower(kind.Kind), func(ctx context.Context, name cache.ObjectName) error {
		if owner, found := c.Owners.Get(name.Namespace, name.Name); found {
			return sync(ctx, owner)
		}
		return nil
	})
	c.selectors = component.FollowSelectors(c.Owners, kind.Selector, c.Add)
	return c
}

// Refs gives the owner references of a new child.
func (c *Controller[O]) Refs(owner O) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, c.kind.GroupVersionKind)}
}

// After syncs the owner again when the delay has passed.
func (c *Controller[O]) After(owner O, delay time.Duration) {
	c.AddAfter(cache.MetaObjectToName(owner), delay)
}

// AddControllerOf syncs a child's owner, if that is of our kind.
func (c *Controller[O]) AddControllerOf(child metav1.Object) {
	if ref := metav1.GetControllerOfNoCopy(child); ref != nil && ref.Kind == c.kind.Kind {
		c.Add(cache.NewObjectName(child.GetNamespace(), ref.Name))
	}
}

// SaveStatus stores the status of a copy of an owner, if it differs.
func (c *Controller[O]) SaveStatus(ctx context.Context, owner, changed O) error {
	if equality.Semantic.DeepEqual(owner, changed) {
		return nil
	}
	written, err := c.kind.Client(owner.GetNamespace()).UpdateStatus(ctx, changed, metav1.UpdateOptions{})
	return c.Owners.Await(ctx, written, err)
}

// Share resolves a number or a percentage of total. A missing one is 0.
func Share(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	share, _ := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp) // The server validates it.
	return int32(min(share, math.MaxInt32))
}
