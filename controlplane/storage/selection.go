package storage

import (
	"iter"
	"strings"

	"github.com/google/btree"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/storage"
)

// selection is the objects that a list or a watch asks for.
type selection struct {
	handle *handle
	// key is a prefix if it ends in a slash.
	key       string
	predicate storage.SelectionPredicate
	// field, if set, is one of the resource's Fields, which must have this value.
	field, value string
}

func (h *handle) selection(key string, opts storage.ListOptions) (*selection, error) {
	key, err := storage.PrepareKey(h.Prefix, key, opts.Recursive)
	if err != nil {
		return nil, err
	}
	s := &selection{handle: h, key: key, predicate: opts.Predicate}
	if !opts.Recursive {
		s.key = strings.TrimSuffix(key, "/")
	}
	if selector := opts.Predicate.Field; selector != nil {
		for _, requirement := range selector.Requirements() {
			if value, exact := selector.RequiresExactMatch(requirement.Field); exact && h.Fields[requirement.Field] != nil {
				s.field, s.value = requirement.Field, value
				break
			}
		}
	}
	return s, nil
}

func (s *selection) covers(key string) bool {
	return key == s.key || strings.HasSuffix(s.key, "/") && strings.HasPrefix(key, s.key)
}

// entries walks the keys that the selection covers, in order, starting at from.
func (s *selection) entries(tree *btree.BTreeG[*entry], from string) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		tree.AscendGreaterOrEqual(keyed(max(from, s.key)), func(e *entry) bool { return s.covers(e.key) && yield(e) })
	}
}

// match gives the entry's shared object, or nil if there is no entry or it is not selected.
func (s *selection) match(e *entry) (runtime.Object, error) {
	if e == nil {
		return nil, nil
	}
	obj, err := e.shared(s.handle)
	if err != nil || s.field != "" && s.handle.Fields[s.field](obj) != s.value {
		return nil, err
	}
	if matches, err := s.predicate.Matches(obj); err != nil || !matches {
		return nil, err
	}
	return obj, nil
}
