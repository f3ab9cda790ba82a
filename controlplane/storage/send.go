package storage

import (
	"context"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/storage"
)

// send stops for good once ctx ends, so that a client never sees an event after a gap.
func (w *watcher) send(ctx context.Context, kind watch.EventType, obj runtime.Object) error {
	select {
	case w.result <- watch.Event{Type: kind, Object: obj}:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (w *watcher) sendInitial(ctx context.Context, tree *btree.BTreeG[*entry], markEnd bool) error {
	for e := range w.entries(tree, "") {
		obj, err := w.match(e)
		if obj != nil {
			err = w.send(ctx, watch.Added, obj.DeepCopyObject())
		}
		if err != nil {
			return err
		}
	}
	if !markEnd || !w.predicate.AllowWatchBookmarks {
		return nil
	}
	end := w.handle.New()
	if err := storage.AnnotateInitialEventsEndBookmark(end); err != nil {
		return err
	}
	return w.sendBookmark(ctx, end, w.from)
}

// sendChange tells the change as the selector sees it: an object that stops matching is deleted.
func (w *watcher) sendChange(ctx context.Context, e *event) error {
	after, err := w.match(e.after)
	if err != nil {
		return err
	}
	// Without a selector, an update needs no look at the state before it.
	before := after
	if after == nil || e.before == nil || !w.predicate.Empty() {
		if before, err = w.match(e.before); err != nil {
			return err
		}
	}
	kind, obj := watch.Modified, after
	switch {
	case before == nil && after == nil:
		return nil
	case before == nil:
		kind = watch.Added
	case after == nil:
		kind, obj = watch.Deleted, before
	}
	if obj, err = e.object(w.handle, obj, kind == watch.Deleted); err != nil {
		return err
	}
	return w.send(ctx, kind, obj)
}

// sendProgress sends a bookmark at the newest revision, after the events that lead up to it.
func (w *watcher) sendProgress(ctx context.Context) error {
	t := w.handle.table
	t.mu.RLock()
	revision := max(t.revision.Load(), w.from)
	batch, err := w.take(ctx)
	t.mu.RUnlock()
	if err != nil {
		return err
	}
	if err := w.sendChanges(ctx, batch); err != nil {
		return err
	}
	return w.sendBookmark(ctx, w.handle.New(), revision)
}

func (w *watcher) sendChanges(ctx context.Context, batch []*event) error {
	for i, e := range batch {
		if err := w.sendChange(ctx, e); err != nil {
			return err
		}
		batch[i] = nil
	}
	return nil
}

func (w *watcher) sendBookmark(ctx context.Context, obj runtime.Object, revision uint64) error {
	if err := (versioner{}).UpdateObject(obj, revision); err != nil {
		return err
	}
	return w.send(ctx, watch.Bookmark, obj)
}
