package cloudprovider_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

func TestApplyRunsIndependentChangesAtOnce(t *testing.T) {
	var plan cloudprovider.Plan
	meeting := make(chan struct{})
	var met []string
	first := plan.Add(cloudprovider.Change{Do: func(context.Context) error { meeting <- struct{}{}; return nil }})
	second := plan.Add(cloudprovider.Change{Do: func(context.Context) error { <-meeting; met = append(met, "both"); return nil }})
	plan.Add(cloudprovider.Change{Do: func(context.Context) error { met = append(met, "last"); return nil }}, first, nil, second)

	g := NewWithT(t)
	g.Expect(plan.Apply(t.Context())).To(Succeed())
	g.Expect(met).To(Equal([]string{"both", "last"}))
}

func TestFailureStopsOnlyWhatComesAfterIt(t *testing.T) {
	var plan cloudprovider.Plan
	broken, ran := errors.New("broken"), make(chan string, 3)
	step := func(name string) cloudprovider.Change {
		return cloudprovider.Change{Do: func(context.Context) error { ran <- name; return nil }}
	}
	failed := plan.Add(cloudprovider.Change{Verb: cloudprovider.Update, Resource: "pool a", Do: func(context.Context) error { return broken }})
	plan.Add(step("grandchild"), plan.Add(step("child"), failed))
	plan.Add(step("bystander"))

	g := NewWithT(t)
	g.Expect(plan.Apply(t.Context())).To(And(MatchError(broken), MatchError("update pool a: broken")))
	g.Expect(ran).To(And(HaveLen(1), Receive(Equal("bystander"))))
}

func TestApplyTellsWhatMayYetTakeEffect(t *testing.T) {
	timeout := errors.New("timeout")
	for _, test := range []struct {
		verb                   cloudprovider.Verb
		err                    error
		unknown, createUnknown bool
	}{
		{cloudprovider.Create, timeout, true, true},
		{cloudprovider.Create, cloudprovider.Pending(time.Second, timeout), true, true},
		{cloudprovider.Delete, timeout, true, false},
		{cloudprovider.Create, cloudprovider.Refused(timeout), false, false},
		{cloudprovider.Create, cloudprovider.Throttled(time.Second, timeout), false, false},
		{cloudprovider.Create, cloudprovider.NotPermitted(timeout), false, false},
	} {
		var plan cloudprovider.Plan
		plan.Add(cloudprovider.Change{Verb: test.verb, Do: func(context.Context) error { return test.err }})
		NewWithT(t).Expect(plan.Apply(t.Context())).To(And(HaveField("Unknown", test.unknown), HaveField("CreateUnknown", test.createUnknown)), "%+v", test)
	}
}

func TestApplyStartsNothingOnceCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var plan cloudprovider.Plan
	first := plan.Add(cloudprovider.Change{Do: func(context.Context) error { cancel(); return nil }})
	plan.Add(cloudprovider.Change{Verb: cloudprovider.Create, Do: func(context.Context) error { return errors.New("it ran") }}, first)
	NewWithT(t).Expect(plan.Apply(ctx)).To(And(MatchError(context.Canceled), HaveField("Unknown", false)))
}

func TestMarksSurviveWrapping(t *testing.T) {
	cause := errors.New("slow down")
	err := fmt.Errorf("call: %w", cloudprovider.WithRemedy(cloudprovider.Throttled(time.Minute, cause), "raise the limit"))
	delay, asked := cloudprovider.RetryAfter(err)

	g := NewWithT(t)
	g.Expect(err).To(And(MatchError("call: slow down"), MatchError(cause), MatchError(cloudprovider.ErrThrottled), Not(MatchError(cloudprovider.ErrInvalid))))
	g.Expect(asked).To(BeTrue())
	g.Expect(delay).To(Equal(time.Minute))
	g.Expect(cloudprovider.Remedy(err)).To(Equal("raise the limit"))
}

func TestLoadBalancerName(t *testing.T) {
	svc := &v1.Service{ObjectMeta: metav1.ObjectMeta{UID: "01234567-89ab-cdef-0123-456789abcdef"}}
	NewWithT(t).Expect(cloudprovider.LoadBalancerName(svc)).To(Equal("a0123456789abcdef0123456789abcde"))
}

func TestSourceRanges(t *testing.T) {
	ranges := func(annotation string, spec ...string) ([]netip.Prefix, error) {
		return cloudprovider.SourceRanges(&v1.Service{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1.AnnotationLoadBalancerSourceRangesKey: annotation}},
			Spec:       v1.ServiceSpec{LoadBalancerSourceRanges: spec},
		})
	}
	printed := func(text string) OmegaMatcher {
		return WithTransform(func(all []netip.Prefix) string { return fmt.Sprint(all) }, Equal(text))
	}
	g := NewWithT(t)
	g.Expect(ranges(" ")).To(printed("[0.0.0.0/0]"))
	g.Expect(ranges("192.0.2.9/24 , 10.0.0.0/8,192.0.2.0/24")).To(printed("[10.0.0.0/8 192.0.2.0/24]"))
	g.Expect(ranges("10.0.0.0/8", " 172.16.0.0/12")).To(printed("[172.16.0.0/12]"))
	// The API server takes leading zeros, and reads them as decimal.
	g.Expect(ranges("", "010.001.0.0/16")).To(printed("[10.1.0.0/16]"))
	_, err := ranges("10.0.0.1")
	g.Expect(err).To(And(MatchError(cloudprovider.ErrInvalid), MatchError(ContainSubstring(`source-ranges: "10.0.0.1"`))))
}
