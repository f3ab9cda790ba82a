package registry

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metatable "k8s.io/apimachinery/pkg/api/meta/table"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
)

// Column is one column of kubectl's table.
type Column[T Object] struct {
	// Name is the heading.
	Name string
	// Type is an OpenAPI type. The default is "string".
	Type string
	// Format is "name" for the column that identifies the object.
	Format string
	// Wide columns show only under -o wide.
	Wide bool
	// Cell gives a string, an int64 or a bool, as Type says.
	Cell func(T) any
}

// Columns gives the usual table: Name, the narrow columns, Age, then the wide ones.
func Columns[T Object](columns ...Column[T]) []Column[T] {
	narrow := slices.IndexFunc(columns, func(c Column[T]) bool { return c.Wide })
	if narrow < 0 {
		narrow = len(columns)
	}
	return slices.Concat([]Column[T]{NameColumn[T]()}, columns[:narrow], []Column[T]{AgeColumn[T]()}, columns[narrow:])
}

// NameColumn shows the object's name.
func NameColumn[T Object]() Column[T] {
	return Column[T]{Name: "Name", Format: "name", Cell: func(obj T) any { return obj.GetName() }}
}

// AgeColumn shows the time since the object was created.
func AgeColumn[T Object]() Column[T] {
	return Column[T]{Name: "Age", Cell: func(obj T) any { return Since(obj.GetCreationTimestamp().Time) }}
}

// Since formats the time since t for a table.
func Since(t time.Time) string {
	if t.IsZero() {
		return "<unknown>"
	}
	return duration.HumanDuration(time.Since(t))
}

// table is a [rest.TableConvertor].
type table[T Object] []Column[T]

func newTable[T Object](columns []Column[T]) table[T] {
	if len(columns) == 0 {
		return Columns[T]()
	}
	return columns
}

func (t table[T]) ConvertToTable(_ context.Context, obj, options runtime.Object) (*metav1.Table, error) {
	result := &metav1.Table{}
	if list, err := meta.ListAccessor(obj); err == nil {
		result.ResourceVersion = list.GetResourceVersion()
		result.Continue = list.GetContinue()
		result.RemainingItemCount = list.GetRemainingItemCount()
	} else if single, ok := obj.(T); ok {
		result.ResourceVersion = single.GetResourceVersion()
	}
	if o, ok := options.(*metav1.TableOptions); !ok || o == nil || !o.NoHeaders {
		result.ColumnDefinitions = t.definitions()
	}
	var err error
	result.Rows, err = metatable.MetaToTableRow(obj, func(item runtime.Object, _ metav1.Object, _, _ string) ([]any, error) {
		cells := make([]any, len(t))
		for i, column := range t {
			cells[i] = column.Cell(item.(T))
		}
		return cells, nil
	})
	return result, err
}

func (t table[T]) definitions() []metav1.TableColumnDefinition {
	definitions := make([]metav1.TableColumnDefinition, len(t))
	for i, column := range t {
		definitions[i] = metav1.TableColumnDefinition{Name: column.Name, Type: cmp.Or(column.Type, "string"), Format: column.Format}
		if column.Wide {
			definitions[i].Priority = 1
		}
	}
	return definitions
}
