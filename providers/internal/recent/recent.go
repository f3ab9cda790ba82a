// Package recent remembers what a provider has lately seen, in bounded memory.
package recent

import (
	"maps"
	"time"
)

// Sighting is a value, and when it was seen. The zero value stands for none.
type Sighting[V any] struct {
	Value V
	At    time.Time
}

// Map holds the last sighting for each key, for at least its life. Its owner
// does the locking, because it reads many keys at a time.
type Map[K comparable, V any] struct {
	life      time.Duration
	sightings map[K]Sighting[V]
	swept     time.Time
}

// New returns an empty Map.
func New[K comparable, V any](life time.Duration) *Map[K, V] {
	return &Map[K, V]{life: life, sightings: map[K]Sighting[V]{}}
}

// Get gives the last sighting for a key.
func (m *Map[K, V]) Get(key K) Sighting[V] { return m.sightings[key] }

// Set records a sighting. Once in each life it also drops the old ones.
func (m *Map[K, V]) Set(key K, value V, at time.Time) {
	m.sightings[key] = Sighting[V]{Value: value, At: at}
	if at.Sub(m.swept) > m.life {
		m.swept = at
		maps.DeleteFunc(m.sightings, func(_ K, last Sighting[V]) bool { return at.Sub(last.At) > m.life })
	}
}

// Delete drops the sighting for a key.
func (m *Map[K, V]) Delete(key K) { delete(m.sightings, key) }

// DeleteFunc drops the sightings whose values are wrong.
func (m *Map[K, V]) DeleteFunc(wrong func(V) bool) {
	maps.DeleteFunc(m.sightings, func(_ K, last Sighting[V]) bool { return wrong(last.Value) })
}
