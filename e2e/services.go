package e2e

import (
	"context"
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (w *world) serviceSpecs() {
	w.lifeSpecs()
	w.trafficSpecs()
	w.failureSpecs()
}

func (w *world) lifeSpecs() {
	w.it("get an address, a finalizer and Events", nil, func(ctx SpecContext) {
		w.expose(ctx, "web")
		Expect(w.service(ctx, "web")()).To(HaveField("Finalizers", ContainElement(service.Finalizer)))
		w.eventually(w.events(ctx, w.namespace, "web")).Should(ContainElements(HavePrefix("EnsuringLoadBalancer"), HavePrefix("EnsuredLoadBalancer")))
	})

	w.it("go when the Service changes its type, and come back", nil, func(ctx SpecContext) {
		w.expose(ctx, "web")
		w.editService(ctx, "web", func(svc *v1.Service) { svc.Spec.Type, svc.Annotations = v1.ServiceTypeClusterIP, nil })
		w.eventually(w.service(ctx, "web")).Should(And(HaveField("Finalizers", BeEmpty()), HaveField("Status.LoadBalancer.Ingress", BeEmpty())))
		if w.cluster != nil {
			Expect(w.leaks()).To(BeEmpty())
		}
		w.editService(ctx, "web", func(svc *v1.Service) { svc.Spec.Type, svc.Annotations = v1.ServiceTypeLoadBalancer, w.Annotations })
		w.eventually(w.address(ctx, "web")).Should(Not(BeEmpty()))
	})

	w.it("are left to the controller that a class names", nil, func(ctx SpecContext) {
		w.createService(ctx, "foreign", func(svc *v1.Service) { svc.Spec.LoadBalancerClass = new("example.com/other") })
		// Once a later Service is served, the first has had its turn.
		w.expose(ctx, "web")
		Expect(w.service(ctx, "foreign")()).To(And(HaveField("Finalizers", BeEmpty()), HaveField("Status.LoadBalancer.Ingress", BeEmpty())))
	})

	w.it("drop a Node while it is labelled as excluded", Label(LabelDestructive), func(ctx SpecContext) {
		w.expose(ctx, "web")
		// A real cluster's control plane is often excluded already.
		nodes := slices.DeleteFunc(w.nodes(ctx), func(node v1.Node) bool { return metav1.HasLabel(node.ObjectMeta, v1.LabelNodeExcludeBalancers) })
		Expect(nodes).NotTo(BeEmpty(), "a Node must not be excluded already")
		name := nodes[0].Name
		label := func(ctx context.Context, value string) {
			patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, v1.LabelNodeExcludeBalancers, value)
			_, err := w.client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
			Expect(err).NotTo(HaveOccurred())
		}
		DeferCleanup(func(ctx SpecContext) { label(ctx, "null") })
		label(ctx, `""`)
		w.eventually(w.events(ctx, w.namespace, "web")).Should(ContainElement(HavePrefix("UpdatedLoadBalancer")))
		if w.cluster != nil {
			w.eventually(w.backends).Should(And(HaveLen(2), Not(ContainElement(name))))
			label(ctx, `"false"`)
			w.eventually(w.backends).Should(ContainElement(name))
		}
	})
}

func (w *world) trafficSpecs() {
	simulator := Label(LabelSimulator)

	w.it("carry traffic, and keep their address, through a change of ports", simulator, func(ctx SpecContext) {
		address := w.expose(ctx, "web")
		w.eventually(w.reaches("web", "80")).Should(Succeed())
		Expect(w.reaches("web", "8080")()).NotTo(Succeed())
		w.editService(ctx, "web", func(svc *v1.Service) {
			svc.Spec.Ports = []v1.ServicePort{{Name: "alt", Port: 8080}, {Name: "admin", Port: 9000}}
		})
		w.eventually(w.reaches("web", "8080")).Should(Succeed())
		w.eventually(w.reaches("web", "9000")).Should(Succeed())
		w.eventually(w.reaches("web", "80")).Should(Not(Succeed()))
		Expect(w.address(ctx, "web")()).To(Equal(address))
	})

	w.it("admit only their source ranges", simulator, func(ctx SpecContext) {
		first, second := w.clients()
		fromFirst, fromSecond := w.reachesFrom(first, "web", "80"), w.reachesFrom(second, "web", "80")
		w.expose(ctx, "web", func(svc *v1.Service) { svc.Spec.LoadBalancerSourceRanges = []string{first.String()} })
		w.eventually(fromFirst).Should(Succeed())
		Expect(fromSecond()).To(MatchError(ContainSubstring(string(sim.StageFirewall))))
		w.editService(ctx, "web", func(svc *v1.Service) { svc.Spec.LoadBalancerSourceRanges = []string{second.String()} })
		w.eventually(fromSecond).Should(Succeed())
		w.eventually(fromFirst).Should(Not(Succeed()))
	})

	w.it("keep their address through a change of traffic policy", simulator, func(ctx SpecContext) {
		address := w.expose(ctx, "web", func(svc *v1.Service) { svc.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyLocal })
		w.eventually(w.reaches("web", "80")).Should(Succeed())
		w.cluster.ResetCalls()
		w.editService(ctx, "web", func(svc *v1.Service) { svc.Spec.ExternalTrafficPolicy = v1.ServiceExternalTrafficPolicyCluster })
		w.eventually(w.cluster.Calls).Should(HaveField("Writes", BeNumerically(">", 0)))
		w.eventually(w.reaches("web", "80")).Should(Succeed())
		Expect(w.address(ctx, "web")()).To(Equal(address))
	})

	w.it("take in the Nodes that join", simulator, func(ctx SpecContext) {
		w.expose(ctx, "web")
		added := w.cluster.AddInstances(GinkgoT(), 2, sim.InstanceSpec{})
		w.eventually(w.backends).Should(And(HaveLen(5), ContainElements(added[0].NodeName, added[1].NodeName)))
		w.eventually(w.reaches("web", "80")).Should(Succeed())
	})

	w.it("outlive the deletion of a neighbour", simulator, func(ctx SpecContext) {
		w.expose(ctx, "web")
		w.expose(ctx, "neighbour")
		w.eventually(w.reaches("web", "80")).Should(Succeed())
		w.deleteService(ctx, "neighbour")
		Expect(w.reaches("web", "80")()).To(Succeed())
		Expect(w.leaks()).To(BeEmpty())
	})
}

func (w *world) failureSpecs() {
	simulator := Label(LabelSimulator)
	failing := HaveField("Status.Conditions", ContainElement(HaveField("Type", service.FailingCondition)))
	refuse := func(call string) {
		GinkgoHelper()
		if call == "" || w.Refusal == "" {
			Fail("the Target needs LateCreate and Refusal for this spec")
		}
		w.cluster.AddFault(GinkgoT(), sim.Fault{Call: call, Error: w.Refusal})
	}
	failHalfway := func(ctx context.Context) {
		refuse(w.LateCreate)
		w.createService(ctx, "web")
		w.eventually(w.service(ctx, "web")).Should(failing)
	}

	w.it("report a failure until it is over", simulator, func(ctx SpecContext) {
		failHalfway(ctx)
		w.eventually(w.events(ctx, w.namespace, "web")).Should(ContainElement(MatchRegexp("^SyncLoadBalancerFailed: .*%s.*to fix: ", w.Refusal)))
		w.cluster.ClearFaults()
		w.eventually(w.service(ctx, "web")).Should(Not(failing))
		w.eventually(w.reaches("web", "80")).Should(Succeed())
	})

	w.it("leave nothing when deleted after a create that failed halfway", simulator, func(ctx SpecContext) {
		failHalfway(ctx)
		w.deleteService(ctx, "web")
		Expect(w.leaks()).To(BeEmpty())
	})

	w.it("leave nothing when the finalizer is stripped by hand", simulator, func(ctx SpecContext) {
		w.expose(ctx, "web")
		// The cleanup is held up, so that the Service is surely gone before it.
		refuse(sim.AnyCall)
		Expect(w.services().Delete(ctx, "web", metav1.DeleteOptions{})).To(Succeed())
		w.editService(ctx, "web", func(svc *v1.Service) { svc.Finalizers = nil })
		w.deleteService(ctx, "web")
		Expect(w.leaks()).NotTo(BeEmpty())
		w.cluster.ClearFaults()
		w.eventually(w.leaks).Should(BeEmpty())
	})
}
