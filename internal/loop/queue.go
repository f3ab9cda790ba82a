// Package loop runs controllers: work queues with their workers, and waits on
// an injected clock.
package loop

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
)

// moment is the longest delay that is not idleness: it only gathers work, or lets
// a cache catch up after a conflict.
const moment = 250 * time.Millisecond

// Controller is anything that keeps a part of the cluster in order.
type Controller interface {
	// Run works until ctx ends, and returns when all its goroutines have. It is
	// called exactly once, after the informers that it asked for are full.
	Run(ctx context.Context)
	// Idle reports that no work is queued, running or due in a moment.
	Idle() bool
}

// Options shape a [Queue].
type Options struct {
	// Name labels the queue's logs and metrics.
	Name  string
	Clock clock.WithTicker
	// Workers is the most syncs that run at once; 1 by default. An idle worker
	// costs nothing.
	Workers int
	// A key that keeps failing waits from MinBackoff (5 ms by default), doubling
	// up to MaxBackoff (5 minutes).
	MinBackoff, MaxBackoff time.Duration
}

// Queue is a [Controller] that syncs keys. A key is never synced twice at
// once, and one added during its sync is synced again afterwards.
type Queue[K comparable] struct {
	name      string
	workers   int
	batchSize int
	sync      func(context.Context, []K) []error
	keys      workqueue.TypedDelayingInterface[K]
	backoff   workqueue.TypedRateLimiter[K]
	// unfinished counts the keys that are queued or being synced.
	unfinished atomic.Int64

	clock clock.PassiveClock
	// gathering is when the last key that was delayed by a moment is due.
	gathering atomic.Pointer[time.Time]
}

// New returns a queue that syncs one key at a time. An error is logged, and
// the key is retried with back-off.
func New[K comparable](opts Options, sync func(ctx context.Context, key K) error) *Queue[K] {
	return NewBatched(opts, 1, func(ctx context.Context, keys []K) []error {
		return []error{sync(ctx, keys[0])}
	})
}

// NewBatched returns a queue that hands sync up to size keys that are ready,
// without waiting for more. Sync gives one error per key, in order.
func NewBatched[K comparable](opts Options, size int, sync func(ctx context.Context, keys []K) []error) *Queue[K] {
	q := &Queue[K]{name: opts.Name, workers: max(opts.Workers, 1), batchSize: size, sync: sync, clock: opts.Clock}
	q.gathering.Store(&time.Time{})
	ready := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[K]{
		Name:  opts.Name,
		Queue: countingQueue[K]{workqueue.DefaultQueue[K](), &q.unfinished},
	})
	q.keys = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[K]{Name: opts.Name, Clock: opts.Clock, Queue: ready})
	q.backoff = workqueue.NewTypedItemExponentialFailureRateLimiter[K](cmp.Or(opts.MinBackoff, 5*time.Millisecond), cmp.Or(opts.MaxBackoff, 5*time.Minute))
	return q
}

// Add asks for key to be synced.
func (q *Queue[K]) Add(key K) { q.keys.Add(key) }

// AddAfter asks for key to be synced after the delay. Of several delays for
// one key only the earliest counts, so a sync sets again what it still needs.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) {
	if due := q.clock.Now().Add(delay); delay <= moment && due.After(*q.gathering.Load()) {
		q.gathering.Store(&due)
	}
	q.keys.AddAfter(key, delay)
}

// Failures counts the syncs of key that have failed in a row.
func (q *Queue[K]) Failures(key K) int { return q.backoff.NumRequeues(key) }

// Idle implements [Controller].
func (q *Queue[K]) Idle() bool {
	return q.unfinished.Load() == 0 && q.clock.Now().After(*q.gathering.Load())
}

// Run implements [Controller].
func (q *Queue[K]) Run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() {
		<-ctx.Done()
		q.keys.ShutDown()
	})
	slots := make(chan struct{}, q.workers)
	for {
		// The slot comes first, so that keys gather while all workers are busy.
		slots <- struct{}{}
		keys := q.take()
		if len(keys) == 0 || ctx.Err() != nil {
			return
		}
		running.Go(func() {
			defer func() { <-slots }()
			q.process(ctx, keys)
		})
	}
}

// take waits for one key and adds those that are ready. Run is the only
// consumer, so Get cannot block after Len has seen a key.
func (q *Queue[K]) take() []K {
	var keys []K
	for len(keys) == 0 || (len(keys) < q.batchSize && q.keys.Len() > 0) {
		key, closed := q.keys.Get()
		if closed {
			break
		}
		keys = append(keys, key)
	}
	return keys
}

func (q *Queue[K]) process(ctx context.Context, keys []K) {
	for i, err := range q.sync(ctx, keys) {
		key := keys[i]
		if err == nil {
			q.backoff.Forget(key)
		} else if ctx.Err() == nil {
			klog.FromContext(ctx).V(1).Info("Sync failed and will be retried", "queue", q.name, "key", key, "err", err)
			q.AddAfter(key, q.backoff.When(key))
		}
		q.keys.Done(key)
		q.unfinished.Add(-1)
	}
}

// countingQueue counts a key as it becomes ready, under the work queue's lock.
type countingQueue[K comparable] struct {
	workqueue.Queue[K]
	count *atomic.Int64
}

func (c countingQueue[K]) Push(key K) {
	c.count.Add(1)
	c.Queue.Push(key)
}
