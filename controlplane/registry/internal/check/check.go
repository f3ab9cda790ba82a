// Package check is the vocabulary in which every kind states its validation rules.
//
// A rule is a function of a [Field] and a value. It reports faults on the
// Field and returns nothing, so rules compose by plain calls:
//
//	func validatePort(f check.Field, p *corev1.ServicePort) {
//		f.At("name").May(p.Name, validation.IsDNS1123Label)
//		f.At("port").Port(p.Port)
//	}
package check

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Field is a place in an object, tied to the list that gathers the object's faults.
type Field struct {
	path   *field.Path
	faults *field.ErrorList
}

// Format lists what is wrong with a string. It is the shape of apimachinery's IsDNS1123Label and its like.
type Format func(string) []string

// Run applies rules to the root of an object and returns their faults.
func Run(rules func(root Field)) field.ErrorList {
	var faults field.ErrorList
	rules(Field{faults: &faults})
	return faults
}

// At descends into named fields.
func (f Field) At(name string, more ...string) Field {
	return Field{f.path.Child(name, more...), f.faults}
}

// Index descends into an item of a list.
func (f Field) Index(i int) Field { return Field{f.path.Index(i), f.faults} }

// Key descends into an entry of a map.
func (f Field) Key(key string) Field { return Field{f.path.Key(key), f.faults} }

// Path is for apimachinery's validators, whose results go to [Field.Add].
func (f Field) Path() *field.Path { return f.path }

// Add records faults found elsewhere.
func (f Field) Add(faults ...*field.Error) { *f.faults = append(*f.faults, faults...) }

// Failed says whether any fault has been found so far, anywhere in the object.
func (f Field) Failed() bool { return len(*f.faults) > 0 }

// Required reports a missing value.
func (f Field) Required(why string) { f.Add(field.Required(f.path, why)) }

// Invalid reports a malformed value.
func (f Field) Invalid(value any, why string) { f.Add(field.Invalid(f.path, value, why)) }

// Forbidden reports a value that is well formed but not allowed here.
func (f Field) Forbidden(why string) { f.Add(field.Forbidden(f.path, why)) }

// Duplicate reports a value that was already given.
func (f Field) Duplicate(value any) { f.Add(field.Duplicate(f.path, value)) }

// NotFound reports a reference to something that the object does not declare.
func (f Field) NotFound(value any) { f.Add(field.NotFound(f.path, value)) }

// Is holds a string, empty or not, to formats.
func (f Field) Is(value string, formats ...Format) {
	for _, format := range formats {
		for _, why := range format(value) {
			f.Invalid(value, why)
		}
	}
}

// Need requires a string and holds it to formats.
func (f Field) Need(value string, formats ...Format) {
	if value == "" {
		f.Required("")
		return
	}
	f.Is(value, formats...)
}

// May holds a string to formats unless it is empty.
func (f Field) May(value string, formats ...Format) {
	if value != "" {
		f.Is(value, formats...)
	}
}

// IfSet holds an optional string to formats.
func (f Field) IfSet(value *string, formats ...Format) {
	if value != nil {
		f.Is(*value, formats...)
	}
}

// Some requires a list to have items.
func (f Field) Some(count int) {
	if count == 0 {
		f.Required("needs at least one item")
	}
}

// MaxLen limits the size of a value, in bytes.
func (f Field) MaxLen(size, limit int) {
	if size > limit {
		f.Add(field.TooLong(f.path, "", limit))
	}
}

// MaxItems limits the length of a list, and says whether it is within the limit.
func (f Field) MaxItems(count, limit int) bool {
	if count > limit {
		f.Add(field.TooMany(f.path, count, limit))
	}
	return count <= limit
}

// Immutable reports a change as an invalid value.
func (f Field) Immutable(value, old any) {
	f.Add(apivalidation.ValidateImmutableField(value, old, f.path)...)
}

// Frozen reports a change as forbidden. Kinds differ in which of the two they answer with.
func (f Field) Frozen(value, old any, why string) {
	if !Equal(value, old) {
		f.Forbidden(why)
	}
}

// Equal compares API values by meaning: 1Gi equals 1024Mi, and an empty list equals none.
func Equal(a, b any) bool { return equality.Semantic.DeepEqual(a, b) }

// Each applies a rule to every item of a list.
func Each[T any](f Field, items []T, rule func(Field, *T)) {
	for i := range items {
		rule(f.Index(i), &items[i])
	}
}

// Opt applies a rule to a value that may be absent.
func Opt[T any](f Field, value *T, rule func(Field, *T)) {
	if value != nil {
		rule(f, value)
	}
}

// Must requires a value and applies a rule to it.
func Must[T any](f Field, value *T, rule func(Field, *T)) {
	if value == nil {
		f.Required("")
		return
	}
	rule(f, value)
}

// OneOf holds a value to an enumeration.
func OneOf[T ~string](f Field, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		f.Add(field.NotSupported(f.path, value, allowed))
	}
}

// NeedOneOf is [OneOf], but reports an empty value as missing.
func NeedOneOf[T ~string](f Field, value T, allowed ...T) {
	if value == "" {
		f.Required("")
		return
	}
	OneOf(f, value, allowed...)
}

// OptOneOf is [OneOf] for a value that may be absent.
func OptOneOf[T ~string](f Field, value *T, allowed ...T) {
	if value != nil {
		OneOf(f, *value, allowed...)
	}
}

// Unique reports a value that is already in seen, and adds it.
func Unique[T comparable](f Field, seen sets.Set[T], value T) {
	if seen.Has(value) {
		f.Duplicate(value)
	}
	seen.Insert(value)
}

// Sorted ranges over a map in the order of its keys, so that faults come in a stable order.
func Sorted[K cmp.Ordered, V any](entries map[K]V) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if !yield(key, entries[key]) {
				return
			}
		}
	}
}

// Object makes a resource's validator of a rule.
func Object[T any](rule func(Field, T)) func(T) field.ErrorList {
	return func(obj T) field.ErrorList { return Run(func(root Field) { rule(root, obj) }) }
}

// Change makes a resource's validator of a rule that compares an object with its old self.
func Change[T any](rule func(f Field, obj, old T)) func(obj, old T) field.ErrorList {
	return func(obj, old T) field.ErrorList { return Run(func(root Field) { rule(root, obj, old) }) }
}

// Anew makes a validator of changes of a rule that has no use for the old object.
func Anew[T any](rule func(Field, T)) func(obj, old T) field.ErrorList {
	return func(obj, _ T) field.ErrorList { return Object(rule)(obj) }
}

// PathSegmentName is the loosest rule for names: anything that fits in one segment of a URL.
func PathSegmentName(name string, _ bool) []string { return content.IsPathSegmentName(name) }
