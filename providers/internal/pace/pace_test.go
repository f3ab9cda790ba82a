package pace_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/internal/pace"
)

type outcomeError pace.Outcome

func (outcomeError) Error() string { return "failed" }

func newPacer(observe func(cloudprovider.Call)) *pace.Pacer {
	return pace.New(cloudprovider.Config{Clock: clock.RealClock{}, ObserveCall: observe}, func(err error) pace.Outcome {
		outcome, _ := errors.AsType[outcomeError](err)
		return pace.Outcome(outcome)
	})
}

// failing fails in the given ways, and then succeeds.
func failing(outcomes ...pace.Outcome) func(context.Context) error {
	return func(context.Context) error {
		if len(outcomes) == 0 {
			return nil
		}
		next := outcomes[0]
		outcomes = outcomes[1:]
		return outcomeError(next)
	}
}

func TestRetriesAndMarks(t *testing.T) {
	const throttled, transient = pace.Throttled, pace.Transient
	for name, c := range map[string]struct {
		outcomes   []pace.Outcome
		idempotent bool
		calls      int
		succeeds   bool
		mark       error
	}{
		"throttled once":        {outcomes: []pace.Outcome{throttled}, calls: 2, succeeds: true},
		"always throttled":      {outcomes: []pace.Outcome{throttled, throttled, throttled, throttled, throttled, throttled}, calls: 6, mark: cloudprovider.ErrThrottled},
		"denied":                {outcomes: []pace.Outcome{pace.Denied}, calls: 1, mark: cloudprovider.ErrNotPermitted},
		"refused":               {outcomes: []pace.Outcome{pace.Refused}, calls: 1, mark: cloudprovider.ErrRefused},
		"broken write":          {outcomes: []pace.Outcome{transient}, calls: 1},
		"broken read":           {outcomes: []pace.Outcome{transient, transient}, idempotent: true, calls: 3, succeeds: true},
		"refused after a break": {outcomes: []pace.Outcome{transient, pace.Refused}, idempotent: true, calls: 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			err := newPacer(func(cloudprovider.Call) { calls++ }).Do(t.Context(), pace.Action{Name: "a", Idempotent: c.idempotent}, failing(c.outcomes...))
			marked := errors.Is(err, cloudprovider.ErrRefused)
			if calls != c.calls || (err == nil) != c.succeeds || marked != (c.mark != nil) || (marked && !errors.Is(err, c.mark)) {
				t.Errorf("%s: %d calls gave %v, refused: %t", name, calls, err, marked)
			}
		})
	}
}

func TestOnlyTheThrottledActionPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer := newPacer(func(call cloudprovider.Call) {
			if retried := call.Action == "busy" && call.Result == cloudprovider.CallSucceeded; retried != (call.Paced > 0) {
				t.Errorf("%+v", call)
			}
		})
		done := make(chan error)
		go func() { done <- pacer.Do(t.Context(), pace.Action{Name: "busy"}, failing(pace.Throttled)) }()
		synctest.Wait()
		if err := errors.Join(pacer.Do(t.Context(), pace.Action{Name: "free"}, failing()), <-done); err != nil {
			t.Error(err)
		}
	})
}

func TestBucketsPaceAndAHopelessWaitTakesNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pacer, start := newPacer(func(cloudprovider.Call) {}), time.Now()
		action := pace.Action{Name: "a", Buckets: []pace.Bucket{{Size: 1, PerSecond: 0.2}}}
		send := func(patience time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			return pacer.Do(ctx, action, failing())
		}
		first, hopeless, patient := send(time.Second), send(time.Second), send(time.Minute)
		if first != nil || !errors.Is(hopeless, cloudprovider.ErrThrottled) || patient != nil || time.Since(start) != 5*time.Second {
			t.Errorf("got %v, %v and %v in %s", first, hopeless, patient, time.Since(start))
		}
	})
}
