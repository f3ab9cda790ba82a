package sim

import (
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
)

// Clock runs with real time and can also jump ahead, so that a cluster works
// unattended and a test still need not wait out a grace period. The zero value
// shows the real time.
type Clock struct {
	ahead atomic.Int64

	mu     sync.Mutex
	timers map[*timer]struct{}
}

var _ clock.WithTickerAndDelayedExecution = (*Clock)(nil)

// Advance moves the clock ahead and fires the timers that became due. A ticker
// fires once, however many periods were skipped.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead.Add(int64(d))
	for t := range c.timers {
		t.real.Reset(t.due.Sub(c.Now()))
	}
}

// Now gives the real time plus all advances.
func (c *Clock) Now() time.Time { return time.Now().Add(time.Duration(c.ahead.Load())) }

// Since is like [time.Since].
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// After is like [time.After].
func (c *Clock) After(d time.Duration) <-chan time.Time { return c.NewTimer(d).C() }

// Sleep is like [time.Sleep].
func (c *Clock) Sleep(d time.Duration) { <-c.After(d) }

// Tick is like [time.Tick], but its ticker is never collected.
func (c *Clock) Tick(d time.Duration) <-chan time.Time { return c.NewTicker(d).C() }

// NewTimer is like [time.NewTimer].
func (c *Clock) NewTimer(d time.Duration) clock.Timer {
	return c.start(&timer{fired: make(chan time.Time, 1)}, d)
}

// AfterFunc is like [time.AfterFunc].
func (c *Clock) AfterFunc(d time.Duration, f func()) clock.Timer {
	return c.start(&timer{call: f}, d)
}

// NewTicker is like [time.NewTicker].
func (c *Clock) NewTicker(d time.Duration) clock.Ticker {
	return ticker{c.start(&timer{fired: make(chan time.Time, 1), period: d}, d)}
}

func (c *Clock) start(t *timer, d time.Duration) *timer {
	t.clock = c
	t.Reset(d)
	return t
}

// timer is a real timer that Advance winds forward. It is pending while it is
// in its clock's set, whose lock guards due and real.
type timer struct {
	clock  *Clock
	fired  chan time.Time
	call   func()
	period time.Duration

	due  time.Time
	real *time.Timer
}

func (t *timer) C() <-chan time.Time { return t.fired }

func (t *timer) Stop() bool {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	return t.cancel()
}

func (t *timer) Reset(d time.Duration) bool {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	pending := t.cancel()
	t.arm(d)
	return pending
}

func (t *timer) arm(d time.Duration) {
	if t.clock.timers == nil {
		t.clock.timers = map[*timer]struct{}{}
	}
	t.clock.timers[t] = struct{}{}
	t.due = t.clock.Now().Add(d)
	t.real = time.AfterFunc(d, t.fire)
}

func (t *timer) disarm() bool {
	_, pending := t.clock.timers[t]
	if pending {
		t.real.Stop()
		delete(t.clock.timers, t)
	}
	return pending
}

// cancel also takes back a time that has not been received, as package time does.
func (t *timer) cancel() (pending bool) {
	pending = t.disarm()
	select {
	case <-t.fired:
		return true
	default:
		return pending
	}
}

func (t *timer) fire() {
	if t.expire() && t.call != nil {
		t.call()
	}
}

// expire is false for a real timer that lost a race with Stop or Reset.
func (t *timer) expire() bool {
	t.clock.mu.Lock()
	defer t.clock.mu.Unlock()
	now := t.clock.Now()
	if now.Before(t.due) || !t.disarm() {
		return false
	}
	select {
	case t.fired <- now:
	default:
	}
	if t.period > 0 {
		t.arm(t.period)
	}
	return true
}

type ticker struct{ *timer }

func (t ticker) Stop() { t.timer.Stop() }
