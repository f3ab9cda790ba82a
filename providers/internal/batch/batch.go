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

	mu      sync.Mutex
	waiting []*round[K, V]
	running bool
}

// round is one call and the callers that wait for it.
type round[K comparable, V any] struct {
	keys    []K
	has     map[K]bool
	callers int
	run     func() (map[K]V, error)
	cancel  context.CancelFunc

	done   chan struct{}
	values map[K]V
	err    error
}

// New returns a Batcher that passes at most limit keys to each call.
func New[K comparable, V any](limit int, call Func[K, V]) *Batcher[K, V] {
	return &Batcher[K, V]{limit: limit, call: call}
}

// Get gives the value of key, and false if the call returned none. Values are
// shared between callers. A call is cancelled only when all its callers left.
func (b *Batcher[K, V]) Get(ctx context.Context, key K) (V, bool, error) {
	r := b.join(ctx, key)
	select {
	case <-r.done:
		value, found := r.values[key]
		return value, found, r.err
	case <-ctx.Done():
		b.leave(r)
		var none V
		return none, false, ctx.Err()
	}
}

func (b *Batcher[K, V]) join(ctx context.Context, key K) *round[K, V] {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.openRound(ctx, key)
	r.callers++
	if !r.has[key] {
		r.has[key] = true
		r.keys = append(r.keys, key)
	}
	if !b.running {
		b.running = true
		go b.drain()
	}
	return r
}

// openRound gives a round that has not begun and has room for key.
func (b *Batcher[K, V]) openRound(ctx context.Context, key K) *round[K, V] {
	if n := len(b.waiting); n > 0 {
		if last := b.waiting[n-1]; last.callers > 0 && (last.has[key] || len(last.keys) < b.limit) {
			return last
		}
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	r := &round[K, V]{has: map[K]bool{}, cancel: cancel, done: make(chan struct{})}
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
	b.waiting = b.waiting[1:]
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
