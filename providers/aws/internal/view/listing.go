package view

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Listing is a [Snapshot] of all resources of one kind, with their [Journal].
type Listing[V any] struct {
	snapshot *Snapshot[*answer[V]]
	journal  *Journal[map[string]V]
}

// answer is what one read found. Plans wait for quota with it in hand, so a
// copy for each would take memory by the square of the number of Services.
type answer[V any] struct {
	read map[string]V

	mu sync.Mutex
	// current is read with one version of the journal replayed.
	current map[string]V
	version int
}

// NewListing returns a Listing that has not read yet.
func NewListing[V any](clk clock.PassiveClock, read func(context.Context) (map[string]V, error)) *Listing[V] {
	return &Listing[V]{
		journal: NewJournal[map[string]V](clk),
		snapshot: NewSnapshot(clk, func(ctx context.Context) (*answer[V], error) {
			resources, err := read(ctx)
			return &answer[V]{read: resources, current: resources}, err
		}),
	}
}

// Get gives the resources by a read that began after since. Callers share the
// map, and must not change it.
func (l *Listing[V]) Get(ctx context.Context, since time.Time) (map[string]V, error) {
	a, err := l.snapshot.Get(ctx, since)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if version := l.journal.version(); version != a.version {
		a.current, a.version = maps.Clone(a.read), version
		l.CatchUp(a.current)
	}
	return a.current, nil
}

// CatchUp brings a copy of a map from Get up to date with the writes made since.
func (l *Listing[V]) CatchUp(resources map[string]V) { l.journal.Replay("", resources) }

// Add notes that a resource was created.
func (l *Listing[V]) Add(key string, value V) {
	l.journal.Record("", func(resources map[string]V) {
		if _, shown := resources[key]; !shown {
			resources[key] = value
		}
	})
}

// Edit notes that a resource was changed. The edit gets a shallow copy, so it
// must replace the maps and slices that it wants to change.
func (l *Listing[V]) Edit(key string, edit func(*V)) {
	l.journal.Record("", func(resources map[string]V) {
		if value, shown := resources[key]; shown {
			edit(&value)
			resources[key] = value
		}
	})
}

// Remove notes that a resource was deleted.
func (l *Listing[V]) Remove(key string) {
	l.journal.Record("", func(resources map[string]V) { delete(resources, key) })
}
