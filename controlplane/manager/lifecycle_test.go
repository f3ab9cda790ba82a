package manager_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/controlplane/controllers/lifecycle"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestNewNodeSurvivesAnInvisibleInstance(t *testing.T) {
	h := start(t)
	h.answer("node-4", notFound)
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.setReady("node-4", v1.ConditionFalse)
	h.pass(30*time.Second, 6)
	h.Expect(h.node("node-4")).NotTo(BeNil())

	h.answerTruthfully()
	h.pass(time.Minute, 1)
	h.Expect(h.initializing("node-4")).To(BeFalse())
}

func TestOneGoodReadDoesNotEndTheGracePeriod(t *testing.T) {
	h := start(t)
	h.answer("new", instanceWith(internalIP("10.1.0.1")))
	h.addNode("new", tainted)
	h.Eventually(h.initializing).WithArguments("new").Should(BeFalse())
	h.answer("new", notFound)
	h.pass(time.Minute, 4)
	h.Expect(h.node("new")).NotTo(BeNil())
	h.pass(lifecycle.Grace, 1)
	h.Expect(h.node("new")).To(BeNil())
}

func TestKnownInstanceMustBeMissingTwiceInARow(t *testing.T) {
	h := start(t, cluster.WithManager(slowMonitor))
	h.answer("node-1", notFound)
	h.setReady("node-1", v1.ConditionUnknown)
	h.Settle(t)
	h.Expect(h.node("node-1")).NotTo(BeNil())

	h.answerTruthfully()
	h.pass(monitorPeriod, 1)
	h.answer("node-1", notFound)
	h.pass(monitorPeriod, 1)
	h.Expect(h.node("node-1")).NotTo(BeNil())

	h.pass(monitorPeriod, 1)
	h.Expect(h.node("node-1")).To(BeNil())
}

func TestReadyNodeIsNeverDeleted(t *testing.T) {
	h := start(t)
	h.answer("node-1", notFound)
	h.pass(time.Hour, 3)
	h.Expect(h.node("node-1")).NotTo(BeNil())
}

func TestAnotherProvidersNodeSurvives(t *testing.T) {
	h := start(t)
	h.addNode("foreign", withID("other://1"))
	h.addNode("on-premises")
	h.addNode("ours", withID("fake://fake-1a/vm-gone"))
	h.addNode("died-young", tainted)
	h.pass(time.Hour, 3)
	h.Expect([]*v1.Node{h.node("ours"), h.node("died-young")}).To(HaveEach(BeNil()))
	h.Expect([]*v1.Node{h.node("foreign"), h.node("on-premises")}).To(HaveEach(Not(BeNil())))
}

func TestNodesSurviveFailingLookups(t *testing.T) {
	h := start(t, cluster.WithNodes(50))
	h.AddFault(t, sim.Fault{Call: "DescribeInstances", Error: "InternalError"})
	for _, instance := range h.Instances() {
		h.TerminateInstance(t, instance.NodeName)
	}
	h.pass(time.Hour, 3)
	h.Expect(h.nodes()).To(HaveLen(50))
	h.expectEvent("node-50", "InstanceLookupFailed: .*InternalError")

	h.ClearFaults()
	h.pass(time.Minute, 1)
	h.Expect(h.nodes()).To(BeEmpty())
}

func TestNodesSurviveTheWrongAccount(t *testing.T) {
	h := start(t, cluster.WithNodes(0))
	for i := range 50 {
		h.addNode(fmt.Sprint("n", i), withID(fmt.Sprint("fake://fake-1a/elsewhere-", i)))
	}
	h.pass(time.Hour, 3)
	h.Expect(h.nodes()).To(HaveLen(50))
	h.expectEvent("n49", "DeletionHalted: .*to fix: check the account")

	// One instance of the cluster shows that the account is right after all.
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.pass(time.Minute, 1)
	h.Expect(h.nodes()).To(HaveLen(1))
}

func TestLifecycleFindsItsOwnWitness(t *testing.T) {
	h := start(t, cluster.WithControllers("cloud-node-lifecycle"))
	h.addNode("gone", withID("fake://fake-1a/vm-gone"))
	h.pass(time.Hour, 3)
	h.Expect(h.node("gone")).To(BeNil())
}

func TestNodesSurviveALostZone(t *testing.T) {
	h := start(t)
	h.LoseZone(t, "fake-1a")
	h.pass(time.Hour, 3)
	h.Expect(h.nodes()).To(HaveLen(3))
}

func TestNodeThatRecoversDuringItsDeletionIsKept(t *testing.T) {
	h := start(t, cluster.WithManager(slowMonitor))
	hit := make(chan struct{})
	h.AddFault(t, sim.Fault{Call: "api:delete:nodes", Delay: 24 * time.Hour, Times: 1, OnHit: func() { close(hit) }})
	h.TerminateInstance(t, "node-1")
	h.Eventually(hit).Should(BeClosed())
	h.setReady("node-1", v1.ConditionTrue)
	h.ClearFaults()
	h.Settle(t)
	h.Expect(h.node("node-1")).NotTo(BeNil())
}

func TestSettledAnswersAreAskedForLessOften(t *testing.T) {
	h := start(t, cluster.WithControllers("cloud-node-lifecycle"), cluster.WithManager(slowMonitor))
	h.StopInstance(t, "node-1")
	h.pass(12*monitorPeriod, 1)
	h.ResetCalls()
	h.pass(6*monitorPeriod, 6)
	h.Expect(h.Calls().Reads).To(Equal(1))

	// News of any Node ends the rest.
	h.TerminateInstance(t, "node-2")
	h.Settle(t)
	h.Expect(h.node("node-2")).To(BeNil())
}
