package storage

import (
	"context"

	"github.com/google/btree"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// GetList fills the list with shallow copies: what the items point to is shared, and must not be changed.
func (h *handle) GetList(ctx context.Context, key string, opts storage.ListOptions, list runtime.Object) error {
	selected, err := h.selection(key, opts)
	if err != nil {
		return err
	}
	exact, from, err := storage.ValidateListOptions(selected.key, versioner{}, opts)
	if err != nil {
		return err
	}
	if err := h.checkNotAhead(opts.ResourceVersion); err != nil {
		return err
	}
	if current := h.table.revision.Load(); uint64(exact) > current {
		return storage.NewTooLargeResourceVersionError(uint64(exact), current, 0)
	}
	tree, revision := h.table.snapshot(uint64(exact))
	if tree == nil {
		return expiredList(from, selected.key)
	}
	page, err := selected.page(ctx, tree, from)
	if err != nil {
		return err
	}
	if err := meta.SetList(list, page.items); err != nil {
		return err
	}
	next, remaining, err := storage.PrepareContinueToken(page.lastKey, selected.key, int64(revision),
		int64(len(page.items)+page.remaining), page.remaining > 0, opts)
	if err != nil {
		return err
	}
	return versioner{}.UpdateList(list, revision, next, remaining)
}

type page struct {
	items   []runtime.Object
	lastKey string
	// remaining counts the keys after lastKey. With a selector it stops at 1, as clients get no count then.
	remaining int
}

func (s *selection) page(ctx context.Context, tree *btree.BTreeG[*entry], from string) (page, error) {
	var p page
	counted := s.predicate.Empty()
	for e := range s.entries(tree, from) {
		if s.predicate.Limit > 0 && int64(len(p.items)) == s.predicate.Limit {
			if p.remaining++; !counted {
				break
			}
			continue
		}
		if ctx.Err() != nil {
			return p, storage.NewTimeoutError(e.key, "request did not complete within requested timeout")
		}
		obj, err := s.match(e)
		if err != nil {
			return p, err
		}
		if obj != nil {
			p.items = append(p.items, obj)
		}
		p.lastKey = e.key
	}
	return p, nil
}

// expiredList offers a client that was paging a token to go on with from the newest state.
func expiredList(from, prefix string) error {
	if from == "" {
		return apierrors.NewResourceExpired("The resourceVersion for the provided list is too old.")
	}
	expired := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. " +
		"Start a new list, or use the continue token in this response to read the rest from the newest state.")
	var err error
	if expired.ErrStatus.Continue, err = storage.EncodeContinue(from, prefix, -1); err != nil {
		return err
	}
	return expired
}
