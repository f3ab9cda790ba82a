// Package view lets many plans share one read of AWS, and shows each plan the
// provider's own writes while AWS's reads still lag behind them.
package view

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

// Snapshot is the latest answer to one read.
type Snapshot[V any] struct {
	refresh func(context.Context) (V, error)

	mu    sync.Mutex
	value V
	began time.Time
}

// NewSnapshot returns a Snapshot that has not read yet.
func NewSnapshot[V any](clk clock.PassiveClock, read func(context.Context) (V, error)) *Snapshot[V] {
	s := &Snapshot[V]{}
	s.refresh = batch.Shared(func(ctx context.Context) (V, error) {
		began := clk.Now()
		value, err := read(ctx)
		if err == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.value, s.began = value, began
		}
		return value, err
	})
	return s
}

// Get gives the answer of a read that began after since. It must not be changed.
func (s *Snapshot[V]) Get(ctx context.Context, since time.Time) (V, error) {
	s.mu.Lock()
	value, began := s.value, s.began
	s.mu.Unlock()
	if began.After(since) {
		return value, nil
	}
	return s.refresh(ctx)
}
