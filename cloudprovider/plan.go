package cloudprovider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Verb is the kind of a change.
type Verb string

// The kinds of change. Use Create for whatever a deletion would have to undo,
// a rule in a shared group included.
const (
	Create Verb = "create"
	Update Verb = "update"
	Delete Verb = "delete"
)

// Change is one write, described before it is made.
type Change struct {
	Verb Verb `json:"verb"`
	// Resource is the kind and the name, such as "target group web".
	Resource string `json:"resource"`
	// Detail says what differs, such as "port 80 -> 8080".
	Detail string `json:"detail,omitempty"`
	// Disruptive marks a change that interrupts traffic.
	Disruptive bool `json:"disruptive,omitempty"`
	// Blind marks a change that is made without knowing whether anything
	// differs, which is all that an adapted provider can offer. It is not drift.
	Blind bool `json:"blind,omitempty"`
	// Do makes the change. It may read what the changes before it stored.
	Do func(ctx context.Context) error `json:"-"`

	after []*Change
	done  chan struct{}
	// made and err are set before done is closed. A skipped change has neither.
	made bool
	err  error
}

// String describes the change in one line.
func (c *Change) String() string {
	if c.Detail == "" {
		return fmt.Sprintf("%s %s", c.Verb, c.Resource)
	}
	return fmt.Sprintf("%s %s (%s)", c.Verb, c.Resource, c.Detail)
}

// Warning is something that the user should hear of, though the plan goes on.
type Warning struct {
	// Reason is an Event reason in UpperCamelCase.
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Plan holds the changes between what is and what should be. The zero value is
// an empty plan. It is built by one goroutine and applied at most once; Warn
// and RecheckAfter may also be called by its changes.
type Plan struct {
	// Status gives the Service's status once the changes are made. Before that
	// it gives what is known already.
	Status func() v1.LoadBalancerStatus
	// Finalizers are those of [LoadBalancerTraits.Finalizers] that the Service
	// needs. They are stored before the first change; the rest go after the last.
	Finalizers []string

	changes []*Change

	mu       sync.Mutex
	warnings []Warning
	recheck  time.Duration
}

// Add appends a change that runs once all of after have succeeded, and returns
// it for use in later calls. A nil in after stands for a change that was not
// needed, and is ignored.
func (p *Plan) Add(change Change, after ...*Change) *Change {
	change.after = slices.DeleteFunc(slices.Clone(after), func(c *Change) bool { return c == nil })
	change.done = make(chan struct{})
	p.changes = append(p.changes, &change)
	return &change
}

// Changes gives the changes in the order in which they were added.
func (p *Plan) Changes() []*Change { return slices.Clone(p.changes) }

// Deletes reports whether any of the changes is a [Delete].
func (p *Plan) Deletes() bool {
	return slices.ContainsFunc(p.changes, func(c *Change) bool { return c.Verb == Delete })
}

// Warn adds a warning, which becomes an Event on the Service.
func (p *Plan) Warn(reason, format string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.warnings = append(p.warnings, Warning{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// Warnings gives the warnings so far.
func (p *Plan) Warnings() []Warning {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.warnings)
}

// RecheckAfter asks for a new full plan after the delay even if this one
// succeeds, as when a backend cannot be added yet. The shortest delay wins.
func (p *Plan) RecheckAfter(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recheck == 0 || delay < p.recheck {
		p.recheck = delay
	}
}

// Recheck gives the delay asked for with RecheckAfter, if any.
func (p *Plan) Recheck() (time.Duration, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.recheck, p.recheck > 0
}

// Apply makes the changes, independent ones at once, and returns when none is
// running. A failure stops only the changes that come after it. The error is
// an [*ApplyError].
func (p *Plan) Apply(ctx context.Context) error {
	var running sync.WaitGroup
	for _, change := range p.changes {
		running.Go(func() { change.run(ctx) })
	}
	running.Wait()

	var failed ApplyError
	for _, change := range p.changes {
		if change.err == nil {
			continue
		}
		failed.Errors = append(failed.Errors, fmt.Errorf("%s %s: %w", change.Verb, change.Resource, change.err))
		if !errors.Is(change.err, ErrRefused) {
			failed.Unknown = true
			failed.CreateUnknown = failed.CreateUnknown || change.Verb == Create
		}
	}
	if len(failed.Errors) == 0 {
		return nil
	}
	return &failed
}

func (c *Change) run(ctx context.Context) {
	defer close(c.done)
	for _, earlier := range c.after {
		<-earlier.done
		if !earlier.made {
			return
		}
	}
	if err := ctx.Err(); err != nil {
		c.err = Refused(err)
		return
	}
	c.err = c.Do(ctx)
	c.made = c.err == nil
}

// ApplyError holds the failures of one [Plan.Apply].
type ApplyError struct {
	// Errors has one entry per failed change.
	Errors []error
	// Unknown is true if a failed change may yet take effect, and CreateUnknown
	// if that change is a create.
	Unknown, CreateUnknown bool
}

// Error gives the first few failures in one line.
func (e *ApplyError) Error() string {
	const shown = 3
	var texts []string
	for _, err := range e.Errors[:min(len(e.Errors), shown)] {
		texts = append(texts, err.Error())
	}
	if more := len(e.Errors) - shown; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(texts, "; ")
}

// Unwrap gives the failures.
func (e *ApplyError) Unwrap() []error { return e.Errors }
