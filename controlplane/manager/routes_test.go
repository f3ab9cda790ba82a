package manager_test

import (
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func networkUnavailable(status v1.ConditionStatus, reason string) types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(
		HaveField("Type", v1.NodeNetworkUnavailable), HaveField("Status", status), HaveField("Reason", reason))))
}

func TestFailedRouteMarksOnlyItsNodeAndIsRetried(t *testing.T) {
	h := start(t, cluster.WithRoutes(), cluster.WithNodes(1))
	h.Settle(t)
	h.AddFault(t, sim.Fault{Call: "CreateRoute", Error: "QuotaExceeded"})
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.Eventually(h.node).WithArguments("node-2").Should(networkUnavailable(v1.ConditionTrue, "NoRouteCreated"))
	h.expectEvent("node-2", "FailedToCreateRoute: .*QuotaExceeded")
	h.Expect(h.node("node-1")).To(networkUnavailable(v1.ConditionFalse, "RouteCreated"))
	h.ClearFaults()
	h.Eventually(h.node).WithArguments("node-2").Should(networkUnavailable(v1.ConditionFalse, "RouteCreated"))
}

func TestSlowRouteDelaysNoOtherNode(t *testing.T) {
	h := start(t, cluster.WithRoutes(), cluster.ExternalCCM(), cluster.WithNodes(2))
	for _, instance := range h.Instances() {
		h.patchNode(instance.NodeName, `{"spec":{"providerID":"fake://`+instance.Zone+`/`+instance.ID+`"}}`)
	}
	h.Settle(t)
	h.AddFault(t, sim.Fault{Call: "CreateRoute", Delay: 24 * time.Hour, Times: 1})
	h.StartManager(t)
	h.Eventually(h.nodes).Should(ContainElement(networkUnavailable(v1.ConditionFalse, "RouteCreated")))
}

func TestRoutesOfOthersAndTheirConditionsAreLeftAlone(t *testing.T) {
	h := start(t, cluster.WithRoutes())
	h.Settle(t)
	provider, err := h.Cloud().Access().Factory(t.Context(), cloudprovider.Config{
		File: h.Cloud().Access().Config, Clock: &sim.Clock{}, ObserveCall: func(cloudprovider.Call) {},
	})
	h.Expect(err).NotTo(HaveOccurred())
	routes, _ := provider.Routes()
	outside, wider, stale := netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("100.96.0.0/10"), netip.MustParsePrefix("100.100.0.0/24")
	for _, destination := range []netip.Prefix{outside, wider, stale} {
		h.Expect(routes.Create(t.Context(), destination, cloudprovider.NodeOf(h.node("node-1")))).To(Succeed())
	}
	h.patchNode("node-2", `{"status":{"conditions":[{"type":"NetworkUnavailable","status":"False","reason":"CalicoIsUp"}]}}`, "status")
	h.addNode("foreign", withID("other://1"))
	h.pass(2*time.Minute, 2)

	h.Expect(routes.List(t.Context(), nil)).To(And(
		HaveLen(5), ContainElements(HaveField("Destination", outside), HaveField("Destination", wider))))
	h.Expect(h.node("node-2")).To(networkUnavailable(v1.ConditionFalse, "CalicoIsUp"))
	h.Expect(h.node("foreign").Status.Conditions).To(BeEmpty())
}
