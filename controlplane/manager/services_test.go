package manager_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/fakecloud"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const auditPeriod = 30 * time.Minute

func TestHungServiceDelaysNoOther(t *testing.T) {
	h := start(t)
	hit := make(chan struct{})
	h.AddFault(t, sim.Fault{Call: "CreateLoadBalancer", Delay: 24 * time.Hour, Times: 1, OnHit: func() { close(hit) }})
	h.addService("hung")
	h.Eventually(hit).Should(BeClosed())

	h.addService("other")
	h.Eventually(h.service).WithArguments("other").Should(hasAddress)
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.Eventually(h.backends).Should(HaveLen(4))
	h.deleteService("other")
	h.Eventually(h.service).WithArguments("other").Should(BeNil())
	h.Expect(h.service("hung")).NotTo(hasAddress)
}

func TestEditsDuringAnOperationWaitAndThenCountOnce(t *testing.T) {
	h := start(t)
	hit := make(chan struct{})
	h.AddFault(t, sim.Fault{Call: "CreateLoadBalancer", Delay: 24 * time.Hour, OnHit: func() { close(hit) }})
	h.addService("web")
	h.Eventually(hit).Should(BeClosed())
	for _, port := range []string{"81", "82", "83"} {
		h.patchService("web", `{"spec":{"ports":[{"port":`+port+`}]}}`)
	}
	h.Expect(h.Calls().ByCall["DescribeLoadBalancer"]).To(Equal(1))
	h.ClearFaults()
	h.Settle(t)
	h.Expect(h.Trace(t, "default/web:83").Hops).To(ContainElement(HaveField("Stage", sim.StageBackend)))
	h.Expect(h.Calls().ByCall["UpdateLoadBalancer"]).To(Equal(1))
}

func TestFlappingNodesCauseNoCloudWrite(t *testing.T) {
	h := start(t, cluster.WithRoutes())
	h.expose("web")
	h.ResetCalls()
	for _, status := range []v1.ConditionStatus{v1.ConditionFalse, v1.ConditionTrue, v1.ConditionUnknown, v1.ConditionTrue} {
		for _, node := range h.nodes() {
			h.setReady(node.Name, status)
		}
		h.pass(10*time.Second, 1)
	}
	h.Expect(h.Calls().Writes).To(BeZero())
	h.Expect(h.backends()).To(HaveLen(3))
}

func TestBackendsFollowTheAutoscalersTaint(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.patchNode("node-2", `{"spec":{"unschedulable":true}}`)
	h.patchNode("node-1", `{"spec":{"taints":[{"key":"ToBeDeletedByClusterAutoscaler","effect":"NoSchedule"}]}}`)
	h.Eventually(h.backends).Should(Equal([]string{"node-2", "node-3"}))
	h.patchNode("node-1", `{"spec":{"taints":null}}`)
	h.Eventually(h.backends).Should(HaveLen(3))
}

func TestNoBackendsIsAWarning(t *testing.T) {
	h := start(t, cluster.WithNodes(0))
	h.expose("web")
	h.expectEvent("web", "UnAvailableLoadBalancer")
}

func TestFailedBackendUpdateTurnsToAFullEnsure(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.AddFault(t, sim.Fault{Call: "UpdatePool", Error: "InternalError", Times: 1})
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.Eventually(h.backends).Should(HaveLen(4))
	h.expectEvent("web", "UpdateLoadBalancerFailed")
}

func TestConvergedClusterIsNotWrittenTo(t *testing.T) {
	h := start(t, cluster.WithRoutes())
	h.expose("web")
	h.ResetCalls()
	wrote := make(chan string, 100)
	for _, call := range []string{"api:patch:nodes", "api:patch:nodes/status", "api:patch:services/status"} {
		h.AddFault(t, sim.Fault{Call: call, OnHit: func() { wrote <- call }})
	}
	h.restart()
	h.pass(24*time.Hour, 2)
	h.patchService("web", `{"metadata":{"labels":{"a":"b"}},"spec":{"selector":{"a":"b"}}}`)
	h.Settle(t)
	h.Expect(h.Calls()).To(And(HaveField("Writes", 0), HaveField("ByCall", HaveKeyWithValue("DescribeLoadBalancer", 3))))
	h.Expect(wrote).To(BeEmpty())
}

func TestInvalidServiceWaitsForAnEdit(t *testing.T) {
	h := start(t)
	h.addService("web", func(svc *v1.Service) { svc.Spec.LoadBalancerIP = "192.0.2.1" })
	h.expectEvent("web", `SyncLoadBalancerFailed: spec.loadBalancerIP is "192.0.2.1".*to fix: edit the Service`)
	h.Eventually(h.service).WithArguments("web").Should(HaveField("Status.Conditions", ConsistOf(HaveField("Reason", "Invalid"))))
	h.Expect(h.Calls().Writes).To(BeZero())
	h.patchService("web", `{"spec":{"loadBalancerIP":null}}`)
	h.Eventually(h.service).WithArguments("web").Should(And(hasAddress, HaveField("Status.Conditions", BeEmpty())))
}

func (h *harness) drift(name string) (repaired func() bool) {
	fakecloud.DeleteFirewall(h.Cloud(), cloudprovider.LoadBalancerName(h.service(name)))
	h.ResetCalls()
	return func() bool { return h.Calls().ByCall["CreateFirewall"] == 1 }
}

func TestAuditRepairsDrift(t *testing.T) {
	h := start(t)
	h.expose("web")
	repaired := h.drift("web")
	h.pass(auditPeriod, 1)
	h.Expect(repaired()).To(BeTrue())
	h.expectEvent("web", "LoadBalancerDrifted: .*create firewall")
}

func TestAuditCanOnlyReportDrift(t *testing.T) {
	h := start(t, cluster.WithManager(func(opts *manager.Options) { opts.Service.ReportDrift = true }))
	h.expose("web")
	repaired := h.drift("web")
	h.pass(auditPeriod, 1)
	h.expectEvent("web", "LoadBalancerDrifted: .*--drift=repair")
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.Eventually(h.backends).Should(HaveLen(4))
	h.pass(auditPeriod, 1)
	h.Expect(repaired()).To(BeFalse())

	h.patchService("web", `{"metadata":{"annotations":{"edited":"yes"}}}`)
	h.Eventually(repaired).Should(BeTrue())
}

func TestPausedServiceIsLeftAlone(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.patchService("web", `{"metadata":{"annotations":{"`+service.PauseAnnotation+`":"true"}}}`)
	h.expectEvent("web", "LoadBalancerPaused")
	h.drift("web")
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.pass(auditPeriod, 1)
	h.deleteService("web")
	h.Settle(t)
	h.Expect(h.Calls().Writes).To(BeZero())

	h.patchService("web", `{"metadata":{"annotations":null}}`)
	h.Eventually(h.service).WithArguments("web").Should(BeNil())
	h.AssertNoLeaks(t)
}

func TestFinalizerStrippedBeforeDeletionLeaksNothing(t *testing.T) {
	h := start(t)
	h.expose("web")
	// Otherwise the finalizer would be put back at once.
	h.AddFault(t, sim.Fault{Call: "api:patch:services/status", Error: "InternalError"})
	h.patchService("web", `{"metadata":{"finalizers":null}}`)
	h.deleteService("web")
	h.Expect(h.service("web")).To(BeNil())
	h.ClearFaults()

	// A namesake gets a load balancer of its own.
	h.expose("web")
	h.AssertNoLeaks(t)
	h.Expect(h.Cloud().LoadBalancers()).To(ConsistOf(HaveField("Name", cloudprovider.LoadBalancerName(h.service("web")))))
}

func TestUnansweredCreateHoldsTheFinalizer(t *testing.T) {
	h := start(t)
	h.AddFault(t, sim.Fault{Call: "CreateFirewall", Error: "InternalError", Timing: sim.Late, Delay: 4 * time.Second})
	h.addService("web")
	h.expectEvent("web", "SyncLoadBalancerFailed")
	h.deleteService("web")
	h.expectEvent("web", "AwaitingLoadBalancerCleanup")
	h.pass(8*time.Second, 2)
	h.Expect(h.service("web")).To(BeNil())
	h.AssertNoLeaks(t)
}

func TestOrphanIsReportedAndKept(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.StopManager(t)
	h.patchService("web", `{"metadata":{"finalizers":null}}`)
	h.deleteService("web")
	h.StartManager(t)
	h.pass(time.Hour, 2)
	h.expectEvent("kube-system", "OrphanedLoadBalancers: .*: 1, ")
	h.Expect(h.Cloud().LoadBalancers()).To(HaveLen(1))
}

func TestNothingIsWrittenBeforeTheCachesAreFull(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.StopManager(t)
	h.ResetCalls()
	asked := make(chan struct{}, 10)
	for _, call := range []string{"api:list:nodes", "api:watch:nodes"} {
		h.AddFault(t, sim.Fault{Call: call, Delay: 24 * time.Hour, OnHit: func() { asked <- struct{}{} }})
	}
	h.StartManager(t)
	h.Eventually(asked).Should(Receive())
	h.addService("second")
	h.Consistently(h.Calls, 100*time.Millisecond).Should(HaveField("ByCall", BeEmpty()))
	h.ClearFaults()
	h.Eventually(h.service).WithArguments("second").Should(hasAddress)
}

// A write of the condition can land after the failure has passed, if its reply was lost.
func TestConditionOutlastsNoFailure(t *testing.T) {
	h := start(t)
	h.expose("web")
	h.addService("plain", func(svc *v1.Service) { svc.Spec.Type = v1.ServiceTypeClusterIP })
	for _, name := range []string{"web", "plain"} {
		svc := h.service(name)
		meta.SetStatusCondition(&svc.Status.Conditions, metav1.Condition{Type: service.FailingCondition, Status: metav1.ConditionTrue, Reason: "CloudError"})
		_, err := h.Client().CoreV1().Services(svc.Namespace).UpdateStatus(t.Context(), svc, metav1.UpdateOptions{})
		h.Expect(err).NotTo(HaveOccurred())
		h.Eventually(h.service).WithArguments(name).Should(HaveField("Status.Conditions", BeEmpty()), name)
	}
	h.Expect(h.service("web")).To(hasAddress)
}
