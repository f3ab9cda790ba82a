package loop

import (
	"context"
	"time"
)

// Periodic is a [Controller] that runs one pass at a time: when triggered, and
// a period after the last one ended.
type Periodic struct {
	queue *Queue[struct{}]
}

// NewPeriodic returns a Periodic whose first pass waits for a trigger. A failed
// pass is retried with back-off. With a period of zero only triggers count.
func NewPeriodic(opts Options, period time.Duration, pass func(ctx context.Context) error) *Periodic {
	p := &Periodic{}
	p.queue = New(opts, func(ctx context.Context, _ struct{}) error {
		if period > 0 {
			defer p.TriggerAfter(period)
		}
		return pass(ctx)
	})
	return p
}

// Trigger asks for a pass. Triggers that come during a pass share the next one.
func (p *Periodic) Trigger() { p.queue.Add(struct{}{}) }

// TriggerAfter asks for a pass no later than after the delay.
func (p *Periodic) TriggerAfter(delay time.Duration) { p.queue.AddAfter(struct{}{}, delay) }

// Run implements [Controller].
func (p *Periodic) Run(ctx context.Context) { p.queue.Run(ctx) }

// Idle implements [Controller].
func (p *Periodic) Idle() bool { return p.queue.Idle() }
