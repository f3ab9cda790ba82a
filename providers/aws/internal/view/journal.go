package view

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Lag is how long a write is assumed to be missing from reads.
const Lag = time.Minute

// Journal holds the writes of the last [Lag], as edits to what a read returns.
// An edit must do no harm to a read that shows its write already.
type Journal[V any] struct {
	clock clock.PassiveClock

	mu    sync.Mutex
	edits map[string][]func(V)
	// order has one entry per edit, oldest first.
	order []entry
	// changes counts the edits that have come, and those that have gone.
	changes int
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
	j.changes++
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

// version stays the same for as long as the journal does.
func (j *Journal[V]) version() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.expire()
	return j.changes
}

func (j *Journal[V]) expire() {
	for ; len(j.order) > 0 && j.clock.Since(j.order[0].at) >= Lag; j.order = j.order[1:] {
		j.changes++
		key := j.order[0].key
		if edits := j.edits[key]; len(edits) > 1 {
			edits[0], j.edits[key] = nil, edits[1:]
		} else {
			delete(j.edits, key)
		}
	}
}
