package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/isobar-k8s/isobar/internal/loop"
)

// keptRecords bounds the log of a cluster that runs for ever. Counts are exact.
const keptRecords = 10_000

// ErrThrottled is the error of a call that a [Limit] turned away.
var ErrThrottled = errors.New("rate limit exceeded")

// Method is one method of a simulated API.
type Method struct {
	// Name is how faults and counts refer to it, such as "ec2:DescribeInstances".
	Name  string
	Write bool
	// Latency passes before the call takes effect.
	Latency time.Duration
	// Limits must all have room for a call to pass.
	Limits []Limit
}

// Counts are the calls since the start or the last reset. Reads and Writes
// include the calls that failed or were throttled.
type Counts struct {
	Reads     int            `json:"reads"`
	Writes    int            `json:"writes"`
	Throttled int            `json:"throttled"`
	ByCall    map[string]int `json:"byCall"`
}

// Record is one finished call.
type Record struct {
	Time  time.Time `json:"time"`
	Call  string    `json:"call"`
	Write bool      `json:"write,omitempty"`
	Error string    `json:"error,omitempty"`
}

// String gives the call in one line.
func (r Record) String() string {
	return strings.TrimSpace(r.Time.Format("15:04:05.000") + " " + r.Call + " " + r.Error)
}

// Calls is the door to a simulated API. It counts and logs each call, and
// applies rate limits, latency and faults.
type Calls struct {
	clock *Clock
	late  lateEffects

	mu      sync.Mutex
	methods map[string]Method
	faults  []Fault
	cleared chan struct{}
	// stalls has the end of each stall that is under way.
	stalls  map[*admitted]time.Time
	counts  Counts
	records []Record
}

// NewCalls returns a Calls with no methods.
func NewCalls(clock *Clock) *Calls {
	return &Calls{
		clock:   clock,
		methods: map[string]Method{},
		cleared: make(chan struct{}),
		stalls:  map[*admitted]time.Time{},
		counts:  Counts{ByCall: map[string]int{}},
	}
}

// Declare adds methods, or replaces those of the same names.
func (c *Calls) Declare(methods ...Method) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, method := range methods {
		c.methods[method.Name] = method
	}
}

// Declared reports whether there is a method of that name.
func (c *Calls) Declared(name string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, declared := c.methods[name]
	return declared
}

// Serve runs effect as one call of a declared method. Besides effect's own
// error it can give [ErrThrottled], an [*InjectedError] or the context's error.
// A fault can run effect after Serve has returned, so effect must not use the
// request or its writer.
func Serve[T any](ctx context.Context, calls *Calls, method string, effect func() (T, error)) (T, error) {
	var result T
	call, err := calls.admit(method)
	if err == nil {
		result, err = run(ctx, calls, call, effect)
	}
	calls.record(call.Method, err)
	return result, err
}

// admitted is a call that has passed the rate limits.
type admitted struct {
	Method
	fault   Fault
	cleared <-chan struct{}
}

func (c *Calls) admit(name string) (admitted, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	method, declared := c.methods[name]
	if !declared {
		return admitted{Method: Method{Name: name}}, fmt.Errorf("the call %s is not simulated", name)
	}
	c.counts.ByCall[name]++
	if method.Write {
		c.counts.Writes++
	} else {
		c.counts.Reads++
	}
	now := c.clock.Now()
	if slices.ContainsFunc(method.Limits, func(limit Limit) bool { return !limit.Available(now) }) {
		return admitted{Method: method}, ErrThrottled
	}
	for _, limit := range method.Limits {
		limit.Take(now)
	}
	return admitted{Method: method, fault: c.hit(name), cleared: c.cleared}, nil
}

func run[T any](ctx context.Context, calls *Calls, call admitted, effect func() (T, error)) (T, error) {
	var none T
	fault := call.fault
	if fault.OnHit != nil {
		fault.OnHit()
	}
	// The caller of a failed call never learns how its effect went.
	unheard := func() { _, _ = effect() }
	if fault.Timing == Late {
		calls.late.add(calls.clock, fault.Delay, unheard)
		return none, &InjectedError{Code: fault.Error}
	}
	if err := calls.wait(ctx, call); err != nil {
		return none, err
	}
	calls.late.landDue(calls.clock)
	if fault.Error == "" {
		return effect()
	}
	if fault.Timing == After {
		unheard()
	}
	return none, &InjectedError{Code: fault.Error}
}

// wait lets the stall and the latency pass. Only a stall ends with its caller:
// a real cloud finishes the requests that it has accepted.
func (c *Calls) wait(ctx context.Context, call admitted) error {
	if call.fault.Delay > 0 {
		if err := c.stall(ctx, call); err != nil {
			return err
		}
	}
	return loop.Sleep(context.WithoutCancel(ctx), c.clock, call.Latency)
}

func (c *Calls) stall(ctx context.Context, call admitted) error {
	timer := c.clock.NewTimer(call.fault.Delay)
	c.mu.Lock()
	c.stalls[&call] = c.clock.Now().Add(call.fault.Delay)
	c.mu.Unlock()
	defer func() {
		timer.Stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.stalls, &call)
	}()
	select {
	case <-timer.C():
	case <-call.cleared:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

// LongestStall gives how much longer faults will hold back the calls under way.
func (c *Calls) LongestStall() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	var longest time.Duration
	for _, end := range c.stalls {
		longest = max(longest, -c.clock.Since(end))
	}
	return longest
}

func (c *Calls) record(method Method, err error) {
	record := Record{Time: c.clock.Now(), Call: method.Name, Write: method.Write}
	if err != nil {
		record.Error = err.Error()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(err, ErrThrottled) {
		c.counts.Throttled++
	}
	if len(c.records) == keptRecords {
		c.records = c.records[1:]
	}
	c.records = append(c.records, record)
}

// Counts gives the counts so far.
func (c *Calls) Counts() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := c.counts
	counts.ByCall = maps.Clone(counts.ByCall)
	return counts
}

// Reset gives the counts so far and sets them to zero. The log stays.
func (c *Calls) Reset() Counts {
	c.mu.Lock()
	defer c.mu.Unlock()
	counts := c.counts
	c.counts = Counts{ByCall: map[string]int{}}
	return counts
}

// Log gives the latest calls, oldest first.
func (c *Calls) Log() []Record {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.records)
}
