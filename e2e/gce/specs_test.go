package gce_test

import (
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

var (
	_ = Describe("particular to GCE", func() { ownSpecs() })
	_ = Describe("particular to realistic GCE", func() { ownSpecs(cluster.Realistic()) })
)

func allocating(allocator manager.Allocator) cluster.Option {
	return cluster.WithManager(func(opts *manager.Options) { opts.Network.AllocateNodeCIDRs, opts.Network.Allocator = true, allocator })
}

func condition(kind v1.NodeConditionType, status OmegaMatcher) OmegaMatcher {
	return HaveField("Status.Conditions", ContainElement(And(HaveField("Type", kind), HaveField("Status", status))))
}

func ownSpecs(options ...cluster.Option) {
	networked := condition(v1.NodeNetworkUnavailable, Equal(v1.ConditionFalse))

	It("cuts pod CIDRs from the cluster's range, and routes them to FQDN Nodes", func(ctx SpecContext) {
		w := start(ctx, gce.Cloud(gce.FQDNNodes()), append(options, allocating(manager.RangeAllocator), cluster.WithRoutes())...)
		w.await(w.nodes, And(HaveEach(networked), ConsistOf(
			HaveField("Spec.PodCIDR", "100.96.0.0/24"), HaveField("Spec.PodCIDR", "100.96.1.0/24"), HaveField("Spec.PodCIDR", "100.96.2.0/24"))))
		Expect(w.Calls().ByCall).To(HaveKeyWithValue("routes.insert", 3))
	})

	It("takes pod CIDRs of both families from the VMs, and writes nothing", func(ctx SpecContext) {
		dualStack := cluster.WithManager(func(opts *manager.Options) {
			opts.Network.ServiceCIDRs = []netip.Prefix{netip.MustParsePrefix("10.96.0.0/16"), netip.MustParsePrefix("fd00:96::/112")}
		})
		w := start(ctx, gce.Cloud(gce.AliasRanges(), gce.DualStack()), append(options, allocating(manager.CloudAllocator), dualStack)...)
		w.await(w.nodes, HaveEach(networked))
		nodes, err := w.nodes()
		Expect(nodes, err).To(HaveLen(3))
		for _, node := range nodes {
			Expect(w.sim().EditInstance(node.Name, func(vm *gce.Instance) {
				Expect(node.Spec.PodCIDRs).To(HaveExactElements(vm.NetworkInterfaces[0].AliasIPRanges[0].IPCIDRRange, HaveSuffix("/112")))
			})).To(Succeed())
		}
		Expect(w.Calls().Writes).To(BeZero())
	})

	It("serves TCP and UDP on one IP, and swaps finalizers with the scheme", func(ctx SpecContext) {
		w := start(ctx, gce.Cloud(), options...)
		w.expose("dns", "External", v1.ServicePort{Name: "dns", Port: 53, Protocol: v1.ProtocolUDP})
		Expect(w.reached("dns", 53, v1.ProtocolUDP)()).To(HaveLen(3))
		Expect(w.service("dns")()).To(HaveField("Finalizers", ContainElement("gke.networking.io/l4-netlb-v1")))

		w.patch("dns", `{"metadata":{"annotations":{"`+typeAnnotation+`":"Internal"}}}`)
		w.await(w.service("dns"), And(
			HaveField("Finalizers", ConsistOf("service.kubernetes.io/load-balancer-cleanup", "gke.networking.io/l4-ilb-v1")),
			HaveField("Status.LoadBalancer.Ingress", ConsistOf(HaveField("IP", HavePrefix("10.128."))))))
		Expect(w.reached("dns", 53, v1.ProtocolUDP)()).To(HaveLen(3))
		Expect(w.Leaks(GinkgoT())).To(BeEmpty())
		w.deleteAll("dns")
	})

	It("writes nothing to a converged cluster of FQDN Nodes, on a restart or an audit", func(ctx SpecContext) {
		w := start(ctx, gce.Cloud(gce.FQDNNodes(), gce.LinkHost("compute.example.net")), append(options, cluster.WithRoutes())...)
		w.expose("outside", "External")
		w.expose("inside", "Internal")
		w.await(w.nodes, HaveEach(networked))
		w.StopManager(GinkgoT())
		w.ResetCalls()
		w.StartManager(GinkgoT())
		for range 2 {
			before := w.Calls().ByCall["firewalls.list"]
			w.await(func() int { return w.Calls().ByCall["firewalls.list"] }, BeNumerically(">", before))
			w.Settle(GinkgoT())
			w.Advance(time.Hour)
		}
		Expect(w.Calls().Writes).To(BeZero())
	})

	It("puts a VM that was recreated under its old name back in its group", func(ctx SpecContext) {
		w := start(ctx, gce.Cloud(), options...)
		w.expose("inside", "Internal")
		node := w.Instances()[0].NodeName
		Expect(w.sim().RecreateInstance(node)).To(Succeed())
		Expect(w.reached("inside", 80, v1.ProtocolTCP)()).To(HaveLen(2))
		w.StopInstance(GinkgoT(), node)
		w.StartInstance(GinkgoT(), node)
		w.await(w.reached("inside", 80, v1.ProtocolTCP), HaveLen(3))
		Expect(w.events("inside")()).NotTo(ContainElement(HaveField("Reason", "LoadBalancerDrifted")), "it must not take an audit")
	})

	It("deletes no Node of a zone that is unreachable, and serves the other zones", func(ctx SpecContext) {
		w := start(ctx, gce.Cloud(), options...)
		w.expose("inside", "Internal")
		lost, other := w.Instances()[0], w.Instances()[1]
		w.LoseZone(GinkgoT(), lost.Zone)
		w.await(w.nodes, ContainElement(condition(v1.NodeReady, Not(Equal(v1.ConditionTrue)))))
		joined := w.AddInstances(GinkgoT(), 1, sim.InstanceSpec{Zone: other.Zone})[0]
		w.await(w.reached("inside", 80, v1.ProtocolTCP), ContainElement(HaveField("NodeName", joined.NodeName)))

		// The deletion of another Node shows that the lost one has been judged too.
		w.Advance(time.Hour)
		w.TerminateInstance(GinkgoT(), other.NodeName)
		w.await(w.nodes, Not(ContainElement(HaveField("Name", other.NodeName))))
		Expect(w.nodes()).To(ContainElement(HaveField("Name", lost.NodeName)))
	})

	It("retries a rate-limited firewall on a shared VPC, and asks an admin for a denied one", func(ctx SpecContext) {
		w := start(ctx, gce.Cloud(gce.SharedVPC()), options...)
		w.AddFault(GinkgoT(), sim.Fault{Call: "firewalls.insert", Error: "rateLimitExceeded", Times: 14})
		w.expose("web", "External")
		manual := ContainElement(HaveField("Reason", "LoadBalancerManualChange"))
		Expect(w.events("web")()).NotTo(manual)

		w.AddFault(GinkgoT(), sim.Fault{Call: "firewalls.update", Error: "forbidden"})
		w.patch("web", `{"spec":{"loadBalancerSourceRanges":["10.0.0.0/8"]}}`)
		w.await(w.events("web"), manual)
	})

	It("stops only the Service with a bad annotation, whose backends still follow the Nodes", func(ctx SpecContext) {
		w := start(ctx, gce.Cloud(), options...)
		w.expose("web", "External")
		w.patch("web", `{"metadata":{"annotations":{"`+typeAnnotation+`":"Intranet"}}}`)
		w.await(w.events("web"), ContainElement(HaveField("Message", ContainSubstring(typeAnnotation+`: "Intranet" is not one of Internal`))))
		w.AddInstances(GinkgoT(), 1, sim.InstanceSpec{})
		w.await(w.reached("web", 80, v1.ProtocolTCP), HaveLen(4))
		w.expose("other", "Internal")
		w.deleteAll("web", "other")
	})
}
