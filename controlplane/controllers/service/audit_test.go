package service

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/isobar-k8s/isobar/controlplane/controllers"
)

func TestAuditsFallOnAFewRoundsInTheSecondHalfOfThePeriod(t *testing.T) {
	const period = 30 * time.Minute
	clock := clocktesting.NewFakeClock(time.Now())
	op := &operation{Controller: &Controller{env: controllers.Env{Clock: clock}, opts: Options{AuditPeriod: period}, started: clock.Now()}}
	rounds := sets.New[time.Time]()
	for range 1000 {
		clock.Step(100 * time.Millisecond)
		due := op.nextAudit()
		if wait := due.Sub(clock.Now()); wait < period/2 || wait > period {
			t.Fatalf("an audit is due in %s", wait)
		}
		rounds.Insert(due)
	}
	if len(rounds) < 6 || len(rounds) > 8 {
		t.Errorf("the audits fall on %d moments", len(rounds))
	}
}
