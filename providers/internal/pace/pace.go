// Package pace sends a provider's requests within the cloud's rate limits,
// retries those that can be retried, and reports each one.
package pace

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 10 * time.Second
	// A throttled request had no effect, so it is worth more tries than one that broke.
	throttledAttempts = 6
	transientAttempts = 3
)

var errQueueTooLong = errors.New("too many requests are waiting for its rate limit")

// Outcome is what an error says about a request.
type Outcome int

// The outcomes of a failed request.
const (
	// Unknown may or may not have taken effect, and is not sent again.
	Unknown Outcome = iota
	// Transient is Unknown, but an idempotent request is sent again.
	Transient
	// Throttled was turned away by a rate limit.
	Throttled
	// Denied was turned away for lack of permission.
	Denied
	// Refused was turned away for any other reason.
	Refused
)

// Bucket is one of the cloud's token buckets. Equal values are the same bucket.
type Bucket struct {
	Name      string
	Size      int
	PerSecond float64
}

func (b Bucket) newLimiter() *rate.Limiter { return rate.NewLimiter(rate.Limit(b.PerSecond), b.Size) }

// Action is one method of a cloud's API.
type Action struct {
	Name string
	// Buckets each give one token per request. Actions may share them.
	Buckets []Bucket
	// Idempotent is true if sending the request twice does no harm.
	Idempotent bool
}

// Pacer sends the requests of one provider.
type Pacer struct {
	clock    clock.Clock
	observe  func(cloudprovider.Call)
	classify func(error) Outcome
	limiters memo.Map[Bucket, *rate.Limiter]

	mu     sync.Mutex
	pauses map[string]pause
}

// pause holds back one throttled action, and no other.
type pause struct {
	length time.Duration
	until  time.Time
}

// New returns a Pacer that reads the cloud's errors with classify.
func New(cfg cloudprovider.Config, classify func(error) Outcome) *Pacer {
	return &Pacer{clock: cfg.Clock, observe: cfg.ObserveCall, classify: classify, pauses: map[string]pause{}}
}

// Do calls send when quota allows, and again if it is throttled or, being
// idempotent, breaks. The error wraps send's and is marked for the controller.
func (p *Pacer) Do(ctx context.Context, action Action, send func(ctx context.Context) error) error {
	// After an attempt with an unknown outcome, a refusal proves nothing about the whole.
	uncertain := false
	for attempt := 1; ; attempt++ {
		queued := p.clock.Now()
		if err := p.await(ctx, action); err != nil {
			return p.mark(action, err, Refused, uncertain)
		}
		outcome, err := p.attempt(ctx, action, queued, send)
		switch {
		case err == nil:
			return nil
		case outcome == Throttled && attempt < throttledAttempts:
		case outcome == Transient && action.Idempotent && attempt < transientAttempts:
			uncertain = true
			if loop.Sleep(ctx, p.clock, wait.Jitter(firstPause*time.Duration(attempt), 1)) != nil {
				return p.mark(action, err, outcome, uncertain)
			}
		default:
			return p.mark(action, err, outcome, uncertain)
		}
	}
}

func (p *Pacer) attempt(ctx context.Context, action Action, queued time.Time, send func(context.Context) error) (Outcome, error) {
	sent := p.clock.Now()
	err := send(ctx)
	call := cloudprovider.Call{Action: action.Name, Result: cloudprovider.CallSucceeded, Paced: sent.Sub(queued), Duration: p.clock.Since(sent)}
	outcome := Unknown
	if err != nil {
		outcome, call.Result = p.classify(err), cloudprovider.CallFailed
	}
	if outcome == Throttled {
		call.Result = cloudprovider.CallThrottled
	}
	p.adjustPause(action, outcome == Throttled)
	p.observe(call)
	return outcome, err
}

func (p *Pacer) await(ctx context.Context, action Action) error {
	if err := loop.Sleep(ctx, p.clock, p.pauseOf(action).until.Sub(p.clock.Now())); err != nil {
		return err
	}
	// One bucket after the other, so that a request queued behind a slow bucket
	// holds no token of a bucket that faster actions share.
	for _, bucket := range action.Buckets {
		now := p.clock.Now()
		token := p.limiters.Obtain(bucket, bucket.newLimiter).ReserveN(now, 1)
		// Only the newest reservation can be given back in full. Had each caller
		// kept one until its deadline, a long queue would starve for good.
		if deadline, set := ctx.Deadline(); set && token.DelayFrom(now) > max(time.Until(deadline), 0) {
			token.CancelAt(now)
			return cloudprovider.Throttled(maxPause, errQueueTooLong)
		}
		if err := loop.Sleep(ctx, p.clock, token.DelayFrom(now)); err != nil {
			token.CancelAt(p.clock.Now())
			return err
		}
	}
	return nil
}

func (p *Pacer) pauseOf(action Action) pause {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pauses[action.Name]
}

func (p *Pacer) adjustPause(action Action, throttled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, last := p.clock.Now(), p.pauses[action.Name]
	switch {
	case now.Before(last.until):
		// Requests that were in flight together count as one piece of news.
	case throttled:
		length := min(max(2*last.length, firstPause), maxPause)
		p.pauses[action.Name] = pause{length: length, until: now.Add(wait.Jitter(length, 0.5))}
	default:
		delete(p.pauses, action.Name)
	}
}

func (p *Pacer) mark(action Action, err error, outcome Outcome, uncertain bool) error {
	err = fmt.Errorf("%s: %w", action.Name, err)
	switch {
	case uncertain && errors.Is(err, errQueueTooLong):
		return fmt.Errorf("%s: %w", action.Name, errQueueTooLong)
	case uncertain:
		return err
	case outcome == Throttled:
		return cloudprovider.WithRemedy(cloudprovider.Throttled(max(p.pauseOf(action).length, firstPause), err),
			"raise the rate limit of "+action.Name+", or slow the account's other callers")
	case outcome == Denied:
		return cloudprovider.WithRemedy(cloudprovider.NotPermitted(err), "allow "+action.Name+" for the controller manager's identity")
	case outcome == Refused:
		return cloudprovider.Refused(err)
	default:
		return err
	}
}
