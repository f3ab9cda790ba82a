package aws_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestCreateLoadBalancerHasABucketOfTen(t *testing.T) {
	f := startRealistic(t)
	inputs, errs := make([]*elbv2.CreateLoadBalancerInput, 12), make([]error, 12)
	for i := range inputs {
		inputs[i] = f.nlbInput(fmt.Sprint("lb", i))
	}
	var burst sync.WaitGroup
	for i, in := range inputs {
		burst.Go(func() { _, errs[i] = f.elbv2.CreateLoadBalancer(t.Context(), in) })
	}
	burst.Wait()
	f.Expect(errs).To(ContainElement(beRefused("Throttling", "Rate exceeded", "StatusCode: 400")))
	f.Expect(f.Calls.Counts()).To(And(HaveField("Writes", 12), HaveField("Throttled", 2)))
	f.Expect(errOf(f.elb.CreateLoadBalancer(t.Context(), f.classicInput("web")))).To(Succeed(), "the classic API has buckets of its own")

	f.Clock.Advance(5 * time.Second)
	created := must(f.elbv2.CreateLoadBalancer(t.Context(), f.nlbInput("late"))).LoadBalancers[0]
	f.Expect(created.State.Code).To(Equal(v2types.LoadBalancerStateEnumProvisioning))
}

func TestDrainingOneBucketSparesOtherActions(t *testing.T) {
	f := startRealistic(t)
	f.Eventually(func() error {
		f.Expect(f.account.Drain("ec2:DescribeInstances")).To(Succeed())
		return errOf(f.ec2.DescribeInstances(t.Context(), nil))
	}, time.Minute).Should(beRefused("RequestLimitExceeded", "StatusCode: 503"))
	f.Expect(f.listZones()).To(Succeed())
	f.Expect(errOf(f.admin().ec2.DescribeInstances(t.Context(), nil))).To(Succeed())
	f.Expect(f.account.Drain("DescribeNothing")).To(MatchError(ContainSubstring("no token bucket")))
}

func TestOneGoodReadDoesNotPromiseTheNext(t *testing.T) {
	f := start(t, aws.WithDelays(aws.Delays{Stale: time.Hour, StaleShare: 0.5}))
	in := &ec2.DescribeSecurityGroupsInput{GroupIds: []string{f.group("new")}}
	reads := func(as *fixture) (outcomes string) {
		for range 20 {
			outcomes += "[" + codeOf(errOf(as.ec2.DescribeSecurityGroups(t.Context(), in))) + "]"
		}
		return outcomes
	}
	f.Expect(reads(f)).To(ContainSubstring("[][InvalidGroup.NotFound]"))
	f.Expect(reads(f.admin())).NotTo(ContainSubstring("NotFound"))
	f.Clock.Advance(time.Hour)
	f.Expect(reads(f)).NotTo(ContainSubstring("NotFound"))
}

func TestFaultAfterTheEffect(t *testing.T) {
	f := start(t)
	f.Expect(f.Calls.AddFault(sim.Fault{Call: "CreateSecurityGroup", Error: "InternalError", Timing: sim.After, Times: 1})).To(Succeed())
	f.Expect(errOf(f.createGroup("web"))).To(beRefused("InternalError", "StatusCode: 500"))
	f.Expect(errOf(f.createGroup("web"))).To(beRefused("InvalidGroup.Duplicate"))
}
