// Package test runs the operator in a whole cluster, on a simulated cloud.
package test

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	websitev1 "example.com/operator/api/v1"
	"example.com/operator/internal/controller"
)

const shop = `
apiVersion: example.com/v1
kind: Website
metadata: {name: shop}
spec: {image: "nginx:1.29"}
`

func init() { ctrl.SetLogger(logr.Discard()) }

// startOperator runs the operator until the test ends.
func startOperator(t *testing.T, c *cluster.Cluster) client.Client {
	g, scheme := NewWithT(t), runtime.NewScheme()
	g.Expect(clientscheme.AddToScheme(scheme)).To(Succeed())
	g.Expect(websitev1.AddToScheme(scheme)).To(Succeed())
	c.InstallCRDs(t, "../config/crd/bases")
	hooks := c.InstallWebhooks(t, "../config/webhook")

	mgr, err := ctrl.NewManager(c.Config(), ctrl.Options{
		Scheme:        scheme,
		Metrics:       server.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: hooks.Host, Port: hooks.Port, CertDir: hooks.CertDir}),
		// Each test has a manager of its own.
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(controller.Setup(mgr)).To(Succeed())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(t.Context()) }()
	t.Cleanup(func() { g.Expect(<-stopped).To(Succeed()) })
	g.Eventually(func() error { return mgr.GetWebhookServer().StartedChecker()(nil) }, time.Minute).Should(Succeed())
	return mgr.GetClient()
}

func TestWebsiteOutlivesAFaultAndANode(t *testing.T) {
	t.Parallel()
	g, c := NewWithT(t), cluster.Start(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	api, site := startOperator(t, c), &websitev1.Website{}
	defer c.Hurry(time.Second, 10*time.Millisecond)()

	c.AddFault(t, sim.Fault{Call: "CreateLoadBalancer", Error: "QuotaExceeded", Times: 2})
	c.ApplyYAML(t, shop)
	g.Eventually(func() (string, error) {
		err := api.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "shop"}, site)
		return site.Status.Address, err
	}).ShouldNot(BeEmpty())
	reachable := func() error { return c.Trace(t, "default/shop:80").Err() }
	g.Eventually(reachable).Should(Succeed())

	c.TerminateInstance(t, "node-1")
	g.Eventually(c.Cloud().LoadBalancers).Should(ConsistOf(HaveField("Backends", HaveLen(2))))
	g.Eventually(reachable).Should(Succeed())

	g.Expect(api.Delete(t.Context(), site)).To(Succeed())
	g.Eventually(c.Cloud().LoadBalancers).Should(BeEmpty())
	c.AssertNoLeaks(t)
}
