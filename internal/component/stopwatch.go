package component

import (
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Stopwatch measures for how long things have been in a state. It counts from
// first sight, because objects carry wall time and the clock may jump.
type Stopwatch[K comparable] struct {
	clock clock.PassiveClock

	mu    sync.Mutex
	since map[K]sighting
}

type sighting struct {
	state string
	at    time.Time
}

// NewStopwatch returns a stopwatch on the clock.
func NewStopwatch[K comparable](clk clock.PassiveClock) *Stopwatch[K] {
	return &Stopwatch[K]{clock: clk, since: map[K]sighting{}}
}

// Elapsed gives the time since key was first seen in this state. Another state
// than at the last call starts the count again.
func (s *Stopwatch[K]) Elapsed(key K, state string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, found := s.since[key]
	if !found || seen.state != state {
		s.since[key] = sighting{state, s.clock.Now()}
		return 0
	}
	return s.clock.Since(seen.at)
}

// Forget ends the count for key.
func (s *Stopwatch[K]) Forget(key K) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.since, key)
}
