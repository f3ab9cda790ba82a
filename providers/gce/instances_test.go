package gce_test

import (
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (w *world) lookup(node cloudprovider.Node) (cloudprovider.Instance, error) {
	result := w.provider.Instances().Lookup(w.ctx, []cloudprovider.Node{node})[0]
	return result.Instance, result.Err
}

func TestEachNodeOfABatchGetsItsOwnAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.FQDNNodes(), simgce.Setting("multizone"))
	w.Expect(w.cloud.Fleet.SetState(w.nodes[1].Name, sim.Stopped)).To(Succeed())
	w.Expect(w.cloud.Fleet.SetState(w.nodes[2].Name, sim.Terminated)).To(Succeed())
	found := func(node cloudprovider.Node, state cloudprovider.InstanceState) OmegaMatcher {
		return HaveField("Instance", And(HaveField("ProviderID", node.ProviderID), HaveField("State", state), HaveField("Type", Not(ContainSubstring("/")))))
	}
	failed := func(err error) OmegaMatcher { return HaveField("Err", MatchError(err)) }
	var nodes []cloudprovider.Node
	var want []OmegaMatcher
	for _, test := range []struct {
		node cloudprovider.Node
		want OmegaMatcher
	}{
		{w.nodes[0], found(w.nodes[0], cloudprovider.InstanceRunning)},
		{cloudprovider.Node{Name: w.nodes[1].Name}, found(w.nodes[1], cloudprovider.InstanceStopped)},
		{w.nodes[2], failed(cloudprovider.InstanceNotFound)},
		{cloudprovider.Node{Name: "absent"}, failed(cloudprovider.InstanceNotFound)},
		{cloudprovider.Node{Name: "1-no-vm"}, HaveField("Err", advises("no VM can be named", "--provider-id"))},
		{cloudprovider.Node{ProviderID: "aws:///us-east-1a/i-1"}, failed(cloudprovider.ErrNotOurs)},
		{cloudprovider.Node{ProviderID: "gce://elsewhere/us-central1-a/vm"}, failed(cloudprovider.ErrNotOurs)},
		{cloudprovider.Node{ProviderID: "gce://isobar-project/europe-west1-b/vm"}, failed(cloudprovider.ErrNotOurs)},
		{cloudprovider.Node{ProviderID: "gce://isobar-project/vm"}, failed(cloudprovider.ErrInvalid)},
		{cloudprovider.Node{ProviderID: "gce://isobar-project/us-central1-a/a|b"}, failed(cloudprovider.ErrInvalid)},
		{cloudprovider.Node{Labels: map[string]string{"components.gke.io/gke-unmanaged-node": "true"}}, failed(cloudprovider.ErrHandledElsewhere)},
	} {
		nodes, want = append(nodes, test.node), append(want, test.want)
	}
	counts := w.calls(func() { w.Expect(w.provider.Instances().Lookup(w.ctx, nodes)).To(HaveExactElements(want)) })
	w.Expect(counts.Reads).To(Equal(3), "one for each zone")
}

func TestAnUnreachableZoneProvesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Expect(w.cloud.Fleet.SetZoneReachable("us-central1-b", false)).To(Succeed())
	unknown := HaveField("Err", And(HaveOccurred(), Not(MatchError(cloudprovider.InstanceNotFound))))
	nodes := []cloudprovider.Node{w.nodes[1], {Name: w.nodes[1].Name}, {Name: "absent"}, {Name: w.nodes[0].Name}}
	counts := w.calls(func() {
		w.Expect(w.provider.Instances().Lookup(w.ctx, nodes)).To(HaveExactElements(unknown, unknown, unknown, HaveField("Err", BeNil())))
	})
	w.Expect(counts.Reads).To(Equal(2+3), "the lost zone is tried three times, and the SDK adds no tries of its own")
}

func TestAnotherProjectIsAskedOnlyIfEnabled(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.SharedVPC())
	w.options.MultiProject = true
	w.restart()
	w.Expect(w.lookup(cloudprovider.Node{ProviderID: "gce://isobar-host/us-central1-a/isobar-node-1"})).Error().To(MatchError(cloudprovider.InstanceNotFound))
}

func TestAddressesAndPodCIDRs(t *testing.T) {
	t.Parallel()
	inside := func(ip string) v1.NodeAddress { return v1.NodeAddress{Type: v1.NodeInternalIP, Address: ip} }
	v4 := []v1.NodeAddress{inside("10.1.0.1"), {Type: v1.NodeExternalIP, Address: "198.18.0.9"}, inside("10.2.0.1")}
	v6 := []v1.NodeAddress{inside("fd20::1:2")}
	for stack, want := range map[string][]v1.NodeAddress{"IPV4_IPV6": append(v4, v6...), "ipv6": append(v6, v4...)} {
		w := newWorld(t, simgce.Setting("stack-type", stack))
		w.Expect(w.sim.EditInstance(w.nodes[0].Name, func(vm *simgce.Instance) {
			vm.NetworkInterfaces = []simgce.NetworkInterface{
				{Name: "nic1", NetworkIP: "10.1.0.1", AccessConfigs: []simgce.AccessConfig{{NatIP: "198.18.0.9"}, {}}},
				{Name: "nic0", NetworkIP: "10.2.0.1", IPv6Address: "fd20::1:2", AliasIPRanges: []simgce.AliasIPRange{{IPCIDRRange: "10.244.3.0/24"}}},
			}
		})).To(Succeed())
		w.Expect(w.lookup(w.nodes[0])).To(And(
			HaveField("Addresses", Equal(want)),
			HaveField("PodCIDRs", HaveExactElements(netip.MustParsePrefix("10.244.3.0/24"), netip.MustParsePrefix("fd20::1:0/112")))))
	}
}
