package aws_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

const (
	unknownID  = "i-0123456789abcdef0"
	firstLayer = "topology.k8s.aws/network-node-layer-1"
)

func (w *world) lookup(nodes ...cloudprovider.Node) []cloudprovider.InstanceResult {
	return w.provider.Instances().Lookup(w.t.Context(), nodes)
}

func initializing(node cloudprovider.Node) cloudprovider.Node {
	node.Initializing = true
	return node
}

func TestEveryFormOfProviderIDAndName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	node, id := w.nodes[0], idOf(w.nodes[0])
	found := func(providerID string) OmegaMatcher {
		return And(HaveField("Err", BeNil()), HaveField("Instance.ProviderID", providerID), HaveField("Instance.Zone", "us-east-1a"))
	}
	failed := func(err error) OmegaMatcher { return HaveField("Err", MatchError(err)) }
	unproven := HaveField("Err", And(HaveOccurred(), Not(MatchError(cloudprovider.InstanceNotFound))))
	cases := []struct {
		name, providerID string
		want             OmegaMatcher
	}{
		{"any", node.ProviderID, found(node.ProviderID)},
		{"any", "aws:////" + id, found("aws:////" + id)},
		{"any", "aws:///" + id, found("aws:///" + id)},
		{"any", "aws://host/eu-west-1z/more/" + id, found("aws://host/eu-west-1z/more/" + id)},
		{"any", id, found(id)},
		{id + ".corp.example", "", found(node.ProviderID)},
		{node.Name, "", found(node.ProviderID)},
		{"any", "aws:///us-east-1a/" + unknownID, failed(cloudprovider.InstanceNotFound)},
		{"ip-10-9-9-9.ec2.internal", "", failed(cloudprovider.InstanceNotFound)},
		{"any", "aws:///eu-west-1a/" + unknownID, failed(cloudprovider.ErrNotOurs)},
		{"any", "gce://project/zone/" + id, failed(cloudprovider.ErrNotOurs)},
		{"any", "aws:///us-east-1a/web", failed(cloudprovider.ErrInvalid)},
		{"any", "aws:///us-east-1a/i-*", unproven},
		{"i-am-a-node", "", unproven},
		{must(w.account.Launch(simaws.InstanceSpec{})).NodeName, "", unproven},
	}
	var nodes []cloudprovider.Node
	for _, c := range cases {
		nodes = append(nodes, cloudprovider.Node{Name: c.name, ProviderID: c.providerID})
	}
	w.Calls.Reset()
	for i, result := range w.lookup(nodes...) {
		w.Expect(result).To(cases[i].want, "%+v", nodes[i])
	}
	w.Expect(w.Calls.Counts().Reads).To(Equal(2))
}

func TestInstanceStates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for state, want := range map[simaws.InstanceState]cloudprovider.InstanceState{
		simaws.Pending: cloudprovider.InstanceRunning, simaws.Stopping: cloudprovider.InstanceRunning, simaws.ShuttingDown: cloudprovider.InstanceRunning,
		simaws.Stopped: cloudprovider.InstanceStopped, simaws.Terminated: cloudprovider.InstanceDestroyed,
	} {
		node := w.addNode(sim.InstanceSpec{})
		w.Expect(w.account.SetInstanceState(idOf(node), state)).To(Succeed())
		w.Expect(w.lookup(node)).To(ConsistOf(And(HaveField("Err", BeNil()), HaveField("Instance.State", want))), "%s", state)
	}
}

func TestAddressesOfAnInstanceWithTwoInterfaces(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.WithIPv6(), simaws.WithConfig("NodeIPFamilies = ipv6", "NodeIPFamilies = ipv4"))
	node := w.nodes[0]
	second := must(w.account.AttachInterface(idOf(node), simaws.InterfaceSpec{SecondaryIPs: 1}))
	instance, _ := w.Fleet.Get(node.Name)
	internal := func(ip netip.Addr) v1.NodeAddress {
		return v1.NodeAddress{Type: v1.NodeInternalIP, Address: ip.String()}
	}
	w.Expect(w.lookup(node)[0].Instance.Addresses).To(HaveExactElements(
		And(HaveField("Type", v1.NodeInternalIP), HaveField("Address", ContainSubstring(":"))), internal(second.IPv6[0]),
		internal(instance.IP), internal(second.IPs[0]), internal(second.IPs[1]),
		HaveField("Type", v1.NodeExternalIP),
		v1.NodeAddress{Type: v1.NodeInternalDNS, Address: node.Name}, v1.NodeAddress{Type: v1.NodeHostName, Address: node.Name},
		HaveField("Type", v1.NodeExternalDNS)))
}

func TestFargate(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	task := must(w.account.StartFargateTask("us-east-1b"))
	nodes := []cloudprovider.Node{
		{ProviderID: "aws:///us-east-1b/abc/fargate-" + task.IPs[0].String()},
		{ProviderID: "aws:///us-east-1b/abc/fargate-" + task.PrivateDNSName},
	}
	w.Expect(w.lookup(nodes...)).To(HaveEach(And(
		HaveField("Err", BeNil()), HaveField("Instance.State", cloudprovider.InstanceRunning), HaveField("Instance.Zone", "us-east-1b"),
		HaveField("Instance.Addresses", []v1.NodeAddress{
			{Type: v1.NodeInternalIP, Address: task.IPs[0].String()}, {Type: v1.NodeInternalDNS, Address: task.PrivateDNSName},
		}))))
	w.Expect(w.account.StopFargateTask(task.ID)).To(Succeed())
	w.Expect(w.lookup(nodes...)).To(HaveEach(HaveField("Err", MatchError(cloudprovider.InstanceNotFound))))
}

func TestZoneOutageFailsOnlyItsOwnNodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.Expect(w.Fleet.SetZoneReachable("us-east-1a", false)).To(Succeed())
	w.Expect(w.lookup(w.nodes[0], w.nodes[1], cloudprovider.Node{ProviderID: "aws:///us-east-1b/" + unknownID})).To(HaveExactElements(
		HaveField("Err", And(HaveOccurred(), Not(MatchError(cloudprovider.InstanceNotFound)))),
		HaveField("Err", BeNil()),
		HaveField("Err", MatchError(cloudprovider.InstanceNotFound))))
}

func TestManyNodesShareFewCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var nodes []cloudprovider.Node
	for range 450 {
		nodes = append(nodes, initializing(w.addNode(sim.InstanceSpec{})))
	}
	w.lookup(nodes[0])
	w.Calls.Reset()
	w.Expect(w.lookup(nodes...)).To(HaveEach(HaveField("Err", BeNil())))
	w.Expect(w.Calls.Counts().ByCall).To(Equal(map[string]int{"ec2:DescribeInstances": 3}))
}

func TestTopology(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	plain, gpu := initializing(w.nodes[0]), initializing(w.addNode(sim.InstanceSpec{Type: "p5.48xlarge"}))

	w.fail(sim.Fault{Call: "DescribeInstanceTopology", Error: "InternalError"})
	w.Expect(w.lookup(plain, gpu)).To(HaveExactElements(HaveField("Err", BeNil()), HaveField("Err", MatchError(ContainSubstring("topology")))))
	w.Calls.Reset()
	w.Expect(w.lookup(plain)).To(HaveEach(HaveField("Err", BeNil())))
	w.Expect(w.callNames()).To(ConsistOf("ec2:DescribeInstances"), "a call that keeps failing must not slow the Nodes that can do without it")

	w.Calls.ClearFaults()
	w.Expect(w.lookup(gpu)).To(HaveEach(HaveField("Instance.Labels", HaveKey(firstLayer))))
	w.fail(sim.Fault{Call: "DescribeInstanceTopology", Error: "UnauthorizedOperation"})
	w.Expect(w.lookup(gpu)).To(HaveEach(And(HaveField("Err", BeNil()), HaveField("Instance.Labels", BeEmpty()),
		HaveField("Warnings", ConsistOf(HaveField("Message", ContainSubstring("allow ec2:DescribeInstanceTopology")))))))
	w.Expect(w.lookup(gpu)).To(HaveEach(HaveField("Warnings", BeEmpty())), "the denial is told once")
}

func TestAnotherCallerDrainsTheBucket(t *testing.T) {
	t.Parallel()
	w := worldOn(t, simtest.Start(t, simaws.Cloud(simaws.WithDelays(simaws.Delays{})), func(world *sim.World) { world.Realistic = true }))
	w.Expect(w.account.Drain("ec2:DescribeInstances")).To(Succeed())
	w.fail(sim.Fault{Call: "DescribeInstances", Error: "RequestLimitExceeded", Times: 8})
	w.Expect(w.lookup(w.nodes[0])).To(HaveEach(HaveField("Err", And(MatchError(cloudprovider.ErrThrottled), remedied("other callers")))))
	w.Expect(w.lookup(w.nodes...)).To(HaveEach(HaveField("Err", BeNil())))
}

func TestZones(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	zones, _ := w.provider.Zones()
	w.Expect(zones.List(t.Context())).To(And(HaveLen(3), HaveEach(And(
		HaveField("Region", "us-east-1"), HaveField("Labels", HaveKeyWithValue("topology.k8s.aws/zone-id", HavePrefix("use1-az")))))))
}

func TestTagsSurviveOneBadNode(t *testing.T) {
	t.Parallel()
	w, tags := newWorld(t), map[string]string{"team": "web"}
	tagger := w.provider.(cloudprovider.InstanceTagger)
	tagged := func() string {
		instance := must(w.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{idOf(w.nodes[0])}})).Reservations[0].Instances[0]
		var keys []string
		for _, tag := range instance.Tags {
			keys = append(keys, fmt.Sprint(*tag.Key, "=", *tag.Value))
		}
		return strings.Join(keys, " ")
	}
	nodes := []cloudprovider.Node{{ProviderID: unknownID}, w.nodes[0], {ProviderID: "i-x"}, {ProviderID: "fargate-10.0.0.1"}}
	w.Expect(tagger.TagInstances(t.Context(), nodes, tags)).To(HaveExactElements(
		MatchError(cloudprovider.InstanceNotFound), Succeed(), MatchError(cloudprovider.ErrInvalid), MatchError(cloudprovider.ErrHandledElsewhere)))
	w.Expect(tagged()).To(ContainSubstring("team=web"))
	w.Expect(tagger.UntagInstances(t.Context(), nodes[1:2], nil)).To(HaveEach(Succeed()))
	w.Expect(tagger.UntagInstances(t.Context(), nodes[1:2], tags)).To(HaveEach(Succeed()))
	w.Expect(tagged()).To(And(Not(ContainSubstring("team")), ContainSubstring(clusterTag)))
}

func (w *world) useEverythingButLoadBalancers() {
	w.t.Helper()
	ctx, tags := w.t.Context(), map[string]string{"team": "web"}
	zones, _ := w.provider.Zones()
	must(zones.List(ctx))
	task := must(w.account.StartFargateTask("us-east-1a"))
	w.Expect(w.lookup(initializing(w.nodes[0]), cloudprovider.Node{ProviderID: "fargate-" + task.IPs[0].String()})).To(HaveEach(HaveField("Err", BeNil())))

	tagger := w.provider.(cloudprovider.InstanceTagger)
	w.Expect(append(tagger.TagInstances(ctx, w.nodes, tags), tagger.UntagInstances(ctx, w.nodes, tags)...)).To(HaveEach(Succeed()))

	must(w.account.AttachInterface(idOf(w.nodes[1]), simaws.InterfaceSpec{}))
	for i, node := range w.nodes[:2] {
		w.Expect(w.routes().Create(ctx, podCIDR(i), node)).To(Succeed())
		w.Expect(w.routes().Delete(ctx, cloudprovider.Route{Destination: podCIDR(i)})).To(Succeed())
	}
}
