package registry

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	nameField      = "metadata.name"
	namespaceField = "metadata.namespace"
)

// attributes gives what selectors match an object on.
func (r Resource[T]) attributes(obj runtime.Object) (labels.Set, fields.Set, error) {
	typed, ok := obj.(T)
	if !ok {
		return nil, nil, fmt.Errorf("%T is not a %s", obj, kindOf[T]())
	}
	set := make(fields.Set, len(r.Fields)+2)
	set[nameField] = typed.GetName()
	if r.Namespaced {
		set[namespaceField] = typed.GetNamespace()
	}
	for name, value := range r.Fields {
		set[name] = value(typed)
	}
	return typed.GetLabels(), set, nil
}

// fieldConversion resolves a selector's field to its stored name, and refuses an unknown one.
func (r Resource[T]) fieldConversion(aliases map[string]string) runtime.FieldLabelConversionFunc {
	if len(r.Fields) == 0 {
		return runtime.DefaultMetaV1FieldSelectorConversion
	}
	return func(label, value string) (string, string, error) {
		if stored, ok := aliases[label]; ok {
			return stored, value, nil
		}
		if r.Fields[label] != nil || label == nameField || label == namespaceField && r.Namespaced {
			return label, value, nil
		}
		return "", "", fmt.Errorf("field label not supported: %s", label)
	}
}

// fieldOf gives a top-level Go field of an object, or the zero Value if its type has none.
func fieldOf(obj runtime.Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}

// restoreField gives obj the old object's value of a top-level field, if the type has that field.
func restoreField(obj, old runtime.Object, name string) {
	if target := fieldOf(obj, name); target.IsValid() {
		target.Set(fieldOf(old, name))
	}
}

func semanticallyEqual(a, b reflect.Value) bool {
	return equality.Semantic.DeepEqual(a.Addr().Interface(), b.Addr().Interface())
}
