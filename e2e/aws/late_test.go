package aws_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestACreateThatLandsAfterItsRetryWasDeletedDoesNotLeak(t *testing.T) {
	g, c := NewWithT(t), cluster.Start(t, cluster.WithCloud(aws.Cloud()))
	services := c.Client().CoreV1().Services("default")
	pass := func(total time.Duration) {
		const step = 5 * time.Second
		for range total / step {
			c.Advance(step)
			c.Settle(t)
		}
	}
	c.AddFault(t, sim.Fault{Call: "AuthorizeSecurityGroupIngress", Error: "InternalError", Timing: sim.Late, Delay: 40 * time.Second, Times: 1})
	c.ApplyYAML(t, `{apiVersion: v1, kind: Service, spec: {type: LoadBalancer, ports: [{port: 80}]},
  metadata: {name: web, annotations: {service.beta.kubernetes.io/aws-load-balancer-type: nlb}}}`)
	g.Eventually(c.Faults, time.Minute).Should(BeEmpty())
	pass(20 * time.Second)
	g.Expect(services.Get(t.Context(), "web", metav1.GetOptions{})).To(HaveField("Status.LoadBalancer.Ingress", HaveLen(1)))

	g.Expect(services.Delete(t.Context(), "web", metav1.DeleteOptions{})).To(Succeed())
	pass(2 * time.Minute)
	g.Expect(services.List(t.Context(), metav1.ListOptions{})).To(HaveField("Items", ConsistOf(HaveField("Name", "kubernetes"))))
	c.AssertNoLeaks(t)
}
