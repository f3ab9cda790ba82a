// Package cell builds the columns of kubectl's tables.
package cell

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

// What a cell shows for a missing value. Kinds differ in which they use.
const (
	None    = "<none>"
	Unset   = "<unset>"
	Unknown = "<unknown>"
)

// Text is a column of strings.
func Text[T registry.Object, S ~string](name string, value func(T) S) registry.Column[T] {
	return registry.Column[T]{Name: name, Cell: func(obj T) any { return string(value(obj)) }}
}

// Int is a column of whole numbers.
func Int[T registry.Object, N ~int | ~int32 | ~int64](name string, value func(T) N) registry.Column[T] {
	return registry.Column[T]{Name: name, Type: "integer", Cell: func(obj T) any { return int64(value(obj)) }}
}

// Bool is a column of booleans.
func Bool[T registry.Object](name string, value func(T) bool) registry.Column[T] {
	return registry.Column[T]{Name: name, Type: "boolean", Cell: func(obj T) any { return value(obj) }}
}

// Wide is a column of strings that shows only under -o wide.
func Wide[T registry.Object, S ~string](name string, value func(T) S) registry.Column[T] {
	column := Text(name, value)
	column.Wide = true
	return column
}

// Created is the table of a kind that has nothing to show but its name and when it was made.
func Created[T registry.Object]() []registry.Column[T] {
	created := Text("Created At", func(obj T) string { return obj.GetCreationTimestamp().UTC().Format(time.RFC3339) })
	created.Type = "date"
	return []registry.Column[T]{registry.NameColumn[T](), created}
}

// Containers are the wide columns that name a template's containers and their images.
func Containers[T registry.Object](template func(T) *corev1.PodTemplateSpec) []registry.Column[T] {
	column := func(name string, value func(corev1.Container) string) registry.Column[T] {
		return Wide(name, func(obj T) string { return Join(template(obj).Spec.Containers, value) })
	}
	return []registry.Column[T]{
		column("Containers", func(c corev1.Container) string { return c.Name }),
		column("Images", func(c corev1.Container) string { return c.Image }),
	}
}

// Workload is the table of a kind that makes Pods: its own columns, then its containers and selector.
func Workload[T registry.Object](pods func(T) (*corev1.PodTemplateSpec, *metav1.LabelSelector), own ...registry.Column[T]) []registry.Column[T] {
	containers := Containers(func(obj T) *corev1.PodTemplateSpec {
		template, _ := pods(obj)
		return template
	})
	selector := Wide("Selector", func(obj T) string {
		_, selector := pods(obj)
		return metav1.FormatLabelSelector(selector)
	})
	return registry.Columns(append(append(own, containers...), selector)...)
}

// Map renders each item.
func Map[T any](items []T, render func(T) string) []string {
	rendered := make([]string, len(items))
	for i, item := range items {
		rendered[i] = render(item)
	}
	return rendered
}

// Join renders each item, with commas between.
func Join[T any](items []T, render func(T) string) string {
	return strings.Join(Map(items, render), ",")
}

// Few joins the first three items and counts the rest.
func Few(items []string) string {
	const shown = 3
	if len(items) <= shown {
		return strings.Join(items, ",")
	}
	return fmt.Sprintf("%s + %d more...", strings.Join(items[:shown], ","), len(items)-shown)
}

// Or renders an optional value, or gives a placeholder.
func Or[T any](value *T, absent string) string {
	if value == nil {
		return absent
	}
	return fmt.Sprint(*value)
}

// Ratio renders a count out of a total.
func Ratio[N ~int | ~int32](count, total N) string { return fmt.Sprintf("%d/%d", count, total) }

// ClassName is a Name column that points out the class which an annotation marks as the default.
func ClassName[T registry.Object](annotation string) registry.Column[T] {
	column := registry.NameColumn[T]()
	column.Cell = func(class T) any {
		if class.GetAnnotations()[annotation] == "true" {
			return class.GetName() + " (default)"
		}
		return class.GetName()
	}
	return column
}
