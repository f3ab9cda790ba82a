package conformance_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance/simulated"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestEveryCheckCatchesAMistake(t *testing.T) {
	mistakes := slices.Concat(instanceMistakes, balancerMistakes, routeMistakes)
	tried := 0
	for _, check := range conformance.Checks() {
		before := tried
		for _, m := range mistakes {
			if m.check == check.Name {
				tried++
				t.Run(m.check+"/"+m.name, func(t *testing.T) { m.expectCaught(t, check) })
			}
		}
		if tried == before {
			t.Errorf("no mistake shows that %s can fail", check.Name)
		}
	}
	if tried != len(mistakes) {
		t.Errorf("%d mistakes name no check", len(mistakes)-tried)
	}
}

func (m mistake) expectCaught(t *testing.T, check conformance.Check) {
	t.Parallel()
	cloud := simulated.Fake()
	cloud.Factory = func(access sim.Access) cloudprovider.Factory { return m.flaw.breaks(access.Factory) }
	harness := cloud.Harness(t)
	if m.says == "had not returned" {
		harness.CancelTimeout = 50 * time.Millisecond
	}
	if err := check.Run(t.Context(), harness); err == nil || !strings.Contains(err.Error(), m.says) {
		t.Errorf("got %v, want a failure that says %q", err, m.says)
	}
}

// A run on a real account must leave nothing to pay for.
func TestFullHarnessSkipsNothingAndLeavesNothing(t *testing.T) {
	for _, check := range conformance.Checks() {
		harness := simulated.Fake().Harness(t)
		if err := check.Run(t.Context(), harness); err != nil {
			t.Errorf("%s: %v", check.Name, err)
		}
		if left := harness.Resources(); len(left) > 0 {
			t.Errorf("%s left %v", check.Name, left)
		}
	}
}

func TestSmallestHarnessSkipsWhatNeedsAHook(t *testing.T) {
	full := simulated.Fake().Harness(t)
	smallest := conformance.Harness{Provider: full.Provider, Instances: full.Instances}
	passed := 0
	for _, check := range conformance.Checks() {
		if err := check.Run(t.Context(), smallest); err == nil {
			passed++
		} else if !errors.Is(err, conformance.ErrSkipped) || !strings.Contains(err.Error(), "the harness has no ") {
			t.Errorf("%s: %v", check.Name, err)
		}
	}
	if passed != 15 {
		t.Errorf("%d checks passed, want the 15 that need no hook", passed)
	}
}

func TestIncompleteHarnessFails(t *testing.T) {
	full := simulated.Fake().Harness(t)
	for says, harness := range map[string]conformance.Harness{
		"no Provider":  {Instances: full.Instances},
		"at least 2":   {Provider: full.Provider, Instances: full.Instances[:1]},
		"Instances[1]": {Provider: full.Provider, Instances: []conformance.Instance{full.Instances[0], {NodeName: "b"}}},
	} {
		if err := conformance.Checks()[0].Run(t.Context(), harness); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want a failure that says %q", err, says)
		}
	}
}

func TestAHookThatEndsTheTestLeavesNothing(t *testing.T) {
	harness := simulated.Fake().Harness(t)
	harness.Trace = func(conformance.Packet) ([]conformance.Arrival, error) {
		runtime.Goexit() // As t.Fatal does.
		return nil, nil
	}
	checks := conformance.Checks()
	traffic := checks[slices.IndexFunc(checks, func(c conformance.Check) bool { return c.Name == "LoadBalancers/Traffic" })]
	var test sync.WaitGroup
	test.Go(func() { t.Errorf("the check returned %v", traffic.Run(t.Context(), harness)) })
	test.Wait()
	if left := harness.Resources(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}
