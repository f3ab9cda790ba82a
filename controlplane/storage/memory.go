package storage

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/apiserver/pkg/storage"
)

type versioner = storage.APIObjectVersioner

// Memory is a [Backend] that lives and dies with the process.
//
// As in etcd, one counter numbers the writes to all resources. Each resource has its own lock,
// history and watchers, so a busy one neither delays another nor shortens its history.
type Memory struct {
	revision atomic.Uint64

	mu     sync.Mutex
	tables map[string]*table
}

// NewMemory gives an empty store.
func NewMemory() *Memory {
	m := &Memory{tables: map[string]*table{}}
	m.revision.Store(1) // to clients, 0 means "any"
	return m
}

// Open implements [Backend].
func (m *Memory) Open(r Resource) (storage.Interface, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.tables[r.Prefix] == nil {
		m.tables[r.Prefix] = newTable(&m.revision)
	}
	return &handle{Resource: r, table: m.tables[r.Prefix]}, nil
}

// Check implements [Backend].
func (m *Memory) Check(context.Context) error { return nil }

// Close implements [Backend]. Watches end with their contexts.
func (m *Memory) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, t := range m.tables {
		t.stopExpiry()
	}
}
