package registry

import (
	"cmp"
	"context"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

// typeMetaField is made equal on update: conversion sets and clears it at will, and a difference
// would hide from the generic store that an apply changed nothing.
const typeMetaField = "TypeMeta"

// strategy adapts a [Resource] to the create, update and delete strategies of the generic store.
type strategy[T Object] struct {
	runtime.ObjectTyper
	names.NameGenerator
	resource *Resource[T]
}

func (s strategy[T]) NamespaceScoped() bool                    { return s.resource.Namespaced }
func (s strategy[T]) AllowCreateOnUpdate(context.Context) bool { return s.resource.CreateOnUpdate }
func (s strategy[T]) Canonicalize(runtime.Object)              {}

func (s strategy[T]) AllowUnconditionalUpdate(context.Context) bool {
	return !s.resource.RequireResourceVersion
}

func (s strategy[T]) DefaultGarbageCollectionPolicy(context.Context) rest.GarbageCollectionPolicy {
	return cmp.Or(s.resource.GarbageCollection, rest.DeleteDependents)
}

func (s strategy[T]) PrepareForCreate(ctx context.Context, obj runtime.Object) {
	r := s.resource
	if r.Status != nil && !r.Status.KeepOnCreate {
		fieldOf(obj, "Status").SetZero()
	}
	if r.Generation != nil {
		obj.(T).SetGeneration(1)
	}
	if r.PrepareCreate != nil {
		r.PrepareCreate(ctx, obj.(T))
	}
}

func (s strategy[T]) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	r := s.resource
	restoreField(obj, old, typeMetaField)
	if r.Status != nil {
		restoreField(obj, old, "Status")
	}
	if r.PrepareUpdate != nil {
		r.PrepareUpdate(ctx, obj.(T), old.(T))
	}
	if r.Generation != nil && r.Generation(obj.(T), old.(T)) {
		obj.(T).SetGeneration(old.(T).GetGeneration() + 1)
	}
}

func (s strategy[T]) Validate(_ context.Context, obj runtime.Object) field.ErrorList {
	r := s.resource
	validName := r.ValidName
	if validName == nil {
		validName = apivalidation.NameIsDNSSubdomain
	}
	errs := apivalidation.ValidateObjectMetaAccessor(obj.(T), r.Namespaced, validName, field.NewPath("metadata"))
	errs = append(errs, s.validateFinalizers(obj)...)
	if r.Validate != nil {
		errs = append(errs, r.Validate(obj.(T))...)
	}
	if r.ValidateCreate != nil {
		errs = append(errs, r.ValidateCreate(obj.(T))...)
	}
	return errs
}

// ValidateUpdate leaves metadata to the generic store, which checks it on every update.
func (s strategy[T]) ValidateUpdate(_ context.Context, obj, old runtime.Object) field.ErrorList {
	errs := s.validateFinalizers(obj)
	if validate := s.resource.Validate; validate != nil {
		errs = append(errs, validate(obj.(T))...)
	}
	if validate := s.resource.ValidateUpdate; validate != nil {
		errs = append(errs, validate(obj.(T), old.(T))...)
	}
	return errs
}

func (s strategy[T]) validateFinalizers(obj runtime.Object) field.ErrorList {
	if s.resource.PlainFinalizers {
		return nil
	}
	return check.Run(func(f check.Field) { f.Finalizers(obj.(T)) })
}

func (s strategy[T]) WarningsOnCreate(_ context.Context, obj runtime.Object) []string {
	if s.resource.Warnings == nil {
		return nil
	}
	return s.resource.Warnings(obj.(T))
}

func (s strategy[T]) WarningsOnUpdate(ctx context.Context, obj, _ runtime.Object) []string {
	return s.WarningsOnCreate(ctx, obj)
}

func (s strategy[T]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	if s.resource.Status == nil {
		return nil
	}
	return s.resource.resetFields("status")
}

// gracefulStrategy is a type of its own because the generic store tests for the method.
type gracefulStrategy[T Object] struct{ strategy[T] }

func (s gracefulStrategy[T]) CheckGracefulDelete(_ context.Context, obj runtime.Object, options *metav1.DeleteOptions) bool {
	return options != nil && s.resource.GracefulDelete(obj.(T), options)
}

// partStrategy updates an object through a [Part].
type partStrategy[T Object] struct {
	strategy[T]
	part Part[T]
}

func (s partStrategy[T]) AllowCreateOnUpdate(context.Context) bool { return false }

func (s partStrategy[T]) PrepareForUpdate(ctx context.Context, obj, old runtime.Object) {
	restoreField(obj, old, typeMetaField)
	if s.part.Prepare != nil {
		s.part.Prepare(ctx, obj.(T), old.(T))
	}
}

func (s partStrategy[T]) ValidateUpdate(_ context.Context, obj, old runtime.Object) field.ErrorList {
	errs := s.validateFinalizers(obj)
	if s.part.Validate != nil {
		errs = append(errs, s.part.Validate(obj.(T), old.(T))...)
	}
	return errs
}

func (s partStrategy[T]) WarningsOnUpdate(context.Context, runtime.Object, runtime.Object) []string {
	return nil
}

func (s partStrategy[T]) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return s.resource.resetFields(s.part.Ignored...)
}

// part expresses the status subresource as a [Part].
func (s *Status[T]) part() Part[T] {
	return Part[T]{
		Name:    "status",
		Ignored: []string{"spec"},
		Prepare: func(ctx context.Context, obj, old T) {
			restoreField(obj, old, "Spec")
			if s.Prepare != nil {
				s.Prepare(ctx, obj, old)
			}
		},
		Validate: s.Validate,
	}
}

// resetFields names top-level fields, in every served version, that an apply never owns.
func (r Resource[T]) resetFields(fields ...string) map[fieldpath.APIVersion]*fieldpath.Set {
	set := fieldpath.NewSet()
	for _, name := range fields {
		set.Insert(fieldpath.MakePathOrDie(name))
	}
	byVersion := map[fieldpath.APIVersion]*fieldpath.Set{}
	for _, version := range r.versions() {
		byVersion[fieldpath.APIVersion(version.String())] = set
	}
	return byVersion
}

// versions lists where the resource is served, the stored version first.
func (r Resource[T]) versions() []schema.GroupVersion {
	versions := []schema.GroupVersion{r.GroupVersion}
	for _, view := range r.Views {
		versions = append(versions, view.groupVersion)
	}
	return versions
}
