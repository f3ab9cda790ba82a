package apiserver_test

import (
	"context"
	"fmt"
	"net/netip"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clientv3 "go.etcd.io/etcd/client/v3"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
	"github.com/isobar-k8s/isobar/controlplane/storage/embedded"
)

var _ = Describe("On etcd", func() {
	var shared apiserver.Options
	BeforeEach(func(ctx context.Context) {
		etcd := must(embedded.Open(ctx, GinkgoT().TempDir()))
		DeferCleanup(etcd.Close)
		shared = apiserver.Options{Etcd: etcd.Client}
	})

	It("a new server has the objects, definitions and ServiceAccount tokens of the last", func(ctx context.Context) {
		first := start(ctx, shared)
		stored := must(first.addConfigMap(ctx, "a"))
		first.define(ctx, widgets)
		token := first.token(ctx, "default", "app", authenticationv1.TokenRequestSpec{})
		Expect(first.Close()).To(Succeed())
		Expect(shared.Etcd.Get(ctx, "/registry/configmaps/default/a", clientv3.WithCountOnly())).To(HaveField("Count", int64(1)))

		second := start(ctx, shared)
		factory := informers.NewSharedInformerFactory(second, 0)
		cached := factory.Core().V1().ConfigMaps().Lister().ConfigMaps("default")
		factory.StartWithContext(ctx)
		Expect(factory.WaitForCacheSyncWithContext(ctx).AsError()).To(Succeed())
		Expect(cached.Get("a")).To(HaveField("ObjectMeta", stored.ObjectMeta))
		must(second.resource("example.com/v1", "widgets").List(ctx, list))
		must(second.withToken(token).Discovery().ServerVersion())
		Expect(errorOf(second.withToken(first.Config().BearerToken).Discovery().ServerVersion())).To(failWith(metav1.StatusReasonUnauthorized))
	})

	It("a replica follows the definitions and bindings that another stores", func(ctx context.Context) {
		a, b := start(ctx, shared), start(ctx, shared)
		a.define(ctx, widgets)
		Eventually(b.resource("example.com/v1", "widgets").List).WithArguments(ctx, list).Should(HaveField("Items", BeEmpty()))

		ann := clientFor(must(b.ConfigFor("ann")))
		forbidden := failWith(metav1.StatusReasonForbidden)
		Expect(listPods(ctx, ann, "default")).To(forbidden)
		a.bind(ctx, "view", "ann")
		Eventually(listPods).WithArguments(ctx, ann, "default").Should(Succeed())
		Expect(a.RbacV1().RoleBindings("default").Delete(ctx, "view", remove)).To(Succeed())
		Eventually(listPods).WithArguments(ctx, ann, "default").Should(forbidden)
	})

	It("replicas start while Services are written, and never give out an address or a port twice", func(ctx context.Context) {
		const replicas, each = 3, 20
		shared.ServiceCIDR = netip.MustParsePrefix("10.0.0.0/26") // one address more than is needed
		var running sync.WaitGroup
		for replica := range replicas {
			running.Go(func() {
				defer GinkgoRecover()
				services := start(ctx, shared).CoreV1().Services("default")
				for i := range each {
					must(services.Create(ctx, &corev1.Service{
						ObjectMeta: named(fmt.Sprintf("s-%d-%d", replica, i)),
						Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}},
					}, create))
				}
			})
		}
		running.Wait()
		addresses, ports := map[string]bool{}, map[int32]bool{}
		for _, service := range must(start(ctx, shared).CoreV1().Services("").List(ctx, list)).Items {
			addresses[service.Spec.ClusterIP], ports[service.Spec.Ports[0].NodePort] = true, true
		}
		Expect(addresses).To(HaveLen(replicas*each + 1))
		Expect(ports).To(HaveLen(replicas*each + 1))
	})
})
