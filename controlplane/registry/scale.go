package registry

import (
	"context"
	"fmt"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Scale describes the scale subresource of a type that keeps its count in spec.replicas.
type Scale[T Object] struct {
	// Replicas points at spec.replicas, which Default has set.
	Replicas func(T) *int32
	// Status gives the current count, and the selector as a string.
	Status func(T) autoscalingv1.ScaleStatus
}

type scaleREST[T Object] struct {
	store  *Store[T]
	scale  *Scale[T]
	parent schema.GroupVersion
}

func (s *scaleREST[T]) New() runtime.Object { return &autoscalingv1.Scale{} }
func (s *scaleREST[T]) Destroy()            {}

func (s *scaleREST[T]) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return autoscalingv1.SchemeGroupVersion.WithKind("Scale")
}

func (s *scaleREST[T]) ConvertToTable(ctx context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	type column = Column[*autoscalingv1.Scale]
	return newTable(Columns(
		column{Name: "Desired", Type: "integer", Cell: func(s *autoscalingv1.Scale) any { return int64(s.Spec.Replicas) }},
		column{Name: "Available", Type: "integer", Cell: func(s *autoscalingv1.Scale) any { return int64(s.Status.Replicas) }},
	)).ConvertToTable(ctx, obj, options)
}

func (s *scaleREST[T]) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	obj, err := s.store.REST.Get(ctx, name, options)
	if err != nil {
		return nil, err
	}
	return s.scaleOf(obj), nil
}

func (s *scaleREST[T]) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, admitCreate rest.ValidateObjectFunc, admitUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	obj, _, err := s.store.REST.Update(ctx, name, scaleUpdate[T]{info, s},
		func(ctx context.Context, obj runtime.Object) error { return admitCreate(ctx, s.scaleOf(obj)) },
		func(ctx context.Context, obj, old runtime.Object) error {
			return admitUpdate(ctx, s.scaleOf(obj), s.scaleOf(old))
		},
		false, options)
	if err != nil {
		return nil, false, err
	}
	return s.scaleOf(obj), false, nil
}

func (s *scaleREST[T]) scaleOf(obj runtime.Object) *autoscalingv1.Scale {
	parent := obj.(T)
	return &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{
			Name:              parent.GetName(),
			Namespace:         parent.GetNamespace(),
			UID:               parent.GetUID(),
			ResourceVersion:   parent.GetResourceVersion(),
			CreationTimestamp: parent.GetCreationTimestamp(),
		},
		Spec:   autoscalingv1.ScaleSpec{Replicas: *s.scale.Replicas(parent)},
		Status: s.scale.Status(parent),
	}
}

// scaleUpdate turns the update of a Scale into an update of its parent, field ownership included.
type scaleUpdate[T Object] struct {
	rest.UpdatedObjectInfo
	rest *scaleREST[T]
}

func (u scaleUpdate[T]) UpdatedObject(ctx context.Context, old runtime.Object) (runtime.Object, error) {
	parent := deepCopy(old.(T))
	owners := managedfields.NewScaleHandler(parent.GetManagedFields(), u.rest.parent,
		managedfields.ResourcePathMappings{u.rest.parent.String(): fieldpath.MakePathOrDie("spec", "replicas")})
	before := u.rest.scaleOf(parent)
	var err error
	if before.ManagedFields, err = owners.ToSubresource(); err != nil {
		return nil, fmt.Errorf("reading the owners of spec.replicas: %w", err)
	}
	after, err := as[*autoscalingv1.Scale](u.UpdatedObjectInfo.UpdatedObject(ctx, before))
	if err != nil {
		return nil, err
	}
	if errs := apivalidation.ValidateNonnegativeField(int64(after.Spec.Replicas), field.NewPath("spec", "replicas")); len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "Scale"}, after.Name, errs)
	}
	entries, err := owners.ToParent(after.ManagedFields)
	if err != nil {
		return nil, fmt.Errorf("recording the owners of spec.replicas: %w", err)
	}
	*u.rest.scale.Replicas(parent) = after.Spec.Replicas
	parent.SetResourceVersion(after.ResourceVersion)
	parent.SetManagedFields(entries)
	return parent, nil
}
