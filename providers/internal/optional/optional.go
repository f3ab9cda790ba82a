// Package optional fills the pointer fields of the SDKs' requests.
package optional

// Of gives the value for a field that is left out when it is zero.
func Of[T comparable](value T) *T {
	if value == *new(T) {
		return nil
	}
	return &value
}
