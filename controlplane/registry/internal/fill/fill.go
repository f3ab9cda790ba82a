// Package fill sets the fields that a client left out.
package fill

// Zero sets a field that holds its zero value.
func Zero[T comparable](field *T, value T) {
	var zero T
	if *field == zero {
		*field = value
	}
}

// Nil sets an optional field that is absent.
func Nil[T any](field **T, value T) {
	if *field == nil {
		*field = new(value)
	}
}

// Empty sets a list that has no items.
func Empty[T any](field *[]T, items ...T) {
	if len(*field) == 0 {
		*field = items
	}
}

// Key adds an entry to a map that lacks it, making the map if need be.
func Key[M ~map[K]V, K comparable, V any](field *M, key K, value V) {
	if *field == nil {
		*field = M{}
	}
	if _, ok := (*field)[key]; !ok {
		(*field)[key] = value
	}
}

// Alias keeps a field equal to the first item of the list that superseded it, as podCIDR is to podCIDRs.
// When they disagree the single field wins, since a client that knows only that one has changed it.
func Alias(single *string, list *[]string) {
	switch {
	case *single != "" && (len(*list) == 0 || (*list)[0] != *single):
		*list = []string{*single}
	case len(*list) > 0:
		*single = (*list)[0]
	}
}

// Keys is [Key] for every entry of another map.
func Keys[M ~map[K]V, K comparable, V any](field *M, defaults M) {
	for key, value := range defaults {
		Key(field, key, value)
	}
}
