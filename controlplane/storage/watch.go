package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/btree"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/util/flowcontrol"
)

const (
	// A watcher that falls further behind than either limit is dropped. Its client watches again.
	maxQueuedEvents = 50_000
	maxQueuedBytes  = 128 << 20

	// resultBuffer lets the HTTP handler write many events for each flush.
	resultBuffer = 128

	bookmarkInterval = time.Minute
	// lastBookmarkLead is how long before its deadline a watch gets a bookmark to resume from.
	lastBookmarkLead = 2 * time.Second
)

// watcher is one watch. Writers add to its queue and never wait; its goroutine does the rest.
type watcher struct {
	*selection
	// from is the revision that the client has seen.
	from   uint64
	result chan watch.Event
	stop   context.CancelFunc
	wake   chan struct{}

	mu          sync.Mutex
	queue       []*event
	queuedBytes int
	dropped     bool
}

func (h *handle) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	selected, err := h.selection(key, opts)
	if err != nil {
		return nil, err
	}
	from, err := versioner{}.ParseResourceVersion(opts.ResourceVersion)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	w := &watcher{selection: selected, from: from, result: make(chan watch.Event, resultBuffer), stop: stop, wake: make(chan struct{}, 1)}
	initial, err := w.subscribe(opts)
	flowcontrol.WatchInitialized(ctx)
	go func() {
		defer close(w.result)
		defer stop()
		if err == nil {
			defer w.unsubscribe()
			err = w.run(ctx, initial, opts.SendInitialEvents != nil)
		}
		if ctx.Err() == nil {
			_ = w.send(ctx, watch.Error, statusOf(err)) // fails only when nobody listens
		}
	}()
	return w, nil
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.result }
func (w *watcher) Stop()                          { w.stop() }

// subscribe starts the queue. It gives the objects to send first, if the client asked for them.
func (w *watcher) subscribe(opts storage.ListOptions) (initial *btree.BTreeG[*entry], err error) {
	t := w.handle.table
	t.mu.Lock()
	defer t.mu.Unlock()
	wantsInitial := w.from == 0
	if opts.SendInitialEvents != nil {
		wantsInitial = *opts.SendInitialEvents
	}
	switch now := t.revision.Load(); {
	case wantsInitial && w.from > now:
		return nil, storage.NewTooLargeResourceVersionError(w.from, now, 1)
	case wantsInitial:
		initial, w.from = t.entries.Clone(), now
	case w.from == 0:
		w.from = now
	case w.from < t.compacted:
		return nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", w.from, t.compacted))
	}
	for _, c := range t.since(w.from) {
		if key := cmp.Or(c.after.key, c.before.key); w.covers(key) {
			w.queue = append(w.queue, &event{key: key, revision: c.revision, before: entryOf(c.before), after: entryOf(c.after)})
		}
	}
	t.watchers.add(w)
	return initial, nil
}

func (w *watcher) unsubscribe() {
	t := w.handle.table
	t.mu.Lock()
	defer t.mu.Unlock()
	t.watchers.remove(w)
}

func (w *watcher) enqueue(e *event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dropped || e.revision <= w.from || !w.covers(e.key) {
		return
	}
	w.queue, w.queuedBytes = append(w.queue, e), w.queuedBytes+e.size()
	if len(w.queue) > maxQueuedEvents || w.queuedBytes > maxQueuedBytes {
		w.queue, w.dropped = nil, true
		w.stop()
	}
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// run ends only with an error: that of ctx, or of a codec.
func (w *watcher) run(ctx context.Context, initial *btree.BTreeG[*entry], markInitialEnd bool) error {
	if initial != nil {
		if err := w.sendInitial(ctx, initial, markInitialEnd); err != nil {
			return err
		}
	}
	bookmark := time.NewTimer(untilBookmark(ctx))
	defer bookmark.Stop()
	if !w.predicate.AllowWatchBookmarks {
		bookmark.Stop()
	}
	for {
		batch, err := w.take(ctx)
		if err != nil {
			return err
		}
		if err := w.sendChanges(ctx, batch); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-w.wake:
		case <-bookmark.C:
			if err := w.sendProgress(ctx); err != nil {
				return err
			}
			bookmark.Reset(untilBookmark(ctx))
		}
	}
}

func untilBookmark(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		if last := time.Until(deadline) - lastBookmarkLead; last > 0 {
			return min(last, bookmarkInterval)
		}
	}
	return bookmarkInterval
}

// take empties the queue. It fails for a dropped watcher, whose queue has a gap.
func (w *watcher) take(ctx context.Context) ([]*event, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	batch := w.queue
	w.queue, w.queuedBytes = nil, 0
	return batch, ctx.Err()
}

func statusOf(err error) *metav1.Status {
	var known apierrors.APIStatus
	if !errors.As(err, &known) {
		known = apierrors.NewInternalError(err)
	}
	return new(known.Status())
}
