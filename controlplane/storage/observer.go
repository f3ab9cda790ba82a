package storage

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/storage"
)

// Write is a create, update or delete that this process has stored.
type Write struct {
	// Resource is the stored form's.
	Resource schema.GroupResource
	// Object is the result, or the last state of what was deleted. It must not be changed or kept.
	Object metav1.Object
	// Deleted is true once the object is gone.
	Deleted bool
}

// Observer is called after each write, before the writer learns of its success.
type Observer func(Write)

type observed struct {
	storage.Interface
	resource schema.GroupResource
	observer Observer
}

func (o observed) Create(ctx context.Context, key string, obj, out runtime.Object, ttl uint64) error {
	return o.report(out, false, o.Interface.Create(ctx, key, obj, out, ttl))
}

func (o observed) GuaranteedUpdate(ctx context.Context, key string, out runtime.Object, ignoreNotFound bool,
	preconditions *storage.Preconditions, update storage.UpdateFunc, cached runtime.Object,
) error {
	return o.report(out, false, o.Interface.GuaranteedUpdate(ctx, key, out, ignoreNotFound, preconditions, update, cached))
}

func (o observed) Delete(ctx context.Context, key string, out runtime.Object, preconditions *storage.Preconditions,
	validate storage.ValidateObjectFunc, cached runtime.Object, opts storage.DeleteOptions,
) error {
	return o.report(out, true, o.Interface.Delete(ctx, key, out, preconditions, validate, cached, opts))
}

func (o observed) report(out runtime.Object, deleted bool, err error) error {
	if obj, ok := out.(metav1.Object); ok && err == nil {
		o.observer(Write{Resource: o.resource, Object: obj, Deleted: deleted})
	}
	return err
}
