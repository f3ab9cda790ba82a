package cluster_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"
	"weak"

	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func nodesOf(t *testing.T, c *cluster.Cluster) []v1.Node {
	t.Helper()
	list, err := c.Client().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return list.Items
}

func addLoadBalancer(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	_, err := c.Client().CoreV1().Services("default").Create(t.Context(), &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
}

func TestClustersShareNothingAndLeaveNoGoroutine(t *testing.T) {
	before := goleak.IgnoreCurrent()
	t.Run("clusters", func(t *testing.T) {
		for nodes := 1; nodes <= 3; nodes++ {
			t.Run(fmt.Sprint(nodes), func(t *testing.T) {
				t.Parallel()
				g, c := NewWithT(t), cluster.Start(t, cluster.WithNodes(nodes))
				addLoadBalancer(t, c)
				g.Eventually(c.Cloud().LoadBalancers, time.Minute).Should(ConsistOf(HaveField("Backends", HaveLen(nodes))))
				g.Expect(nodesOf(t, c)).To(HaveLen(nodes))
				// A stalled call, a hurry and the files must not outlive the cluster either.
				c.Hurry(time.Millisecond, time.Second)
				c.AddFault(t, sim.Fault{Call: sim.AnyCall, Delay: time.Hour})
				c.AddInstances(t, 1, sim.InstanceSpec{})
				g.Expect(c.Kubeconfig(t)).To(BeARegularFile())
			})
		}
	})
	NewWithT(t).Eventually(func() error { return goleak.Find(before) }, 10*time.Second).Should(Succeed())
}

func TestADayChangesNoHealthyNode(t *testing.T) {
	c := cluster.Start(t)
	c.Settle(t)
	before := nodesOf(t, c)
	c.Advance(24 * time.Hour)
	c.Settle(t)
	NewWithT(t).Expect(nodesOf(t, c)).To(Equal(before))
}

func TestAPIOnlyHasNoNodesAndNoControllers(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t, cluster.APIOnly())
	addLoadBalancer(t, c)
	c.Settle(t)
	g.Expect(nodesOf(t, c)).To(BeEmpty())
	g.Expect(c.Calls().ByCall).To(BeEmpty())

	_, err := kubernetes.NewForConfigOrDie(c.ConfigFor(t, "guest")).CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
	g.Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
}

func TestAPIFaultCanLoseAReply(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t, cluster.APIOnly())
	c.AddFault(t, sim.Fault{Call: "api:create:configmaps", Error: "Timeout", Timing: sim.After, Times: 1})
	create := func() error {
		_, err := c.Client().CoreV1().ConfigMaps("default").Create(t.Context(), &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
		return err
	}
	g.Expect(create()).To(MatchError(apierrors.IsTimeout, "IsTimeout"))
	g.Expect(create()).To(MatchError(apierrors.IsAlreadyExists, "IsAlreadyExists"))
}

// spy is a test that notes how it failed, and the first caller that is no helper.
type spy struct {
	cluster.T
	helpers       map[string]bool
	message, file string
}

func (s *spy) Helper() {
	caller, _, _, _ := runtime.Caller(1)
	s.helpers[runtime.FuncForPC(caller).Name()] = true
}

func (s *spy) Errorf(format string, args ...any) { s.message = fmt.Sprintf(format, args...) }

func (s *spy) Fatalf(format string, args ...any) {
	s.Errorf(format, args...)
	for depth := 1; s.file == ""; depth++ {
		if caller, file, _, _ := runtime.Caller(depth); !s.helpers[runtime.FuncForPC(caller).Name()] {
			s.file = file
		}
	}
	runtime.Goexit()
}

func TestMisuseFailsAtTheCallersLineAndSaysWhatIsValid(t *testing.T) {
	c := cluster.Start(t)
	addLoadBalancer(t, c)
	for hint, misuse := range map[string]func(cluster.T){
		"CreateFirewall, CreateLoadBalancer": func(t cluster.T) { c.AddFault(t, sim.Fault{Call: "CreateBalancer", Error: "X"}) },
		"nodes, nodes/status":                func(t cluster.T) { c.AddFault(t, sim.Fault{Call: "api:get:node", Error: "NotFound"}) },
		"get, patch, update":                 func(t cluster.T) { c.AddFault(t, sim.Fault{Call: "api:put:nodes/status", Error: "NotFound"}) },
		"Conflict":                           func(t cluster.T) { c.AddFault(t, sim.Fault{Call: "api:get:nodes", Error: "Oops"}) },
		"node-1, node-2, node-3":             func(t cluster.T) { c.StopInstance(t, "node-9") },
		"fake-1a, fake-1b, fake-1c":          func(t cluster.T) { c.LoseZone(t, "mars") },
		"NoSchedule":                         func(t cluster.T) { c.AddInstances(t, 1, sim.InstanceSpec{Taints: []v1.Taint{{Key: "a"}}}) },
		"NAMESPACE/NAME:PORT":                func(t cluster.T) { c.Trace(t, "web") },
		"ports are: 80":                      func(t cluster.T) { c.Trace(t, "default/web:http") },
		"the Services are: default/web":      func(t cluster.T) { c.Trace(t, "default/wbe:80") },
		`as in "*", "-gc"`:                   func(t cluster.T) { cluster.Start(t, cluster.WithControllers("-gc")) },
		"aws.Cloud()":                        func(t cluster.T) { cluster.Start(t, cluster.WithCloud(nil)) },
		"cluster CIDR": func(t cluster.T) {
			cluster.Start(t, cluster.WithManager(func(o *manager.Options) { o.Network.ClusterCIDRs = nil }))
		},
		"controller kubelet": func(t cluster.T) { cluster.Start(t, cluster.APIOnly(), cluster.WithStaticPods(".", nil)) },
		"attached API server": func(t cluster.T) {
			cluster.Start(t, cluster.APIOnly(), cluster.Attach(c.Config()), cluster.WithWebhookService("a", "b", "127.0.0.1:1"))
		},
		"use ExternalCCM":     func(t cluster.T) { cluster.Start(t, cluster.APIOnly(), cluster.Option{}).StartManager(t) },
		"widgets.example.com": func(t cluster.T) { c.InstallConversion(t, c.InstallWebhooks(t)) },
		"InstallWebhooks":     func(t cluster.T) { c.InstallConversion(t, cluster.Webhooks{}, "a.example.com") },
		"cloud-node":          func(t cluster.T) { cluster.Start(t, cluster.WithControllers("*", "-nope")) },
	} {
		s := &spy{T: t, helpers: map[string]bool{}}
		var test sync.WaitGroup
		test.Go(func() { misuse(s) })
		test.Wait()
		g := NewWithT(t)
		g.Expect(s.message).To(ContainSubstring(hint))
		g.Expect(s.file).To(HaveSuffix("cluster_test.go"), hint)
	}
}

func TestAssertNoLeaksSeesALeak(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t)
	addLoadBalancer(t, c)
	g.Eventually(c.Cloud().LoadBalancers, time.Minute).Should(HaveLen(1))
	c.StopManager(t)
	g.Expect(c.Client().CoreV1().Nodes().Delete(t.Context(), "node-1", metav1.DeleteOptions{})).To(Succeed())
	s := &spy{T: t, helpers: map[string]bool{}}
	c.AssertNoLeaks(s)
	g.Expect(s.message).To(ContainSubstring("pool member"))
}

func TestAssertNoLeaksLetsADeletionEnd(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t)
	addLoadBalancer(t, c)
	g.Eventually(c.Cloud().LoadBalancers, time.Minute).Should(HaveLen(1))
	c.AddFault(t, sim.Fault{Call: "DeleteFirewall", Error: "InUse", Times: 3})
	_, err := c.Client().CoreV1().Services("default").Patch(t.Context(), "web", types.MergePatchType, []byte(`{"spec": {"type": "ClusterIP"}}`), metav1.PatchOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	c.AssertNoLeaks(t)
	g.Expect(c.Faults()).To(BeEmpty())
}

func TestAClosedClusterSaysSo(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t)
	c.Kubeconfig(t)
	g.Expect(c.Close()).To(Succeed())
	for i, use := range []func(cluster.T){
		func(t cluster.T) { c.StopInstance(t, "node-1") },
		func(t cluster.T) { c.LoseZone(t, "fake-1a") },
		func(t cluster.T) { c.AddInstances(t, 1, sim.InstanceSpec{}) },
		func(t cluster.T) { c.AddFault(t, sim.Fault{Call: sim.AnyCall, Error: "X"}) },
		func(t cluster.T) { c.ApplyYAML(t, widget) },
		func(t cluster.T) { c.Kubeconfig(t) },
		c.Settle, c.StartManager, c.AssertNoLeaks,
	} {
		g.Expect(fatalMessage(t, use)).To(ContainSubstring("the cluster is closed"), "use %d", i)
	}
}

func TestTheClockDoesNotGoBack(t *testing.T) {
	g := NewWithT(t)
	c, err := cluster.New(t.Context(), cluster.APIOnly())
	g.Expect(err).NotTo(HaveOccurred())
	c.Advance(-time.Hour)
	g.Expect(c.Close()).To(MatchError(MatchRegexp(`cluster_test.go:\d+: .*-1h`)))
}

func TestSettleLeavesALongStallAlone(t *testing.T) {
	for _, call := range []string{"CreateLoadBalancer", "api:patch:services/status"} {
		g, c := NewWithT(t), cluster.Start(t)
		c.AddFault(t, sim.Fault{Call: call, Delay: time.Hour, Times: 1})
		addLoadBalancer(t, c)
		g.Eventually(c.Faults, time.Minute).Should(BeEmpty())
		c.Settle(t)
		g.Expect(c.CallLog()).To(HaveEach(HaveField("Error", BeEmpty())))
		g.Expect(c.Trace(t, "default/web:80").Err()).To(MatchError(ContainSubstring("no load balancer address")))
	}
}

func TestLookingIsFreeOfFaults(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t, cluster.APIOnly())
	addLoadBalancer(t, c)
	for _, call := range []string{"api:get:services", "api:list:services", "api:list:nodes"} {
		c.AddFault(t, sim.Fault{Call: call, Error: "Forbidden"})
	}
	g.Expect(c.Trace(t, "default/web:80").Hops).To(HaveLen(1))
	g.Expect(c.Leaks(t)).To(BeEmpty())
}

func TestAKubeletMayNameTheUninitializedTaint(t *testing.T) {
	c := cluster.Start(t, cluster.WithNodes(0), cluster.ExternalCCM())
	taint := v1.Taint{Key: cloudprovider.UninitializedTaint, Value: "true", Effect: v1.TaintEffectNoSchedule}
	c.AddInstances(t, 1, sim.InstanceSpec{Taints: []v1.Taint{taint}})
	NewWithT(t).Expect(nodesOf(t, c)).To(ConsistOf(HaveField("Spec.Taints", ContainElement(taint))))
}

// holder keeps its clean-ups after it has run them, as a parallel test does.
type holder struct {
	cluster.T
	cleanups []func()
}

func (h *holder) Cleanup(cleanup func()) { h.cleanups = append(h.cleanups, cleanup) }

func TestAFinishedTestHoldsNoCluster(t *testing.T) {
	h := &holder{T: t}
	started := weak.Make(cluster.Start(h))
	h.cleanups[0]()
	NewWithT(t).Eventually(func() bool {
		runtime.GC()
		return started.Value() == nil
	}, 10*time.Second).Should(BeTrue())
	runtime.KeepAlive(h)
}
