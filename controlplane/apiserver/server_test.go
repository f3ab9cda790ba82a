package apiserver_test

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
)

var _ = Describe("A server", func() {
	It("is ready, with the system's namespaces, when Start returns", func(ctx context.Context) {
		c := start(ctx, apiserver.Options{})
		Expect(must(c.CoreV1().Namespaces().List(ctx, list)).Items).To(ContainElements(HaveField("Name", "default"), HaveField("Name", "kube-system")))
		Expect(c.raw("GET", "/readyz").DoRaw(ctx)).To(BeEquivalentTo("ok"))
		Expect(c.Discovery().ServerVersion()).To(HaveField("Minor", "37"))
	})

	It("shares neither objects nor tokens with another", func(ctx context.Context) {
		a, b := start(ctx, apiserver.Options{}), start(ctx, apiserver.Options{})
		must(a.addConfigMap(ctx, "mine"))
		Expect(errorOf(b.CoreV1().ConfigMaps("default").Get(ctx, "mine", get))).To(failWith(metav1.StatusReasonNotFound))
		for _, token := range []string{a.Config().BearerToken, ""} {
			Expect(errorOf(b.withToken(token).Discovery().ServerVersion())).To(failWith(metav1.StatusReasonUnauthorized))
		}
	})

	It("ends open watches on Close, and leaves no goroutine or port", func(ctx context.Context) {
		before := goleak.IgnoreCurrent()
		c := start(ctx, apiserver.Options{})
		c.define(ctx, widgets)
		must(c.add(ctx, "validatingwebhookconfigurations", webhookConfiguration("Validating", "service: {namespace: a, name: b}")))
		must(c.add(ctx, "validatingadmissionpolicies", policy))
		watch := must(c.CoreV1().Secrets("").Watch(ctx, list))

		Expect(c.Close()).To(Succeed())
		Eventually(watch.ResultChan()).Should(BeClosed())
		Eventually(goleak.Find).WithArguments(before, goleak.IgnoreAnyFunction("github.com/onsi/ginkgo/v2/internal.(*Suite).runNode")).Should(Succeed())
		Expect(must(new(net.ListenConfig).Listen(ctx, "tcp", strings.TrimPrefix(c.Config().Host, "https://"))).Close()).To(Succeed())
	})

	It("waits on Close for the storage of a definition that has just gone", func(ctx context.Context) {
		c := start(ctx, apiserver.Options{})
		c.define(ctx, widgets)
		must(c.add(ctx, "widgets", widget("size: 1")))
		definitions := c.resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
		Expect(definitions.Delete(ctx, "widgets.example.com", metav1.DeleteOptions{})).To(Succeed())
		Eventually(goleak.Find).Should(MatchError(ContainSubstring("(*crdHandler).tearDown")))

		Expect(c.Close()).To(Succeed())
		Expect(goleak.Find()).NotTo(MatchError(ContainSubstring("(*crdHandler).tearDown")))
	})

	It("refuses to start on bad options, or when cancelled", func(ctx context.Context) {
		taken := netip.MustParseAddrPort(strings.TrimPrefix(start(ctx, apiserver.Options{}).Config().Host, "https://"))
		Expect(errorOf(apiserver.Start(ctx, apiserver.Options{Port: taken.Port()}))).To(MatchError(ContainSubstring("address already in use")))
		Expect(errorOf(apiserver.Start(ctx, apiserver.Options{WebhookServices: map[types.NamespacedName]string{{Name: "a"}: "localhost"}}))).
			To(MatchError(ContainSubstring("is not HOST:PORT")))
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		Expect(errorOf(apiserver.Start(cancelled, apiserver.Options{}))).To(MatchError(context.Canceled))
	})

	It("lets Middleware answer a request", func(ctx context.Context) {
		c := start(ctx, apiserver.Options{Middleware: func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if info, _ := request.RequestInfoFrom(r.Context()); info.Verb == "create" {
					w.WriteHeader(http.StatusServiceUnavailable)
					return
				}
				next.ServeHTTP(w, r)
			})
		}})
		Expect(errorOf(c.addConfigMap(ctx, "a"))).To(failWith(metav1.StatusReasonServiceUnavailable))
		must(c.CoreV1().Nodes().List(ctx, list))
	})

	It("shows OnWrite what is stored, and no dry run", func(ctx context.Context) {
		var seen atomic.Int32
		c := start(ctx, apiserver.Options{OnWrite: func(resource schema.GroupResource, obj metav1.Object) {
			if resource.Resource == "configmaps" && obj.GetName() == "a" {
				seen.Add(1)
			}
		}})
		must(c.CoreV1().ConfigMaps("default").Create(ctx, &corev1.ConfigMap{ObjectMeta: named("a")}, metav1.CreateOptions{DryRun: []string{"All"}}))
		Expect(seen.Load()).To(BeZero())
		must(c.addConfigMap(ctx, "a"))
		Expect(seen.Load()).To(BeEquivalentTo(1))
	})
})
