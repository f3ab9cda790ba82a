package main

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/provider/acmesim"
)

const providerFlag = "--cloud-provider=acme"

// TestMain lets the test binary stand in for the program.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == providerFlag {
		main()
	}
	os.Exit(m.Run())
}

func TestUpstreamManager(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t, cluster.WithCloud(acmesim.New), cluster.ExternalCCM())
	g.SetDefaultEventuallyTimeout(time.Minute)
	manager := exec.CommandContext(t.Context(), os.Args[0], providerFlag,
		"--cloud-config="+c.CloudConfig(t), "--kubeconfig="+c.Kubeconfig(t), "--use-service-account-credentials",
		"--cluster-cidr=100.96.0.0/11", "--route-reconciliation-period=100ms", "--node-monitor-period=100ms",
		"--secure-port=0", "--webhook-secure-port=0")
	manager.Stderr = t.Output()
	g.Expect(manager.Start()).To(Succeed())
	t.Cleanup(func() { _ = manager.Wait() }) // The end of the test kills it.

	ctx, nodes, services := t.Context(), c.Client().CoreV1().Nodes(), c.Client().CoreV1().Services("default")
	g.Eventually(nodes.List).WithArguments(ctx, metav1.ListOptions{}).Should(HaveField("Items", HaveEach(And(
		HaveField("Spec.ProviderID", HavePrefix("acme://srv-")),
		HaveField("Status.Conditions", ContainElement(HaveField("Reason", "RouteCreated"))),
	))))

	g.Expect(services.Create(ctx, &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	g.Eventually(services.Get).WithArguments(ctx, "web", metav1.GetOptions{}).Should(HaveField("Status.LoadBalancer.Ingress", HaveLen(1)))
	g.Eventually(c.Cloud().LoadBalancers).Should(ConsistOf(HaveField("Backends", HaveLen(3))))

	c.TerminateInstance(t, "node-3")
	g.Eventually(c.Cloud().LoadBalancers).Should(ConsistOf(HaveField("Backends", HaveLen(2))))

	g.Expect(services.Delete(ctx, "web", metav1.DeleteOptions{})).To(Succeed())
	g.Eventually(c.Cloud().LoadBalancers).Should(BeEmpty())
	g.Eventually(func() []sim.Resource { return c.Leaks(t) }).Should(BeEmpty())
}
