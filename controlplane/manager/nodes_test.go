package manager_test

import (
	"net/netip"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func internalIP(ip string) v1.NodeAddress {
	return v1.NodeAddress{Type: v1.NodeInternalIP, Address: ip}
}

func instanceWith(addresses ...v1.NodeAddress) cloudprovider.InstanceResult {
	return cloudprovider.InstanceResult{Instance: cloudprovider.Instance{ProviderID: "fake://fake-1b/x", Type: "large", Zone: "fake-1b", Addresses: addresses}}
}

func TestInitializationSetsLabelsByTheRules(t *testing.T) {
	h := start(t, cluster.WithNodes(0))
	answer := instanceWith(internalIP("10.1.0.1"))
	answer.Instance.Labels = map[string]string{"mine": "cloud", "topology.k8s.aws/zone-id": "z1", "node.kubernetes.io/role": "x", "k8s.io/y": "x"}
	h.answer("n", answer)
	h.addNode("n", tainted, withID("fake://old/form"), func(node *v1.Node) {
		node.Labels = map[string]string{"mine": "kubelet", v1.LabelTopologyZone: "wrong"}
		node.Status.Addresses = []v1.NodeAddress{{Type: v1.NodeHostName, Address: "n"}, internalIP("10.9.9.9")}
	})
	h.Eventually(h.initializing).WithArguments("n").Should(BeFalse())

	node := h.node("n")
	h.Expect(node.Spec.ProviderID).To(Equal("fake://old/form"))
	h.Expect(node.Status.Addresses).To(Equal([]v1.NodeAddress{internalIP("10.1.0.1"), {Type: v1.NodeHostName, Address: "n"}}))
	h.Expect(node.Labels).To(Equal(map[string]string{
		"mine": "kubelet", "topology.k8s.aws/zone-id": "z1",
		v1.LabelTopologyZone: "fake-1b", v1.LabelFailureDomainBetaZone: "fake-1b",
		v1.LabelTopologyRegion: "fake-1", v1.LabelFailureDomainBetaRegion: "fake-1",
		v1.LabelInstanceTypeStable: "large", v1.LabelInstanceType: "large",
	}))

	h.patchNode("n", `{"metadata":{"labels":{"beta.kubernetes.io/instance-type":"huge"}}}`)
	h.Eventually(h.node).WithArguments("n").Should(HaveField("Labels", HaveKeyWithValue(v1.LabelInstanceTypeStable, "huge")))
}

func TestAWarningOfALookupBecomesAnEvent(t *testing.T) {
	h := start(t, cluster.WithNodes(0))
	answer := instanceWith(internalIP("10.1.0.1"))
	answer.Warnings = []cloudprovider.Warning{{Reason: "PermissionMissing", Message: "100% of the labels are lost"}}
	h.answer("n", answer)
	h.addNode("n", tainted)
	h.expectEvent("n", "PermissionMissing: 100% of the labels are lost")
	h.Expect(h.initializing("n")).To(BeFalse())
}

func TestProvidedNodeIP(t *testing.T) {
	h := start(t, cluster.WithNodes(0))
	external := v1.NodeAddress{Type: v1.NodeExternalIP, Address: "192.0.2.1"}
	h.answer("*", instanceWith(internalIP("10.1.0.1"), external, internalIP("10.1.0.2"), internalIP("fd00::1")))
	for name, provided := range map[string]string{"listed": "fd00:0::1,10.1.0.2", "unlisted": "10.7.7.7", "garbled": "ten"} {
		h.addNode(name, tainted, func(node *v1.Node) {
			node.Annotations = map[string]string{cloudapi.AnnotationAlphaProvidedIPAddr: provided}
		})
	}
	h.Eventually(h.initializing).WithArguments("listed").Should(BeFalse())
	h.Expect(h.node("listed").Status.Addresses).To(Equal([]v1.NodeAddress{internalIP("fd00::1"), internalIP("10.1.0.2"), external}))
	h.expectEvent("unlisted", `InitializationFailed: .*10\.7\.7\.7.*to fix: .*--node-ip`)
	h.expectEvent("garbled", `InitializationFailed: .*"ten"`)
	h.Expect([]bool{h.initializing("unlisted"), h.initializing("garbled")}).To(HaveEach(BeTrue()))
}

func TestTaintStaysUntilAddressesAreStored(t *testing.T) {
	h := start(t, cluster.WithNodes(0))
	h.AddFault(t, sim.Fault{Call: "api:patch:nodes/status", Error: "InternalError"})
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.expectEvent("node-1", "InitializationFailed")
	h.Expect(h.initializing("node-1")).To(BeTrue())
	h.ClearFaults()
	h.Eventually(h.initializing).WithArguments("node-1").Should(BeFalse())
}

func TestConflictCostsNoSecondLookup(t *testing.T) {
	h := start(t, cluster.WithNodes(0), cluster.WithControllers("cloud-node"))
	h.AddFault(t, sim.Fault{Call: "api:patch:nodes", Error: "Conflict", Times: 2})
	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.Eventually(h.initializing).WithArguments("node-1").Should(BeFalse())
	h.Settle(t)
	h.Expect(h.Calls().ByCall).To(Equal(map[string]int{"DescribeInstances": 1, "ListZones": 1}))
}

func TestLookupsAreBatched(t *testing.T) {
	h := start(t, cluster.WithNodes(0))
	h.AddFault(t, sim.Fault{Call: "DescribeInstances", Delay: time.Hour})
	h.AddInstances(t, 100, sim.InstanceSpec{})
	h.ClearFaults()
	h.Eventually(h.nodes).Should(HaveEach(HaveField("Spec.ProviderID", Not(BeEmpty()))))
	h.Expect(h.Calls().ByCall["DescribeInstances"]).To(BeNumerically("<", 20))
}

func TestRefreshWritesOnlyWhatChanged(t *testing.T) {
	h := start(t, cluster.WithNodes(1))
	first, second := internalIP("10.1.0.1"), internalIP("fd00::1")
	h.answer("node-1", instanceWith(first, second))
	h.pass(5*time.Minute, 1)
	refreshed := h.node("node-1")
	h.Expect(refreshed.Status.Addresses[:2]).To(Equal([]v1.NodeAddress{first, second}))

	h.pass(5*time.Minute, 1)
	h.Expect(h.node("node-1").ResourceVersion).To(Equal(refreshed.ResourceVersion))

	h.answer("node-1", instanceWith(second, first))
	h.pass(5*time.Minute, 1)
	h.Expect(h.node("node-1").Status.Addresses[:2]).To(Equal([]v1.NodeAddress{second, first}))
}

func allocating(allocator manager.Allocator, clusterCIDRs ...string) cluster.Option {
	return cluster.WithManager(func(opts *manager.Options) {
		opts.Network.AllocateNodeCIDRs, opts.Network.Allocator, opts.Network.ClusterCIDRs = true, allocator, nil
		for _, cidr := range clusterCIDRs {
			opts.Network.ClusterCIDRs = append(opts.Network.ClusterCIDRs, netip.MustParsePrefix(cidr))
		}
	})
}

func TestRangeAllocatorAvoidsTakenBlocksAndReusesFreedOnes(t *testing.T) {
	h := start(t, cluster.WithNodes(0), cluster.ExternalCCM(), allocating(manager.RangeAllocator, "10.4.0.0/22", "fd00:4::/48"))
	h.addNode("wide", func(node *v1.Node) { node.Spec.PodCIDRs = []string{"10.4.0.0/23", "fd00:4::/64"} })
	h.AddInstances(t, 2, sim.InstanceSpec{})
	h.StartManager(t)
	h.Settle(t)
	h.Expect([][]string{h.node("node-1").Spec.PodCIDRs, h.node("node-2").Spec.PodCIDRs}).To(ConsistOf(
		[]string{"10.4.2.0/24", "fd00:4:0:1::/64"}, []string{"10.4.3.0/24", "fd00:4:0:2::/64"}))

	h.AddInstances(t, 1, sim.InstanceSpec{})
	h.expectEvent("node-3", `CIDRNotAvailable: every /24 of 10\.4\.0\.0/22 is taken`)
	freed := h.node("node-1").Spec.PodCIDR
	h.TerminateInstance(t, "node-1")
	h.pass(time.Minute, 1)
	h.Expect(h.node("node-3").Spec.PodCIDR).To(Equal(freed))
}

func TestCloudAllocatorCopiesTheInstancesRange(t *testing.T) {
	h := start(t, cluster.WithNodes(0), allocating(manager.CloudAllocator))
	answer := instanceWith(internalIP("10.1.0.1"))
	answer.Instance.PodCIDRs = []netip.Prefix{netip.MustParsePrefix("10.8.3.0/24")}
	h.answer("node-1", answer)
	h.AddInstances(t, 2, sim.InstanceSpec{})
	h.Eventually(h.node).WithArguments("node-1").Should(And(
		HaveField("Spec.PodCIDRs", Equal([]string{"10.8.3.0/24"})),
		HaveField("Status.Conditions", ContainElement(HaveField("Reason", "RouteCreated")))))
	h.expectEvent("node-2", "CIDRNotAvailable: the instance has no IPv4 range")
}
