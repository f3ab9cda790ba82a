package apiserver_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
	"github.com/isobar-k8s/isobar/controlplane/storage/embedded"
)

const (
	definitions = "customresourcedefinitions"
	widgets     = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
		group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget, shortNames: [wd]}, conversion: {strategy: None},
		versions: [
			{name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}},
			{name: v1, served: true, storage: true,
				subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}},
				schema: {openAPIV3Schema: {type: object, properties: {
					status: {type: object, properties: {size: {type: integer}}},
					spec: {type: object, x-kubernetes-validations: [{rule: "self.size < 10", message: "too big"}], properties: {
						size: {type: integer, default: 1},
						parts: {type: array, x-kubernetes-list-type: set, items: {type: string}}}}}}}}]}}`
)

func widget(spec string) string {
	return fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget, metadata: {namespace: default, name: a}, spec: {%s}}`, spec)
}

// define creates a definition and waits until discovery shows it.
func (c cluster) define(ctx context.Context, manifest string) {
	GinkgoHelper()
	plural, group, _ := strings.Cut(must(c.add(ctx, definitions, manifest)).GetName(), ".")
	Eventually(c.Discovery().ServerResourcesForGroupVersion).WithArguments(group + "/v1").
		Should(HaveField("APIResources", ContainElement(HaveField("Name", plural))))
}

func haveSpec(matcher OmegaMatcher) OmegaMatcher {
	return HaveField("Object", HaveKeyWithValue("spec", matcher))
}

var _ = Describe("A custom resource", func() {
	var c cluster
	BeforeEach(func(ctx context.Context) { c = start(ctx, apiserver.Options{}) })

	It("is defaulted, pruned, checked by CEL and scaled", func(ctx context.Context) {
		c.define(ctx, widgets)
		Expect(errorOf(c.add(ctx, "widgets", widget("size: 11")))).To(MatchError(ContainSubstring("too big")))
		Expect(c.add(ctx, "widgets", widget("unknown: 1"))).To(haveSpec(Equal(map[string]any{"size": int64(1)})))
		client := c.resource("example.com/v1", "widgets").Namespace("default")
		must(client.Patch(ctx, "a", types.MergePatchType, []byte(`{"spec":{"replicas":3}}`), metav1.PatchOptions{}, "scale"))
		scaled := must(client.Get(ctx, "a", get))
		Expect(scaled).To(haveSpec(HaveKeyWithValue("size", int64(3))))
		Expect(client.Update(ctx, scaled, update)).To(Equal(scaled), "an update that changes nothing")
	})

	It("is applied by its schema", func(ctx context.Context) {
		c.define(ctx, widgets)
		client := c.resource("example.com/v1", "widgets").Namespace("default")
		must(client.Apply(ctx, "a", parse(widget("parts: [p]")), metav1.ApplyOptions{FieldManager: "one"}))
		Expect(client.Apply(ctx, "a", parse(widget("parts: [q]")), metav1.ApplyOptions{FieldManager: "two"})).
			To(haveSpec(HaveKeyWithValue("parts", ConsistOf("p", "q"))))
	})

	It("gains on read a default that was added after it was stored", func(ctx context.Context) {
		c.define(ctx, widgets)
		must(c.add(ctx, "widgets", widget("")))
		client := c.resource("example.com/v1", "widgets")
		must(client.List(ctx, list))
		patch := `[{"op":"add","path":"/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/hue","value":{"type":"string","default":"red"}}]`
		must(c.resource("apiextensions.k8s.io/v1", definitions).Patch(ctx, "widgets.example.com", types.JSONPatchType, []byte(patch), metav1.PatchOptions{}))
		Eventually(client.List).WithArguments(ctx, list).Should(HaveField("Items", ConsistOf(haveSpec(HaveKeyWithValue("hue", "red")))))
	})

	DescribeTable("ends the watches of a definition that changes, which would go on pruning by the old schema", func(ctx context.Context, onEtcd bool) {
		if onEtcd {
			etcd := must(embedded.Open(ctx, GinkgoT().TempDir()))
			DeferCleanup(etcd.Close)
			c = start(ctx, apiserver.Options{Etcd: etcd.Client})
		}
		c.define(ctx, widgets)
		events := must(c.resource("example.com/v1", "widgets").Watch(ctx, list))
		patch := `[{"op":"add","path":"/spec/versions/1/schema/openAPIV3Schema/properties/spec/properties/hue","value":{"type":"string"}}]`
		must(c.resource("apiextensions.k8s.io/v1", definitions).Patch(ctx, "widgets.example.com", types.JSONPatchType, []byte(patch), metav1.PatchOptions{}))
		Eventually(events.ResultChan()).Should(BeClosed())
	}, Entry("in memory", false), Entry("on etcd", true))

	It("is in discovery and OpenAPI until its definition goes, and takes its objects along", func(ctx context.Context) {
		Expect(c.raw("GET", "/openapi/v2").DoRaw(ctx)).NotTo(ContainSubstring("com.example.v1.Widget"))
		c.define(ctx, widgets)
		Expect(must(c.Discovery().ServerGroups()).Groups).To(ContainElement(HaveField("PreferredVersion.GroupVersion", "example.com/v1")))
		for _, path := range []string{"/openapi/v2", "/openapi/v3/apis/example.com/v1"} {
			Expect(c.raw("GET", path).DoRaw(ctx)).To(ContainSubstring("com.example.v1.Widget"))
		}
		must(c.add(ctx, "widgets", widget("")))
		crds := c.resource("apiextensions.k8s.io/v1", definitions)
		Expect(crds.Delete(ctx, "widgets.example.com", remove)).To(Succeed())
		Eventually(func() error { return c.raw("GET", "/apis/example.com").Do(ctx).Error() }).Should(failWith(metav1.StatusReasonNotFound))
		c.define(ctx, widgets)
		Expect(c.resource("example.com/v1", "widgets").List(ctx, list)).To(HaveField("Items", BeEmpty()))
	})

	It("waits for a name that another definition holds", func(ctx context.Context) {
		c.define(ctx, widgets)
		must(c.add(ctx, definitions, strings.NewReplacer("widgets", "gadgets", "Widget", "Gadget").Replace(widgets)))
		gadgets := c.raw("GET", "/apis/apiextensions.k8s.io/v1/"+definitions+"/gadgets.example.com")
		Eventually(gadgets.DoRaw).WithArguments(ctx).Should(And(ContainSubstring("ShortNamesConflict"), ContainSubstring("NotAccepted")))
		Expect(c.resource("apiextensions.k8s.io/v1", definitions).Delete(ctx, "widgets.example.com", remove)).To(Succeed())
		Eventually(gadgets.DoRaw).WithArguments(ctx).Should(ContainSubstring("InitialNamesAccepted"))
	})

	convertedBy := func(client string) string {
		return strings.Replace(widgets, "strategy: None", "strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {"+client+"}}", 1)
	}

	It("is converted by a webhook, for lists and watches alike", func(ctx context.Context) {
		address, ca := serveWebhook(func(review *apiextensionsv1.ConversionReview) {
			review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
			for _, raw := range review.Request.Objects {
				obj := parse(string(raw.Raw))
				obj.SetAPIVersion(review.Request.DesiredAPIVersion)
				Expect(unstructured.SetNestedField(obj.Object, true, "spec", "converted")).To(Succeed())
				review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: obj})
			}
		})
		c.define(ctx, convertedBy(fmt.Sprintf("url: 'https://%s', caBundle: %s", address, ca)))
		older, converted := c.resource("example.com/v1beta1", "widgets"), haveSpec(HaveKey("converted"))
		events := must(older.Watch(ctx, list))
		must(c.add(ctx, "widgets", widget("")))
		Eventually(events.ResultChan()).Should(Receive(And(HaveField("Type", watch.Added), HaveField("Object", converted))))
		Expect(older.List(ctx, list)).To(HaveField("Items", ConsistOf(converted)))
		Expect(c.resource("example.com/v1", "widgets").List(ctx, list)).To(HaveField("Items", ConsistOf(Not(converted))))
	})

	It("names a conversion webhook that cannot be reached, and goes on serving the stored version", func(ctx context.Context) {
		c.define(ctx, convertedBy("service: {namespace: hooks, name: hook}"))
		must(c.add(ctx, "widgets", widget("")))
		Expect(errorOf(c.resource("example.com/v1beta1", "widgets").List(ctx, list))).To(MatchError(ContainSubstring("no container serves Service hooks/hook")))
		Expect(c.resource("example.com/v1", "widgets").List(ctx, list)).To(HaveField("Items", HaveLen(1)))
	})
})
