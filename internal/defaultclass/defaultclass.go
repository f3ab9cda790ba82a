// Package defaultclass picks the class that an object gets if it names none.
package defaultclass

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StorageAnnotation marks a StorageClass as the default.
const StorageAnnotation = "storageclass.kubernetes.io/is-default-class"

// Among gives the name of the newest class whose annotation is "true", or nil.
// Of equally new ones it takes the first by name. It changes the slice.
func Among[T metav1.Object](classes []T, annotation string) *string {
	marked := slices.DeleteFunc(classes, func(class T) bool { return class.GetAnnotations()[annotation] != "true" })
	if len(marked) == 0 {
		return nil
	}
	newest := slices.MinFunc(marked, func(a, b T) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	return new(newest.GetName())
}
