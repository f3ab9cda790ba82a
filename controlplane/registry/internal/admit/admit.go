// Package admit makes admission plugins of typed functions.
//
// A plugin sees only writes to the resource itself, not to its subresources.
// An error from the function refuses the request as forbidden.
package admit

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apiserver/pkg/admission"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/internal/defaultclass"
)

// Creating makes a plugin that may change or refuse a new object.
func Creating[T registry.Object](shape func(context.Context, T) error) admission.Interface {
	return creating[T]{admission.NewHandler(admission.Create), shape}
}

// Updating makes a plugin that may change or refuse the next state of an object.
func Updating[T registry.Object](shape func(ctx context.Context, obj, old T) error) admission.Interface {
	return updating[T]{admission.NewHandler(admission.Update), shape}
}

type creating[T registry.Object] struct {
	*admission.Handler
	shape func(context.Context, T) error
}

func (p creating[T]) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if obj, ok := a.GetObject().(T); ok && a.GetSubresource() == "" {
		return forbid(a, p.shape(ctx, obj))
	}
	return nil
}

type updating[T registry.Object] struct {
	*admission.Handler
	shape func(ctx context.Context, obj, old T) error
}

func (p updating[T]) Admit(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if obj, ok := a.GetObject().(T); ok && a.GetSubresource() == "" {
		return forbid(a, p.shape(ctx, obj, a.GetOldObject().(T)))
	}
	return nil
}

func forbid(a admission.Attributes, err error) error {
	if err == nil {
		return nil
	}
	return admission.NewForbidden(a, err)
}

// DefaultClass gives the name of the newest class that an annotation marks as the default, or nil.
func DefaultClass[T registry.Object](ctx context.Context, classes *registry.Store[T], annotation string) (*string, error) {
	all, err := classes.List(ctx, "")
	return defaultclass.Among(all, annotation), err
}

// Referenced hides the status of a failed look-up of an object that the request refers to.
// A NotFound that reached the client would say that the request's own path does not exist.
func Referenced(err error) error {
	if apierrors.IsNotFound(err) {
		return errors.New(err.Error())
	}
	return err
}
