package storage

import (
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/btree"
)

// A resource's history keeps its newest changes within both limits, but never fewer than the minimum.
const (
	maxHistoryChanges = 20_000
	maxHistoryBytes   = 16 << 20
	minHistoryChanges = 32
)

const treeDegree = 16

// change is one write.
type change struct {
	revision      uint64
	before, after record
}

// size counts what the change keeps alive: its new state is counted by the next change.
func (c change) size() int { return len(c.before.data) }

// table holds the objects, history and watchers of one resource. It never calls a codec that can
// block, so an unreachable conversion webhook holds no lock.
type table struct {
	// revision is shared by all tables. While mu is held, every write to this table up to it is complete.
	revision *atomic.Uint64

	mu           sync.RWMutex
	entries      *btree.BTreeG[*entry]
	history      []change
	historyBytes int
	// compacted is the oldest revision that can still be listed, or watched from.
	compacted uint64
	watchers  watcherIndex
}

func newTable(revision *atomic.Uint64) *table {
	return &table{revision: revision, entries: btree.NewG(treeDegree, func(a, b *entry) bool { return a.key < b.key })}
}

func keyed(key string) *entry { return &entry{record: record{key: key}} }

// get gives nil for a key that does not exist.
func (t *table) get(key string) *entry {
	t.mu.RLock()
	defer t.mu.RUnlock()
	e, _ := t.entries.Get(keyed(key))
	return e
}

// swap replaces before, which is nil for a create, with data, which is nil for a delete.
// It gives nil, and changes nothing, if before is no longer the newest state.
func (t *table) swap(key string, before *entry, data []byte, ttl time.Duration) *event {
	t.mu.Lock()
	defer t.mu.Unlock()
	if current, _ := t.entries.Get(keyed(key)); current != before {
		return nil
	}
	revision := t.revision.Add(1)
	if before != nil && before.expiry != nil {
		before.expiry.Stop()
	}
	after := entryOf(record{key, revision, data})
	if after == nil {
		t.entries.Delete(before)
	} else {
		t.entries.ReplaceOrInsert(after)
	}
	if ttl > 0 {
		after.expiry = time.AfterFunc(ttl, func() { t.swap(key, after, nil, 0) })
	}
	t.remember(change{revision, before.recordOrZero(), after.recordOrZero()})
	e := &event{key: key, revision: revision, before: before, after: after}
	t.watchers.notify(e)
	return e
}

func (t *table) remember(c change) {
	t.history = append(t.history, c)
	t.historyBytes += c.size()
	for len(t.history) > maxHistoryChanges || t.historyBytes > maxHistoryBytes && len(t.history) > minHistoryChanges {
		t.compact(t.history[0].revision)
	}
}

// compact forgets the changes up to a revision. The caller holds mu.
func (t *table) compact(revision uint64) {
	for len(t.history) > 0 && t.history[0].revision <= revision {
		t.historyBytes -= t.history[0].size()
		t.history[0] = change{}
		t.history = t.history[1:]
	}
	t.compacted = revision
}

// since gives the changes after a revision. The caller holds mu.
func (t *table) since(revision uint64) []change {
	return t.history[sort.Search(len(t.history), func(i int) bool { return t.history[i].revision > revision }):]
}

// snapshot gives the objects as they were at a revision, or the newest for 0, and that revision.
// The tree is nil if the revision is compacted.
func (t *table) snapshot(revision uint64) (*btree.BTreeG[*entry], uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if revision == 0 {
		return t.entries.Clone(), t.revision.Load()
	}
	if revision < t.compacted {
		return nil, revision
	}
	tree := t.entries.Clone()
	later := t.since(revision)
	for i := len(later) - 1; i >= 0; i-- {
		if before := entryOf(later[i].before); before != nil {
			tree.ReplaceOrInsert(before)
		} else {
			tree.Delete(keyed(later[i].after.key))
		}
	}
	return tree, revision
}

func (t *table) stopExpiry() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.entries.Ascend(func(e *entry) bool {
		if e.expiry != nil {
			e.expiry.Stop()
		}
		return true
	})
}
