// Package memo holds what a provider's concurrent plans leave for one another.
package memo

import "sync"

// Map holds a value per key. The zero value is empty, and safe for concurrent use.
type Map[K comparable, V any] struct {
	mu     sync.Mutex
	values map[K]V
}

// Get gives the value for a key, if there is one.
func (m *Map[K, V]) Get(key K) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, found := m.values[key]
	return value, found
}

// Obtain gives the value for a key, which create makes if there is none. Create
// must not use the Map.
func (m *Map[K, V]) Obtain(key K, create func() V) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, found := m.values[key]; !found {
		m.set(key, create())
	}
	return m.values[key]
}

// Set stores the value for a key.
func (m *Map[K, V]) Set(key K, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.set(key, value)
}

func (m *Map[K, V]) set(key K, value V) {
	if m.values == nil {
		m.values = map[K]V{}
	}
	m.values[key] = value
}

// Forget drops the value for a key.
func (m *Map[K, V]) Forget(key K) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, key)
}
