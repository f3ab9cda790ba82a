package workloads_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

var _ = Describe("A kubelet", func() {
	BeforeEach(func() { start() })

	It("runs init containers, gives an address of its pod CIDR, and waits for readiness gates", func() {
		runPod("web", "slow=10m", func(spec *v1.PodSpec) {
			spec.InitContainers = []v1.Container{{Name: "setup", Image: "v1"}}
			spec.ReadinessGates = []v1.PodReadinessGate{{ConditionType: "example.com/gate"}}
		})
		pod := get(core.Pods(ns), "web")
		Eventually(pod).Should(haveReason("ContainersNotInitialized"))
		hurry()
		Eventually(pod).Should(haveReason("ReadinessGatesNotReady"))
		patch(core.Pods(ns), "web", `{"status":{"conditions":[{"type":"example.com/gate","status":"True"}]}}`, "status")
		Eventually(pod).Should(Satisfy(podstate.Ready))
		running := must(pod())
		Expect(running.Status.InitContainerStatuses[0].State.Terminated.Reason).To(Equal("Completed"))
		Expect(running.Status.PodIP).To(Equal(strings.Replace(must(get(core.Nodes(), running.Spec.NodeName)()).Spec.PodCIDR, "0/24", "2", 1)))
	})

	It("refuses a misspelt behaviour by name", func() {
		runPod("web", "sloow")
		Eventually(eventsOf("web")).Should(ContainElement(ContainSubstring(`has "sloow"`)))
		stays(versions("web"), counts{"v1 unready": 1})
	})

	It("restarts its Pods when its instance does", func() {
		runPod("web", "")
		stays(versions("web"), counts{"v1": 1})
		node := podsOf("web")()[0].Spec.NodeName
		c.StopInstance(GinkgoT(), node)
		stays(versions("web"), counts{"v1 unready": 1})
		c.StartInstance(GinkgoT(), node)
		stays(versions("web"), counts{"v1": 1})
		Expect(podsOf("web")()[0].Status.ContainerStatuses[0].RestartCount).To(BeEquivalentTo(1))
		Expect(get(core.Nodes(), node)()).To(HaveField("Spec.Taints", BeEmpty()))
	})
})

var _ = Describe("The Pods of a lost Node", func() {
	It("are replaced when their toleration ends, and removed with the Node", func() {
		start()
		expose("web")
		deploy("web", 3)
		stays(versions("web"), counts{"v1": 3})
		node := c.Instances()[0].NodeName
		c.StopInstance(GinkgoT(), node)
		stays(versions("web"), counts{"v1": 2, "v1 unready": 1})
		hurry()
		stays(versions("web"), counts{"v1": 3, "v1 terminating": 1})
		c.TerminateInstance(GinkgoT(), node)
		stays(versions("web"), counts{"v1": 3})
	})

	It("are told why they are evicted, and go once the Node is out of service", func() {
		start()
		runPod("web", "")
		stays(versions("web"), counts{"v1": 1})
		node := podsOf("web")()[0].Spec.NodeName
		c.StopInstance(GinkgoT(), node)
		hurry()
		stays(versions("web"), counts{"v1 terminating": 1})
		Expect(get(core.Pods(ns), "web")()).To(haveReason("DeletionByTaintManager"))
		patch(core.Nodes(), node, `{"spec":{"taints":[{"key":"node.kubernetes.io/out-of-service","effect":"NoExecute"}]}}`)
		stays(versions("web"), counts{})
	})
})

var _ = Describe("A Service", func() {
	It("lists its Pods in slices of 100 and in Endpoints, which go with it", func() {
		start()
		expose("web")
		deploy("web", 120)
		slices := func() []discoveryv1.EndpointSlice {
			return must(c.Client().DiscoveryV1().EndpointSlices(ns).List(ctx, metav1.ListOptions{LabelSelector: discoveryv1.LabelServiceName + "=web"})).Items
		}
		Eventually(slices).Should(ConsistOf(HaveField("Endpoints", HaveLen(100)), HaveField("Endpoints", HaveLen(20))))
		Eventually(get(core.Endpoints(ns), "web")).Should(HaveField("Subsets", ConsistOf(HaveField("Addresses", HaveLen(120)))))
		Expect(tally("web", func(pod *v1.Pod) string { return pod.Status.PodIP })()).To(HaveLen(120))
		Expect(core.Services(ns).Delete(ctx, "web", metav1.DeleteOptions{})).To(Succeed())
		Eventually(slices).Should(BeEmpty())
		Eventually(gone(core.Endpoints(ns), "web")).Should(BeTrue())
	})
})

var _ = Describe("A new Namespace", func() {
	It("gets a ServiceAccount and the server's certificate authority, again if they are deleted", func() {
		start()
		create(core.Namespaces(), &v1.Namespace{ObjectMeta: named("team")})
		for range 2 {
			Eventually(get(core.ConfigMaps("team"), "kube-root-ca.crt")).Should(HaveField("Data", HaveKeyWithValue("ca.crt", string(c.Config().CAData))))
			Eventually(gone(core.ServiceAccounts("team"), "default")).Should(BeFalse())
			Expect(core.ConfigMaps("team").Delete(ctx, "kube-root-ca.crt", metav1.DeleteOptions{})).To(Succeed())
			Expect(core.ServiceAccounts("team").Delete(ctx, "default", metav1.DeleteOptions{})).To(Succeed())
		}
	})
})

func controlledBy(owner metav1.OwnerReference) []metav1.OwnerReference {
	owner.Controller = new(true)
	return []metav1.OwnerReference{owner}
}

var _ = Describe("A disruption budget", func() {
	It("admits the next eviction only when the last Pod has been replaced", func() {
		start()
		deploy("web", 3)
		stays(versions("web"), counts{"v1": 3})
		budgets := c.Client().PolicyV1().PodDisruptionBudgets(ns)
		create(budgets, &policyv1.PodDisruptionBudget{ObjectMeta: named("web"), Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: selector("web"), MaxUnavailable: new(intstr.FromInt(1)),
		}})
		allowOne := HaveField("Status.DisruptionsAllowed", BeEquivalentTo(1))
		Eventually(get(budgets, "web")).Should(allowOne)
		victims := podsOf("web")()
		for _, instance := range c.Instances() {
			patch(core.Nodes(), instance.NodeName, `{"spec":{"unschedulable":true}}`)
		}
		settle()
		evict := func(i int) error {
			return core.Pods(ns).EvictV1(ctx, &policyv1.Eviction{ObjectMeta: named(victims[i].Name)})
		}
		Expect(evict(0)).To(Succeed())
		settle()
		Expect(evict(1)).To(MatchError(apierrors.IsTooManyRequests, "IsTooManyRequests"))
		patch(core.Nodes(), victims[0].Spec.NodeName, `{"spec":{"unschedulable":false}}`)
		Eventually(get(budgets, "web")).Should(allowOne)
		Expect(evict(1)).To(Succeed())
	})

	DescribeTable("counts the Pods that their owner wants", func(owners func() []metav1.OwnerReference, expected, allowed int, reason string) {
		start()
		t := template("db", "")
		t.GenerateName, t.OwnerReferences = "db-", owners()
		for range 2 {
			create(core.Pods(ns), &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec})
		}
		stays(versions("db"), counts{"v1": 2})
		budgets := c.Client().PolicyV1().PodDisruptionBudgets(ns)
		create(budgets, &policyv1.PodDisruptionBudget{ObjectMeta: named("db"), Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: selector("db"), MaxUnavailable: new(intstr.FromInt(2)),
		}})
		Eventually(get(budgets, "db")).Should(And(haveReason(reason),
			HaveField("Status.ExpectedPods", BeEquivalentTo(expected)), HaveField("Status.DisruptionsAllowed", BeEquivalentTo(allowed))))
	},
		Entry("by the scale of a custom resource", func() []metav1.OwnerReference {
			return controlledBy(widget(defineWidgets().Namespace(ns), "db"))
		}, 3, 1, policyv1.SufficientPodsReason),
		Entry("and fails if it has no scale", func() []metav1.OwnerReference { return controlledBy(configMap("db")) }, 0, 0, policyv1.SyncFailedReason),
		Entry("and none without an owner", func() []metav1.OwnerReference { return nil }, 0, 0, policyv1.InsufficientPodsReason))
})

var _ = Describe("Static Pods", func() {
	It("are mirrored on every Node, follow their file, and outlive faulty manifests", func() {
		folder, warnings := GinkgoT().TempDir(), make(chan string, 100)
		write := func(name, text string) {
			Expect(os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600)).To(Succeed())
		}
		manifest := func(name, image string) string {
			return "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + ", labels: {app: static}}\nspec: {containers: [{name: main, image: '" + image + "'}]}\n"
		}
		write("good.yaml", manifest("good", "v1"))
		write("bad.yaml", "# No image.\n"+manifest("bad", ""))
		start(cluster.WithStaticPods(folder, func(err error) { warnings <- err.Error() }))
		stays(versions("static"), counts{"v1": 3})
		Eventually(warnings).Should(Receive(And(ContainSubstring("bad.yaml: line 2"), ContainSubstring("image: Required"))))

		victim := podsOf("static")()[0]
		Expect(core.Pods(ns).Delete(ctx, victim.Name, metav1.DeleteOptions{})).To(Succeed())
		Eventually(get(core.Pods(ns), victim.Name)).Should(HaveField("UID", Not(Equal(victim.UID))))

		write("good.yaml", manifest("good", "v2"))
		stays(versions("static"), counts{"v2": 3})
		write("good.yaml", "kind: Pod\n  oops: [")
		Eventually(warnings).Should(Receive(ContainSubstring("good.yaml: yaml: line 2")))
		stays(versions("static"), counts{"v2": 3})
		Expect(os.Remove(filepath.Join(folder, "good.yaml"))).To(Succeed())
		stays(versions("static"), counts{})
	})
})
