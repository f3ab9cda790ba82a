package registry

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// NewScheme gives the types, defaults and conversions of the definitions.
//
// A stored type is registered as its group's internal version too, so that serving it converts nothing.
func NewScheme(definitions []Definition) (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	core := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, core)
	scheme.AddUnversionedTypes(core, &metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{}, &metav1.APIResourceList{})
	for _, definition := range definitions {
		if err := definition.register(scheme); err != nil {
			return nil, fmt.Errorf("registering %T: %w", definition, err)
		}
	}
	return scheme, nil
}

func (r Resource[T]) register(scheme *runtime.Scheme) error {
	addTypes(scheme, r.GroupVersion, newObject[T](), r.List)
	scheme.AddKnownTypes(hubOf(r.GroupVersion), newObject[T](), r.List)
	addDefault(scheme, r.Default)
	if r.Scale != nil {
		addTypes(scheme, autoscalingv1.SchemeGroupVersion, &autoscalingv1.Scale{})
		scheme.AddKnownTypes(hubOf(autoscalingv1.SchemeGroupVersion), &autoscalingv1.Scale{})
	}
	err := scheme.AddFieldLabelConversionFunc(r.GroupVersion.WithKind(kindOf[T]()), r.fieldConversion(r.FieldAliases))
	for _, view := range r.Views {
		err = errors.Join(err, view.register(scheme, r.List),
			scheme.AddFieldLabelConversionFunc(view.groupVersion.WithKind(kindOf[T]()), r.fieldConversion(view.fieldAliases)))
	}
	return err
}

// addTypes registers served types, and the option types with the first of their version.
func addTypes(scheme *runtime.Scheme, version schema.GroupVersion, types ...runtime.Object) {
	if !scheme.Recognizes(version.WithKind("ListOptions")) {
		metav1.AddToGroupVersion(scheme, version)
	}
	scheme.AddKnownTypes(version, types...)
	// Admission converts between a served type and its internal version, even when they are one type.
	for _, obj := range types {
		utilruntime.Must(scheme.AddConversionFunc(obj, obj, func(in, out any, _ conversion.Scope) error {
			reflect.ValueOf(out).Elem().Set(reflect.ValueOf(in.(runtime.Object).DeepCopyObject()).Elem())
			return nil
		}))
	}
}

func addDefault[T Object](scheme *runtime.Scheme, fill func(T)) {
	if fill != nil {
		scheme.AddTypeDefaultingFunc(newObject[T](), func(obj any) { fill(obj.(T)) })
	}
}

func hubOf(version schema.GroupVersion) schema.GroupVersion {
	return schema.GroupVersion{Group: version.Group, Version: runtime.APIVersionInternal}
}

// Versions lists the versions that the endpoints are served in, in order of first appearance.
func Versions(endpoints []Endpoint) []schema.GroupVersion {
	var versions []schema.GroupVersion
	for _, endpoint := range endpoints {
		if !slices.Contains(versions, endpoint.GroupVersion) {
			versions = append(versions, endpoint.GroupVersion)
		}
	}
	return versions
}
