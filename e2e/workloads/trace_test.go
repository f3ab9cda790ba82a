package workloads_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/sim"
)

var _ = Describe("A trace", func() {
	trace := func() sim.Trace { return c.Trace(GinkgoT(), "default/web:80") }
	balanced := func(policy v1.ServiceExternalTrafficPolicy) func(*v1.ServiceSpec) {
		return func(spec *v1.ServiceSpec) { spec.Type, spec.ExternalTrafficPolicy = v1.ServiceTypeLoadBalancer, policy }
	}

	It("ends at a ready Pod, or says that there is none", func() {
		start()
		expose("web", balanced(v1.ServiceExternalTrafficPolicyCluster))
		runPod("web", "slow=10m")
		Eventually(trace).Should(HaveField("Err()", MatchError(ContainSubstring(`no ready Pod with the labels "app=web"`))))
		hurry()
		Eventually(trace).Should(And(HaveField("Err()", Succeed()), HaveField("Arrivals", HaveLen(3))))
		Expect(trace().String()).To(ContainSubstring("web at " + podsOf("web")()[0].Status.PodIP + " port 80"))
	})

	It("goes only to the Nodes with a Pod if the policy is Local, and follows the Pod", func() {
		start()
		expose("web", balanced(v1.ServiceExternalTrafficPolicyLocal))
		deploy("web", 1)
		for range 2 {
			stays(versions("web"), counts{"v1": 1})
			node := podsOf("web")()[0].Spec.NodeName
			Eventually(trace).Should(And(HaveField("Err()", Succeed()), HaveField("Arrivals", ConsistOf(HaveField("NodeName", node)))))
			c.TerminateInstance(GinkgoT(), node)
			Eventually(podsOf("web")).ShouldNot(ContainElement(HaveField("Spec.NodeName", node)))
		}
	})
})
