package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/isobar-k8s/isobar/fake/sim"
)

func (w *world) nodeSpecs() {
	simulator := Label(LabelSimulator)
	shutDown := HaveField("Spec.Taints", ContainElement(HaveField("Key", cloudapi.TaintNodeShutdown)))

	w.it("have a provider ID, topology, an instance type and addresses", nil, func(ctx SpecContext) {
		nodes := w.nodes(ctx)
		Expect(nodes).NotTo(BeEmpty())
		for _, node := range nodes {
			Expect(node).To(Satisfy(initialized))
			Expect(node.Spec.ProviderID).To(MatchRegexp("^%s.*://.", w.Provider))
			Expect(node.Status.Addresses).To(ContainElement(HaveField("Type", v1.NodeInternalIP)))
			for stable, beta := range map[string]string{
				v1.LabelTopologyZone:       v1.LabelFailureDomainBetaZone,
				v1.LabelTopologyRegion:     v1.LabelFailureDomainBetaRegion,
				v1.LabelInstanceTypeStable: v1.LabelInstanceType,
			} {
				Expect(node.Labels).To(HaveKeyWithValue(stable, And(Not(BeEmpty()), Equal(node.Labels[beta]))))
			}
		}
	})

	w.it("join with their instance's zone and address, and keep their own labels and taints", simulator, func(ctx SpecContext) {
		taint := v1.Taint{Key: "dedicated", Value: "batch", Effect: v1.TaintEffectNoSchedule}
		instance := w.cluster.AddInstances(GinkgoT(), 1, sim.InstanceSpec{
			Zone: w.cluster.Cloud().Zones()[1], Labels: map[string]string{"pool": "batch"}, Taints: []v1.Taint{taint},
		})[0]
		w.eventually(w.node(ctx, instance.NodeName)).Should(And(
			HaveValue(Satisfy(initialized)),
			HaveField("Spec.Taints", ContainElement(taint)),
			HaveField("Labels", And(
				HaveKeyWithValue("pool", "batch"),
				HaveKeyWithValue(v1.LabelTopologyZone, instance.Zone),
				HaveKeyWithValue(v1.LabelInstanceTypeStable, instance.Type),
			)),
			HaveField("Status.Addresses", ContainElement(v1.NodeAddress{Type: v1.NodeInternalIP, Address: instance.IP.String()})),
		))
		w.eventually(w.events(ctx, "", instance.NodeName)).Should(ContainElement(HavePrefix("Synced")))
	})

	w.it("are marked as having a network once their route exists", simulator, func(ctx SpecContext) {
		w.eventually(func() []v1.Node { return w.nodes(ctx) }).Should(HaveEach(HaveField("Status.Conditions", ContainElement(And(
			HaveField("Type", v1.NodeNetworkUnavailable), HaveField("Status", v1.ConditionFalse), HaveField("Reason", "RouteCreated"),
		)))))
	})

	w.it("are tainted while their instance is stopped", simulator, func(ctx SpecContext) {
		name := w.cluster.Instances()[0].NodeName
		w.cluster.StopInstance(GinkgoT(), name)
		w.eventually(w.node(ctx, name)).Should(shutDown)
		w.cluster.StartInstance(GinkgoT(), name)
		w.eventually(w.node(ctx, name)).Should(And(Not(BeNil()), Not(shutDown)))
	})

	w.it("leave the cluster and its load balancers when their instance is terminated", simulator, func(ctx SpecContext) {
		w.expose(ctx, "web")
		name := w.cluster.Instances()[0].NodeName
		w.eventually(w.backends).Should(ContainElement(name))
		w.cluster.TerminateInstance(GinkgoT(), name)
		w.eventually(w.node(ctx, name)).Should(BeNil())
		w.eventually(w.backends).Should(And(HaveLen(2), Not(ContainElement(name))))
		w.eventually(w.reaches("web", "80")).Should(Succeed())
		w.eventually(w.events(ctx, "", name)).Should(ContainElement(HavePrefix("DeletingNode")))
	})
}
