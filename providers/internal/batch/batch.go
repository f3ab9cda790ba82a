// Package batch merges the calls of many goroutines into few.
//
// Nothing waits for a batch to fill. A caller that finds the batcher idle is
// served at once, and those that arrive meanwhile share the next call. Each
// answer therefore comes from a call that began after the question was asked.
package batch

import (
	"context"
	"sync"
)

// Func makes one call for distinct keys. It leaves out the keys that have no
// value. For an error per key, let V hold it.
type Func[K comparable, V any] func(ctx context.Context, keys []K) (map[K]V, error)

// Batcher runs a [Func] for its callers, one call at a time. It keeps no
// goroutine while idle.
type Batcher[K comparable, V any] struct {
	limit int
	call  Func[K, V]

	mu sync.Mutex
	// waiting are the rounds that have not begun, and roundOf finds them by key.
	waiting []*round[K, V]
	roundOf map[K]*round[K, V]
	running bool
}

// round is one call and the callers that wait for it.
type round[K comparable, V any] struct {
	keys    []K
	callers int
	run     func() (map[K]V, error)
	cancel  context.CancelFunc

	done   chan struct{}
	values map[K]V
	err    error
}

// Result is the answer for one key.
type Result[V any] struct {
	Value V
	// Found is false if the call returned no value for the key.
	Found bool
	Err   error
}

// New returns a Batcher that passes at most limit keys to each call.
func New[K comparable, V any](limit int, call Func[K, V]) *Batcher[K, V] {
	return &Batcher[K, V]{limit: limit, call: call, roundOf: map[K]*round[K, V]{}}
}

// Get gives the value of key, and false if the call returned none. Values are
// shared between callers. A call is cancelled only when all its callers left.
func (b *Batcher[K, V]) Get(ctx context.Context, key K) (V, bool, error) {
	result := b.GetAll(ctx, []K{key})[0]
	return result.Value, result.Found, result.Err
}

// GetAll is Get for many keys. It gives one result per key, in order.
func (b *Batcher[K, V]) GetAll(ctx context.Context, keys []K) []Result[V] {
	results := make([]Result[V], len(keys))
	for i, r := range b.join(ctx, keys) {
		select {
		case <-r.done:
			results[i].Value, results[i].Found = r.values[keys[i]]
			results[i].Err = r.err
		case <-ctx.Done():
			b.leave(r)
			results[i].Err = ctx.Err()
		}
	}
	return results
}

func (b *Batcher[K, V]) join(ctx context.Context, keys []K) []*round[K, V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	rounds := make([]*round[K, V], len(keys))
	for i, key := range keys {
		r := b.roundOf[key]
		if r == nil || r.callers == 0 {
			r = b.openRound(ctx)
			r.keys = append(r.keys, key)
			b.roundOf[key] = r
		}
		r.callers++
		rounds[i] = r
	}
	if !b.running && len(keys) > 0 {
		b.running = true
		go b.drain()
	}
	return rounds
}

// openRound gives a round that has not begun and has room for another key.
func (b *Batcher[K, V]) openRound(ctx context.Context) *round[K, V] {
	if n := len(b.waiting); n > 0 {
		if last := b.waiting[n-1]; last.callers > 0 && len(last.keys) < b.limit {
			return last
		}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r := &round[K, V]{cancel: cancel, done: make(chan struct{})}
	r.run = func() (map[K]V, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		return b.call(ctx, r.keys)
	}
	b.waiting = append(b.waiting, r)
	return r
}

func (b *Batcher[K, V]) leave(r *round[K, V]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if r.callers--; r.callers == 0 {
		r.cancel()
	}
}

func (b *Batcher[K, V]) drain() {
	for r := b.next(); r != nil; r = b.next() {
		r.values, r.err = r.run()
		r.cancel()
		close(r.done)
	}
}

func (b *Batcher[K, V]) next() *round[K, V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiting) == 0 {
		b.running = false
		return nil
	}
	r := b.waiting[0]
	b.waiting[0], b.waiting = nil, b.waiting[1:]
	for _, key := range r.keys {
		if b.roundOf[key] == r {
			delete(b.roundOf, key)
		}
	}
	return r
}

// Shared turns a read with no arguments, such as a listing, into one that
// concurrent callers share.
func Shared[V any](read func(ctx context.Context) (V, error)) func(ctx context.Context) (V, error) {
	b := New(1, func(ctx context.Context, _ []struct{}) (map[struct{}]V, error) {
		value, err := read(ctx)
		return map[struct{}]V{{}: value}, err
	})
	return func(ctx context.Context) (V, error) {
		value, _, err := b.Get(ctx, struct{}{})
		return value, err
	}
}
