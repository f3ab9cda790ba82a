package apiserver_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	applyv1 "k8s.io/client-go/applyconfigurations/core/v1"
	applyevents "k8s.io/client-go/applyconfigurations/events/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/informers"
	typedv1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/openapi3"
	"k8s.io/client-go/restmapper"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
)

var _ = Describe("A resource", func() {
	const collection = "/api/v1/namespaces/default/configmaps"
	var (
		c    cluster
		maps typedv1.ConfigMapInterface
	)
	BeforeEach(func(ctx context.Context) {
		c = start(ctx, apiserver.Options{})
		maps = c.CoreV1().ConfigMaps("default")
	})

	DescribeTable("takes a patch", func(ctx context.Context, kind types.PatchType, patch string) {
		must(c.addConfigMap(ctx, "a"))
		Expect(maps.Patch(ctx, "a", kind, []byte(patch), metav1.PatchOptions{FieldManager: "test"})).To(And(
			HaveField("Data", HaveKeyWithValue("k", "v")), HaveField("ManagedFields", ContainElement(HaveField("Manager", "test")))))
	},
		Entry("JSON", types.JSONPatchType, `[{"op":"add","path":"/data","value":{"k":"v"}}]`),
		Entry("merge", types.MergePatchType, `{"data":{"k":"v"}}`),
		Entry("strategic", types.StrategicMergePatchType, `{"data":{"k":"v"}}`),
		Entry("apply", types.ApplyPatchType, "apiVersion: v1\nkind: ConfigMap\ndata: {k: v}"),
	)

	It("reports a conflict between two appliers", func(ctx context.Context) {
		must(maps.Apply(ctx, applyv1.ConfigMap("a", "default").WithData(map[string]string{"k": "1"}), metav1.ApplyOptions{FieldManager: "one"}))
		Expect(errorOf(maps.Apply(ctx, applyv1.ConfigMap("a", "default").WithData(map[string]string{"k": "2"}), metav1.ApplyOptions{FieldManager: "two"}))).
			To(failWith(metav1.StatusReasonConflict))
	})

	It("writes nothing for an apply whose only change is dropped", func(ctx context.Context) {
		nodes, options := c.CoreV1().Nodes(), metav1.ApplyOptions{FieldManager: "test"}
		wanted := applyv1.Node("a").WithLabels(map[string]string{"k": "v"})
		node := must(nodes.Apply(ctx, wanted, options))
		node.ManagedFields[0].Time = new(metav1.NewTime(time.Now().Add(-time.Hour)))
		node = must(nodes.Update(ctx, node, update))
		Expect(nodes.Apply(ctx, wanted.WithStatus(applyv1.NodeStatus().WithPhase(corev1.NodeRunning)), options)).To(Equal(node))
	})

	It("pages through the state at the first page", func(ctx context.Context) {
		for _, name := range []string{"a", "b", "c"} {
			must(c.CoreV1().Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: named(name)}, create))
		}
		first := must(c.CoreV1().Secrets("").List(ctx, metav1.ListOptions{Limit: 1}))
		Expect(first.RemainingItemCount).To(HaveValue(BeEquivalentTo(2)))
		Expect(c.CoreV1().Secrets("default").DeleteCollection(ctx, remove, list)).To(Succeed())
		Expect(must(c.CoreV1().Secrets("").List(ctx, metav1.ListOptions{Continue: first.Continue})).Items).
			To(HaveExactElements(HaveField("Name", "b"), HaveField("Name", "c")))
	})

	It("resumes a watch, and keeps an object until its finalizer goes", func(ctx context.Context) {
		held := must(maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"example.com/hold"}}}, create))
		Expect(maps.Delete(ctx, "a", remove)).To(Succeed())
		must(maps.Patch(ctx, "a", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{}))
		options := metav1.ListOptions{ResourceVersion: held.ResourceVersion, FieldSelector: "metadata.name=a"}
		for _, events := range []watch.Interface{
			must(maps.Watch(ctx, options)),
			must(c.resource("v1", "configmaps").Watch(ctx, options)),
			must(metadata.NewForConfigOrDie(c.Config()).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Watch(ctx, options)),
		} {
			Eventually(events.ResultChan()).Should(Receive(HaveField("Type", watch.Modified)))
			Eventually(events.ResultChan()).Should(Receive(HaveField("Type", watch.Deleted)))
		}
	})

	It("fills an informer", func(ctx context.Context) {
		must(c.addConfigMap(ctx, "a"))
		factory := informers.NewSharedInformerFactory(c, 0)
		cached := factory.Core().V1().ConfigMaps().Lister().ConfigMaps("default")
		factory.StartWithContext(ctx)
		Expect(factory.WaitForCacheSyncWithContext(ctx).AsError()).To(Succeed())
		must(cached.Get("a"))
	})

	DescribeTable("answers in the format asked for", func(ctx context.Context, accept, want string) {
		must(c.addConfigMap(ctx, "a"))
		Expect(c.raw("GET", collection).SetHeader("Accept", accept).DoRaw(ctx)).To(ContainSubstring(want))
	},
		Entry("JSON", "application/json", `"items":[{"metadata":{"name":"a"`),
		Entry("YAML", "application/yaml", "kind: ConfigMapList\n"),
		Entry("protobuf", "application/vnd.kubernetes.protobuf", "k8s\x00"),
		Entry("table", "application/json;as=Table;v=v1;g=meta.k8s.io", `"cells":["a",0,`),
	)

	withData := func(size int) string {
		return fmt.Sprintf(`{"metadata":{"name":"a"},"data":{"k":%q}}`, strings.Repeat("x", size))
	}
	DescribeTable("refuses", func(ctx context.Context, verb, path, header, value, body string, want int) {
		var code int
		err := c.raw(verb, path).SetHeader(header, value).Body([]byte(body)).Do(ctx).StatusCode(&code).Error()
		Expect(code).To(Equal(want), "%v", err)
	},
		Entry("a body over 3 MiB", "POST", collection, "X", "", withData(3<<20), http.StatusRequestEntityTooLarge),
		Entry("malformed JSON", "POST", collection, "X", "", `{"metadata":`, http.StatusBadRequest),
		Entry("endless nesting", "POST", collection, "X", "", `{"x":`+strings.Repeat("[", 20_000)+strings.Repeat("]", 20_000)+"}", http.StatusBadRequest),
		Entry("another kind", "POST", collection, "X", "", `{"apiVersion":"v1","kind":"Secret"}`, http.StatusBadRequest),
		Entry("too many patch operations", "PATCH", "/api/v1/namespaces/default", "Content-Type", string(types.JSONPatchType),
			"["+strings.Repeat(`{"op":"test","path":""},`, 10_000)+"{}]", http.StatusRequestEntityTooLarge),
		Entry("an object that etcd would not take", "POST", "/api/v1/nodes", "X", "",
			`{"metadata":{"name":"a"},"spec":{"providerID":"`+strings.Repeat("x", 2<<20)+`"}}`, http.StatusInternalServerError),
		Entry("an unknown body type", "POST", collection, "Content-Type", "text/plain", "a", http.StatusUnsupportedMediaType),
		Entry("an unknown answer type", "GET", collection, "Accept", "text/html", "", http.StatusNotAcceptable),
		Entry("a verb that the path lacks", "PUT", collection, "X", "", "{}", http.StatusMethodNotAllowed),
		Entry("an unknown resource", "GET", "/api/v1/gadgets", "X", "", "", http.StatusNotFound),
		Entry("an unknown group", "GET", "/apis/example.com", "X", "", "", http.StatusNotFound),
		Entry("a missing namespace", "POST", "/api/v1/namespaces/none/configmaps", "X", "", withData(1), http.StatusNotFound),
		Entry("deleting kube-system", "DELETE", "/api/v1/namespaces/kube-system", "X", "", "", http.StatusForbidden),
	)

	It("refuses a new object in a terminating namespace at once", func(ctx context.Context) {
		must(c.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: named("old")}, create))
		Expect(c.CoreV1().Namespaces().Delete(ctx, "old", remove)).To(Succeed())
		Expect(errorOf(c.CoreV1().ConfigMaps("old").Create(ctx, &corev1.ConfigMap{ObjectMeta: named("a")}, create))).To(failWith(metav1.StatusReasonForbidden))
	})

	It("appears alike in both forms of discovery", func() {
		older := discovery.NewDiscoveryClientForConfigOrDie(c.Config())
		older.UseLegacyDiscovery = true
		describe := func(client discovery.DiscoveryInterface) (lines []string) {
			_, lists, err := client.ServerGroupsAndResources()
			for _, l := range must(lists, err) {
				for _, r := range l.APIResources {
					lines = append(lines, fmt.Sprint(l.GroupVersion, " ", r.Name, " ", r.Kind, " ", r.Verbs, r.ShortNames))
				}
			}
			return lines
		}
		Expect(describe(c.Discovery())).To(And(ConsistOf(describe(older)), ContainElements(
			"v1 configmaps ConfigMap [create delete deletecollection get list patch update watch] [cm]",
			"v1 nodes/status Node [get patch update] []",
			"v1 serviceaccounts/token TokenRequest [create] []")))
	})

	It("maps to each of its versions, the preferred one first", func() {
		mapper := restmapper.NewDiscoveryRESTMapper(must(restmapper.GetAPIGroupResources(c.Discovery())))
		Expect(mapper.RESTMappings(schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"})).
			To(HaveExactElements(HaveField("Resource.Version", "v2"), HaveField("Resource.Version", "v1")))
		Expect(mapper.KindsFor(schema.GroupVersionResource{Resource: "events"})).
			To(HaveExactElements(HaveField("Group", ""), HaveField("Group", "events.k8s.io")))
	})

	It("is one object in two groups, for selectors, watches and apply", func(ctx context.Context) {
		events := must(c.EventsV1().Events("").Watch(ctx, metav1.ListOptions{FieldSelector: "regarding.name=n"}))
		about := applyv1.ObjectReference().WithKind("Node").WithName("n")
		must(c.CoreV1().Events("default").Apply(ctx, applyv1.Event("e", "default").WithInvolvedObject(about).WithMessage("hello"), metav1.ApplyOptions{FieldManager: "one"}))
		Eventually(events.ResultChan()).Should(Receive(HaveField("Object", HaveField("Note", "hello"))))
		Expect(c.EventsV1().Events("").List(ctx, list)).To(HaveField("Items", ConsistOf(HaveField("Regarding.Name", "n"))))
		Expect(errorOf(c.EventsV1().Events("default").Apply(ctx, applyevents.Event("e", "default").WithNote("other"), metav1.ApplyOptions{FieldManager: "two"}))).
			To(failWith(metav1.StatusReasonConflict))
	})

	It("is scaled through its subresource, which then owns the count", func(ctx context.Context) {
		const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 1, selector: {matchLabels: {k: v}},
			template: {metadata: {labels: {k: v}}, spec: {containers: [{name: c, image: i}]}}}}`
		apply := func() error {
			return errorOf(c.resource("apps/v1", "deployments").Namespace("default").Apply(ctx, "a", parse(deployment), metav1.ApplyOptions{FieldManager: "chart"}))
		}
		Expect(apply()).To(Succeed())
		deployments := c.AppsV1().Deployments("default")
		scale := must(deployments.GetScale(ctx, "a", get))
		scale.Spec.Replicas = 3
		Expect(deployments.UpdateScale(ctx, "a", scale, update)).To(HaveField("Status.Selector", "k=v"))
		Expect(errorOf(deployments.UpdateScale(ctx, "a", scale, update))).To(failWith(metav1.StatusReasonConflict))
		Expect(deployments.Get(ctx, "a", get)).To(And(HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(3))), HaveField("Generation", int64(2))))
		Expect(apply()).To(MatchError(ContainSubstring(`subresource "scale"`)))
	})

	It("is described by OpenAPI, in every served version", func() {
		Expect(must(c.Discovery().OpenAPISchema()).GetDefinitions().GetAdditionalProperties()).To(ContainElement(HaveField("Name", "io.k8s.api.core.v1.Node")))
		root := openapi3.NewRoot(c.Discovery().OpenAPIV3())
		for _, version := range must(root.GroupVersions()) {
			Expect(root.GVSpecAsMap(version)).To(HaveKeyWithValue("paths", Not(BeEmpty())), "%s", version)
		}
		Expect(c.raw("GET", "/openapi/v3/api/v1").DoRaw(context.Background())).NotTo(ContainSubstring("__internal"))
	})
})
