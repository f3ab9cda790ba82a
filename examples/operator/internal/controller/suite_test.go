package controller

import (
	"context"
	"testing"

	"github.com/isobar-k8s/isobar/fake/cluster"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	websitev1 "example.com/operator/api/v1"
)

var k8sClient client.Client

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "controllers")
}

var _ = BeforeSuite(func() {
	ctrl.SetLogger(GinkgoLogr)
	Expect(websitev1.AddToScheme(scheme.Scheme)).To(Succeed())

	c := cluster.Start(GinkgoT(), cluster.APIOnly())
	c.InstallCRDs(GinkgoT(), "../../config/crd/bases")
	hooks := c.InstallWebhooks(GinkgoT(), "../../config/webhook")
	cfg := c.Config()
	serving := webhook.Options{Host: hooks.Host, Port: hooks.Port, CertDir: hooks.CertDir}

	var err error
	k8sClient, err = client.New(cfg, client.Options{})
	Expect(err).NotTo(HaveOccurred())
	mgr, err := ctrl.NewManager(cfg, ctrl.Options{WebhookServer: webhook.NewServer(serving), Metrics: server.Options{BindAddress: "0"}})
	Expect(err).NotTo(HaveOccurred())
	Expect(Setup(mgr)).To(Succeed())

	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	DeferCleanup(func() error {
		cancel()
		return <-stopped
	})
	Eventually(func() error { return mgr.GetWebhookServer().StartedChecker()(nil) }, "30s").Should(Succeed())
})
