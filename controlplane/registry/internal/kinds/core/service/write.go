package service

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// releaseTimeout bounds the release of claims, which goes on after the client has left.
const releaseTimeout = 10 * time.Second

// write is one request to create or update a Service. The generic store may make several attempts at
// it, and calls its finish hook before an update is stored, so claims are settled out here instead.
type write struct {
	latest *attempt
	// submitted is true once the latest attempt has passed every check and gone to storage.
	submitted bool
}

type writeKey struct{}

// allocatingREST settles the claims of each write when its outcome is known.
type allocatingREST struct {
	rest.StandardStorage
	allocator *allocator
}

func (r allocatingREST) Create(ctx context.Context, obj runtime.Object, allow rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	w := &write{}
	out, err := r.StandardStorage.Create(context.WithValue(ctx, writeKey{}, w), obj, w.lastCreateCheck(allow), options)
	r.allocator.settle(ctx, w, err)
	return out, err
}

func (r allocatingREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, allowCreate rest.ValidateObjectFunc, allowUpdate rest.ValidateObjectUpdateFunc, mayCreate bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	w := &write{}
	out, created, err := r.StandardStorage.Update(context.WithValue(ctx, writeKey{}, w), name, info,
		w.lastCreateCheck(allowCreate), w.lastUpdateCheck(allowUpdate), mayCreate, options)
	r.allocator.settle(ctx, w, err)
	return out, created, err
}

func (w *write) lastCreateCheck(allow rest.ValidateObjectFunc) rest.ValidateObjectFunc {
	return func(ctx context.Context, obj runtime.Object) (err error) {
		if allow != nil {
			err = allow(ctx, obj)
		}
		w.submitted = err == nil
		return err
	}
}

func (w *write) lastUpdateCheck(allow rest.ValidateObjectUpdateFunc) rest.ValidateObjectUpdateFunc {
	return func(ctx context.Context, obj, old runtime.Object) (err error) {
		if allow != nil {
			err = allow(ctx, obj, old)
		}
		w.submitted = err == nil
		return err
	}
}

func (a *allocator) beginCreate(ctx context.Context, obj runtime.Object, options *metav1.CreateOptions) (genericregistry.FinishFunc, error) {
	return a.begin(ctx, obj.(*corev1.Service), &corev1.Service{}, options.DryRun)
}

func (a *allocator) beginUpdate(ctx context.Context, obj, old runtime.Object, options *metav1.UpdateOptions) (genericregistry.FinishFunc, error) {
	s, before := obj.(*corev1.Service), old.(*corev1.Service)
	fill.Zero(&s.UID, before.UID) // Claims name their owner by it.
	inherit(&s.Spec, &before.Spec)
	return a.begin(ctx, s, before, options.DryRun)
}

func (a *allocator) begin(ctx context.Context, s, old *corev1.Service, dryRun []string) (genericregistry.FinishFunc, error) {
	w := ctx.Value(writeKey{}).(*write)
	if w.latest != nil {
		a.discard(ctx, w.latest.taken) // It lost a race with another write.
	}
	*w = write{latest: &attempt{allocator: a, service: s, old: old, dryRun: dryrun.IsDryRun(dryRun)}}
	return func(context.Context, bool) {}, w.latest.allocate(ctx)
}

// settle releases the claims that a finished write has no use for.
func (a *allocator) settle(ctx context.Context, w *write, err error) {
	switch {
	case w.latest == nil:
	case err == nil:
		a.discard(ctx, w.latest.dropped)
	case !w.submitted, apierrors.IsAlreadyExists(err), apierrors.IsConflict(err), apierrors.IsNotFound(err):
		a.discard(ctx, w.latest.taken)
	default:
		// Storage failed, and may have stored the Service all the same. Its claims must stay.
	}
}

func (a *allocator) afterDelete(obj runtime.Object, options *metav1.DeleteOptions) {
	if dryrun.IsDryRun(options.DryRun) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	s := obj.(*corev1.Service)
	held, err := a.heldBy(ctx, s, valuesOf(&s.Spec))
	if err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Finding the claims of a deleted Service", "name", s.Name)
	}
	a.discard(ctx, held)
}

// discard releases claims. One that stays behind is taken over once it is old enough.
func (a *allocator) discard(ctx context.Context, claims []*claim) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	if err := a.release(ctx, claims...); err != nil {
		utilruntime.HandleErrorWithContext(ctx, err, "Releasing cluster IPs and node ports")
	}
}
