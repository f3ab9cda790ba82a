package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// AnyCall in a [Fault] matches every method.
const AnyCall = "*"

// Timing says whether and when a failed call takes effect.
type Timing string

// The timings of a fault.
const (
	// Before fails the call without effect. It is the default.
	Before Timing = "before"
	// After lets the call take effect and fails its reply.
	After Timing = "after"
	// Late fails the call at once and lets it take effect after the fault's delay.
	Late Timing = "late"
)

// Fault makes calls fail or stall.
type Fault struct {
	// Call is a method's name, or [AnyCall]. The part before a colon may be left
	// out: "CreateLoadBalancer" matches both "elb:" and "elbv2:".
	Call string `json:"call"`
	// Error is the cloud's error code to answer with. Without it the call
	// succeeds after the delay.
	Error string `json:"error,omitempty"`
	// Delay holds the call back on the cluster's clock.
	Delay  time.Duration `json:"delay,omitempty"`
	Timing Timing        `json:"timing,omitempty"`
	// Skip lets this many matching calls pass first.
	Skip int `json:"skip,omitempty"`
	// Times is the number of calls left to hit; 0 means all, until cleared.
	Times int `json:"times,omitempty"`
	// OnHit, if set, runs as a call is hit, before anything else happens to it.
	OnHit func() `json:"-"`
}

// InjectedError is the error of a call hit by a [Fault]. The simulator puts the
// code on the wire with the status that its cloud gives it.
type InjectedError struct {
	Code string
}

// Error implements error.
func (e *InjectedError) Error() string { return "injected fault " + e.Code }

func (f Fault) matches(method string) bool {
	return f.Call == AnyCall || f.Call == method || strings.HasSuffix(method, ":"+f.Call)
}

func (f Fault) validate() error {
	switch {
	case f.Error == "" && f.Delay == 0 && f.OnHit == nil:
		return errors.New("a fault needs an error code or a delay")
	case f.Delay < 0 || f.Times < 0 || f.Skip < 0:
		return errors.New("a fault's delay and counts cannot be negative")
	case !slices.Contains([]Timing{"", Before, After, Late}, f.Timing):
		return fmt.Errorf("no timing %q; the timings are %s, %s and %s", f.Timing, Before, After, Late)
	case f.Error == "" && (f.Timing == After || f.Timing == Late):
		return fmt.Errorf("a fault with the timing %q needs an error code", f.Timing)
	}
	return nil
}

// AddFault adds a fault. A call is hit by the oldest one that matches it.
func (c *Calls) AddFault(fault Fault) error {
	if err := fault.validate(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if names := slices.Sorted(maps.Keys(c.methods)); !slices.ContainsFunc(names, fault.matches) {
		return fmt.Errorf("no call %q; the calls are: %s", fault.Call, choices(names))
	}
	c.faults = append(c.faults, fault)
	return nil
}

// Faults gives the faults that can still hit a call.
func (c *Calls) Faults() []Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.faults)
}

// ClearFaults removes all faults, and releases the calls that they stall.
func (c *Calls) ClearFaults() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = nil
	close(c.cleared)
	c.cleared = make(chan struct{})
}

// hit uses up the fault, if any, that applies to this call.
func (c *Calls) hit(method string) Fault {
	for i := range c.faults {
		fault := &c.faults[i]
		if !fault.matches(method) {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		hit := *fault
		if fault.Times == 1 {
			c.faults = slices.Delete(c.faults, i, i+1)
		} else if fault.Times > 1 {
			fault.Times--
		}
		return hit
	}
	return Fault{}
}
