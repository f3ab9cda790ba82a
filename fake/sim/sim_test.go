package sim_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestClockRunsAndJumps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, clock, began := NewWithT(t), &sim.Clock{}, time.Now()
		soon, later, stopped, ticker := clock.NewTimer(time.Hour), clock.NewTimer(3*time.Hour), clock.NewTimer(time.Hour), clock.NewTicker(time.Minute)
		defer ticker.Stop()
		g.Expect(stopped.Stop()).To(BeTrue())

		clock.Advance(2 * time.Hour)
		synctest.Wait()
		g.Expect([]int{len(soon.C()), len(later.C()), len(stopped.C()), len(ticker.C())}).To(Equal([]int{1, 0, 0, 1}))
		<-later.C()
		g.Expect(time.Since(began)).To(Equal(time.Hour))
		g.Expect(clock.Since(began)).To(Equal(3 * time.Hour))
	})
}

func TestTimerGivesNoTimeFromBeforeAResetOrStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, clock := NewWithT(t), &sim.Clock{}
		reset, stopped := clock.NewTimer(time.Minute), clock.NewTimer(time.Minute)
		clock.Advance(time.Minute)
		synctest.Wait()
		g.Expect([]bool{reset.Reset(time.Hour), stopped.Stop()}).To(HaveEach(BeTrue()))
		g.Expect(stopped.C()).To(BeEmpty())
		began := clock.Now()
		g.Expect((<-reset.C()).Sub(began)).To(Equal(time.Hour))
	})
}

// counter is an API with one write, which counts its effects.
type counter struct {
	*sim.Calls
	clock   *sim.Clock
	effects chan struct{}
}

func newCounter(limits ...sim.Limit) counter {
	c := counter{clock: &sim.Clock{}, effects: make(chan struct{}, 10)}
	c.Calls = sim.NewCalls(c.clock)
	c.Declare(sim.Method{Name: "api:Add", Write: true, Limits: limits})
	return c
}

func (c counter) add(ctx context.Context) error {
	_, err := sim.Serve(ctx, c.Calls, "api:Add", func() (struct{}, error) {
		c.effects <- struct{}{}
		return struct{}{}, nil
	})
	return err
}

func TestFaultTimings(t *testing.T) {
	for timing, effects := range map[sim.Timing][2]int{sim.Before: {0, 0}, sim.After: {1, 1}, sim.Late: {0, 1}} {
		synctest.Test(t, func(t *testing.T) {
			g, c := NewWithT(t), newCounter()
			g.Expect(c.AddFault(sim.Fault{Call: "Add", Error: "Boom", Timing: timing, Delay: time.Second})).To(Succeed())
			g.Expect(c.add(t.Context())).To(MatchError(&sim.InjectedError{Code: "Boom"}))
			g.Expect(c.effects).To(HaveLen(effects[0]), timing)
			c.clock.Advance(time.Second)
			synctest.Wait()
			g.Expect(c.effects).To(HaveLen(effects[1]), timing)
		})
	}
}

func TestALateEffectLandsBeforeTheCallsAfterIt(t *testing.T) {
	g, c := NewWithT(t), newCounter()
	g.Expect(c.AddFault(sim.Fault{Call: "Add", Error: "Boom", Timing: sim.Late, Delay: time.Hour, Times: 1})).To(Succeed())
	g.Expect(c.add(t.Context())).NotTo(Succeed())
	c.clock.Advance(time.Hour)
	g.Expect(sim.Serve(t.Context(), c.Calls, "api:Add", func() (int, error) { return len(c.effects), nil })).To(Equal(1))
}

func TestFaultSkipsAndRunsOut(t *testing.T) {
	g, c := NewWithT(t), newCounter()
	g.Expect(c.AddFault(sim.Fault{Call: sim.AnyCall, Error: "Boom", Skip: 1, Times: 2})).To(Succeed())
	var failed []bool
	for range 4 {
		failed = append(failed, c.add(t.Context()) != nil)
	}
	g.Expect(failed).To(Equal([]bool{false, true, true, false}))
	g.Expect(c.Faults()).To(BeEmpty())
}

func TestBadFaultsSayWhatIsValid(t *testing.T) {
	g, c := NewWithT(t), newCounter()
	g.Expect(c.AddFault(sim.Fault{Call: "Ad", Error: "Boom"})).To(MatchError(`no call "Ad"; the calls are: api:Add`))
	g.Expect(c.AddFault(sim.Fault{Call: "Add"})).To(MatchError(ContainSubstring("needs an error code or a delay")))
	g.Expect(c.AddFault(sim.Fault{Call: "Add", Error: "Boom", Timing: "soon"})).To(MatchError(ContainSubstring("before, after and late")))
}

func TestThrottledCallTakesNoTokenAndIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, c := NewWithT(t), newCounter(sim.FixedWindow(2, time.Minute), sim.TokenBucket(1, 1))
		for _, passes := range []bool{true, true, false} {
			g.Expect(c.add(t.Context()) == nil).To(Equal(passes))
			g.Expect(c.add(t.Context())).To(MatchError(sim.ErrThrottled))
			c.clock.Advance(time.Second)
		}
		c.clock.Advance(time.Minute)
		g.Expect(c.add(t.Context())).To(Succeed())
		g.Expect(c.Reset()).To(Equal(sim.Counts{Writes: 7, Throttled: 4, ByCall: map[string]int{"api:Add": 7}}))
		g.Expect(c.Counts().Writes).To(BeZero())
	})
}
