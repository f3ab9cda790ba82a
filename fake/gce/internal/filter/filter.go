// Package filter evaluates the filter parameter of the Compute API's lists, in
// both of its dialects: regular expressions (name eq a.*) and AIP-160
// (name = a OR name = b).
package filter

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Limits of a filter.
const (
	MaxLength = 16 << 10
	MaxDepth  = 32
)

// Match reports whether an item passes a filter.
type Match func(item any) bool

// Compile parses a filter for items of the type of example, whose fields it
// names by their JSON keys. An empty filter matches everything.
func Compile(text string, example any) (Match, error) {
	if len(text) > MaxLength {
		return nil, fmt.Errorf("it is longer than %d bytes", MaxLength)
	}
	p := parser{rest: strings.TrimSpace(text), item: reflect.TypeOf(example)}
	if p.rest == "" {
		return func(any) bool { return true }, nil
	}
	return p.filter()
}

// field is the way from an item to a value, as the indexes of each struct field.
type field [][]int

func findField(item reflect.Type, name string) (field, error) {
	var path field
	for key := range strings.SplitSeq(name, ".") {
		var fields []reflect.StructField
		if item = element(item); item.Kind() == reflect.Struct {
			fields = reflect.VisibleFields(item)
		}
		i := slices.IndexFunc(fields, func(f reflect.StructField) bool {
			tag, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			return tag != "" && tag == key
		})
		if i < 0 {
			return nil, fmt.Errorf("the field %q is unknown or not simulated", name)
		}
		path, item = append(path, fields[i].Index), fields[i].Type
	}
	return path, nil
}

func element(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t
}

// holds reports whether the value, or any one of a list of values, passes.
func (f field) holds(value reflect.Value, test func(reflect.Value) bool) bool {
	switch {
	case value.Kind() == reflect.Pointer:
		return !value.IsNil() && f.holds(value.Elem(), test)
	case value.Kind() == reflect.Slice:
		for i := range value.Len() {
			if f.holds(value.Index(i), test) {
				return true
			}
		}
		return false
	case len(f) == 0:
		return test(value)
	}
	return f[1:].holds(value.FieldByIndex(f[0]), test)
}

// compare gives the match for one comparison.
func (f field) compare(operator, literal string) (Match, error) {
	test, err := newTest(operator, literal)
	if err != nil {
		return nil, err
	}
	negated := operator == "ne" || operator == "!="
	return func(item any) bool { return f.holds(reflect.ValueOf(item), test) != negated }, nil
}

func newTest(operator, literal string) (func(reflect.Value) bool, error) {
	switch operator {
	case "eq", "ne":
		return matchWhole(literal)
	case "<", "<=", ">", ">=":
		return func(value reflect.Value) bool {
			return strings.ContainsRune(operator, rune("<=>"[order(value, literal)+1]))
		}, nil
	}
	if operator == ":" && literal == "*" {
		return func(value reflect.Value) bool { return !value.IsZero() }, nil
	}
	return matchWhole(strings.ReplaceAll(regexp.QuoteMeta(literal), `\*`, ".*"))
}

func matchWhole(pattern string) (func(reflect.Value) bool, error) {
	// Alone, "a)|(b" is refused; between the anchors it would compile.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	whole, err := regexp.Compile(`^(?s:` + pattern + `)$`)
	if err != nil {
		return nil, err
	}
	return func(value reflect.Value) bool { return whole.MatchString(text(value)) }, nil
}

func order(value reflect.Value, literal string) int {
	if number, err := strconv.ParseInt(literal, 10, 64); err == nil && value.CanInt() {
		return cmp.Compare(value.Int(), number)
	}
	return strings.Compare(text(value), literal)
}

func text(value reflect.Value) string {
	if value.Kind() == reflect.String {
		return value.String()
	}
	return fmt.Sprint(value)
}
