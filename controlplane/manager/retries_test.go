package manager_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// recheckingBalancers ask for a recheck in every full plan, while delay is not zero.
type recheckingBalancers struct {
	cloudprovider.LoadBalancers
	cloudprovider.LoadBalancerLister
	delay *atomic.Int64
}

func (b recheckingBalancers) Plan(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*cloudprovider.Plan, error) {
	plan, err := b.LoadBalancers.Plan(ctx, svc, backends)
	if err == nil {
		plan.RecheckAfter(time.Duration(b.delay.Load()))
	}
	return plan, err
}

func TestRechecksThatKeepComingBackOff(t *testing.T) {
	const asked = 15 * time.Second
	h := start(t)
	h.recheck.Store(int64(asked))
	h.expose("web")
	plansIn := func(total time.Duration) int {
		h.ResetCalls()
		h.pass(total, int(total/asked))
		return h.Calls().ByCall["DescribeLoadBalancer"]
	}
	h.Expect(plansIn(3 * asked)).To(Equal(3))
	h.Expect(plansIn(10 * asked)).To(BeNumerically("<", 5))

	// News starts the count again.
	h.patchService("web", `{"metadata":{"annotations":{"edited":"yes"}}}`)
	h.Settle(t)
	h.Expect(plansIn(asked)).To(Equal(1))
}

// invalidate gives a Service that has a load balancer a fault that only an edit cures.
func (h *harness) invalidate(name string) {
	h.patchService(name, `{"spec":{"loadBalancerIP":"192.0.2.1"}}`)
	h.expectEvent(name, "SyncLoadBalancerFailed")
	h.Settle(h.t)
}

func TestFailedBackendUpdateOfAnInvalidServiceIsRetried(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.invalidate("web")
	h.AddFault(t, sim.Fault{Call: "UpdatePool", Error: "InternalError", Times: 2})
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.expectEvent("web", "UpdateLoadBalancerFailed")
	h.pass(time.Minute, 3)
	h.Expect(h.backends()).To(HaveLen(4))
}

func TestNodesDoNotCutShortTheBackOffOfAFailingCreate(t *testing.T) {
	h := start(t)
	h.AddFault(t, sim.Fault{Call: "DescribeLoadBalancer", Error: "InternalError"})
	h.addService("web")
	h.pass(time.Hour, 10)
	h.ResetCalls()
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.Settle(t)
	h.Expect(h.Calls().ByCall).NotTo(HaveKey("DescribeLoadBalancer"))
}

func TestCleanupKeepsWhatOthersAddMeanwhile(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.invalidate("web")
	hit := make(chan struct{})
	h.AddFault(t, sim.Fault{Call: "DeleteLoadBalancer", Delay: 24 * time.Hour, Times: 1, OnHit: func() { close(hit) }})
	h.patchService("web", `{"spec":{"type":"ClusterIP"}}`)
	h.Eventually(hit).Should(BeClosed())

	svc := h.service("web")
	svc.Finalizers = append(svc.Finalizers, "example.com/other")
	meta.SetStatusCondition(&svc.Status.Conditions, metav1.Condition{Type: "Other", Status: metav1.ConditionTrue, Reason: "Other"})
	h.Expect(h.Client().CoreV1().Services("default").UpdateStatus(t.Context(), svc, metav1.UpdateOptions{})).NotTo(BeNil())
	h.ClearFaults()
	h.Settle(t)
	h.Expect(h.service("web")).To(And(
		HaveField("Finalizers", ConsistOf("example.com/other")), HaveField("Status.Conditions", ConsistOf(HaveField("Type", "Other")))))
}

func TestNamesakeIsToldWhatItWaitsFor(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.AddFault(t, sim.Fault{Call: "DeleteLoadBalancer", Error: "InternalError"})
	h.deleteService("web")
	h.patchService("web", `{"metadata":{"finalizers":null}}`)
	h.addService("web")
	h.expectEvent("web", "SyncLoadBalancerFailed: .*earlier Service of this name.*InternalError")
}
