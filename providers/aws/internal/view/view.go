// Package view lets many plans share one read of AWS, and shows each plan the
// provider's own writes while AWS's reads still lag behind them.
package view

import (
	"context"
	"maps"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

// Lag is how long a write is assumed to be missing from reads.
const Lag = time.Minute

// Snapshot is the latest answer to one read.
type Snapshot[V any] struct {
	refresh func(context.Context) (V, error)

	mu    sync.Mutex
	value V
	began time.Time
}

// NewSnapshot returns a Snapshot that has not read yet.
func NewSnapshot[V any](clk clock.PassiveClock, read func(context.Context) (V, error)) *Snapshot[V] {
	s := &Snapshot[V]{}
	s.refresh = batch.Shared(func(ctx context.Context) (V, error) {
		began := clk.Now()
		value, err := read(ctx)
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.value, s.began = value, began
		}
		return value, err
	})
	return s
}

// Get gives the answer of a read that began after since. It must not be changed.
func (s *Snapshot[V]) Get(ctx context.Context, since time.Time) (V, error) {
	s.mu.Lock()
	value, began := s.value, s.began
	s.mu.Unlock()
	if began.After(since) {
		return value, nil
	}
	return s.refresh(ctx)
}

// Journal holds the writes of the last [Lag], as edits to what a read returns.
// An edit must do no harm to a read that shows its write already.
type Journal[V any] struct {
	clock clock.PassiveClock

	mu    sync.Mutex
	edits map[string][]func(V)
	// order has one entry per edit, oldest first.
	order []entry
}

type entry struct {
	key string
	at  time.Time
}

// NewJournal returns an empty Journal.
func NewJournal[V any](clk clock.PassiveClock) *Journal[V] {
	return &Journal[V]{clock: clk, edits: map[string][]func(V){}}
}

// Record notes a successful write to the resource that key names.
func (j *Journal[V]) Record(key string, edit func(V)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.expire()
	j.edits[key] = append(j.edits[key], edit)
	j.order = append(j.order, entry{key, j.clock.Now()})
}

// Replay applies a resource's recent writes to a read of it.
func (j *Journal[V]) Replay(key string, read V) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.expire()
	for _, edit := range j.edits[key] {
		edit(read)
	}
}

func (j *Journal[V]) expire() {
	for ; len(j.order) > 0 && j.clock.Since(j.order[0].at) >= Lag; j.order = j.order[1:] {
		key := j.order[0].key
		if edits := j.edits[key]; len(edits) > 1 {
			edits[0], j.edits[key] = nil, edits[1:]
		} else {
			delete(j.edits, key)
		}
	}
}

// Listing is a [Snapshot] of all resources of one kind, with their [Journal].
type Listing[V any] struct {
	snapshot *Snapshot[map[string]V]
	journal  *Journal[map[string]V]
}

// NewListing returns a Listing that has not read yet.
func NewListing[V any](clk clock.PassiveClock, read func(context.Context) (map[string]V, error)) *Listing[V] {
	return &Listing[V]{NewSnapshot(clk, read), NewJournal[map[string]V](clk)}
}

// Get gives the resources by a read that began after since. The map is the
// caller's, but what its values refer to is shared.
func (l *Listing[V]) Get(ctx context.Context, since time.Time) (map[string]V, error) {
	shared, err := l.snapshot.Get(ctx, since)
	if err != nil {
		return nil, err
	}
	resources := maps.Clone(shared)
	l.CatchUp(resources)
	return resources, nil
}

// CatchUp brings a map from Get up to date with the writes made since.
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
