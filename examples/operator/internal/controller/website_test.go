package controller

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/envtest/komega"

	websitev1 "example.com/operator/api/v1"
)

// These specs pass on envtest too: only suite_test.go knows the difference.
var _ = Describe("a Website", func() {
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }
	website := func(name, image string) *websitev1.Website {
		return &websitev1.Website{ObjectMeta: named(name), Spec: websitev1.WebsiteSpec{Image: image}}
	}
	BeforeEach(func() { komega.SetClient(k8sClient) })

	It("gets a Deployment", func(ctx SpecContext) {
		Expect(k8sClient.Create(ctx, website("blog", "nginx:1.29"))).To(Succeed())
		Eventually(ctx, komega.Object(&appsv1.Deployment{ObjectMeta: named("blog")}), "30s").
			Should(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "nginx:1.29"))))
	})

	It("shows its Service's address", func(ctx SpecContext) {
		site, service := website("shop", "nginx:1.29"), &corev1.Service{ObjectMeta: named("shop")}
		Expect(k8sClient.Create(ctx, site)).To(Succeed())
		// With only an API server, the spec has to play the cloud.
		Eventually(ctx, komega.UpdateStatus(service, func() {
			service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.1"}}
		}), "30s").Should(Succeed())
		Eventually(ctx, komega.Object(site), "30s").Should(HaveField("Status.Address", "192.0.2.1"))
	})

	It("is checked by its schema and its webhook", func(ctx SpecContext) {
		Expect(k8sClient.Create(ctx, website("empty", ""))).To(MatchError(ContainSubstring("spec.image")))
		Expect(k8sClient.Create(ctx, website("unpinned", "nginx:latest"))).To(MatchError(ContainSubstring("pin the image")))
	})
})
