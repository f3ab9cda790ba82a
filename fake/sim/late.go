package sim

import (
	"slices"
	"sync"
	"time"
)

// lateEffects holds the effects of failed calls that have yet to land. A jump of
// the clock wakes timers in any order, so each call first lands those that are due.
type lateEffects struct {
	// mu is held while effects land.
	mu sync.Mutex
	// pending is sorted by due time.
	pending []lateEffect
}

type lateEffect struct {
	due  time.Time
	land func()
}

func (l *lateEffects) add(clock *Clock, delay time.Duration, land func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(l.pending, lateEffect{clock.Now().Add(delay), land})
	slices.SortStableFunc(l.pending, func(a, b lateEffect) int { return a.due.Compare(b.due) })
	clock.AfterFunc(delay, func() { l.landDue(clock) })
}

func (l *lateEffects) landDue(clock *Clock) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.pending) > 0 && !clock.Now().Before(l.pending[0].due) {
		l.pending[0].land()
		l.pending = l.pending[1:]
	}
}
