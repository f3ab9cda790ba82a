package workloads_test

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const widgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, default: {}, properties: {replicas: {type: integer, default: 3}}}}}}`

var definitions = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

func refTo(apiVersion, kind string, owner metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: apiVersion, Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), BlockOwnerDeletion: new(true)}
}

func configMap(name string, owners ...metav1.OwnerReference) metav1.OwnerReference {
	GinkgoHelper()
	return refTo("v1", "ConfigMap", create(core.ConfigMaps(ns), &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners}}))
}

func drop(name string, policy metav1.DeletionPropagation) {
	GinkgoHelper()
	Expect(core.ConfigMaps(ns).Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: &policy})).To(Succeed())
}

func defineWidgets() dynamic.NamespaceableResourceInterface {
	GinkgoHelper()
	client, definition := dynamic.NewForConfigOrDie(c.Config()), &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(widgetDefinition), definition)).To(Succeed())
	must(client.Resource(definitions).Create(ctx, definition, metav1.CreateOptions{}))
	widgets := client.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"})
	Eventually(func() (any, error) { return widgets.List(ctx, metav1.ListOptions{}) }).ShouldNot(BeNil())
	return widgets
}

func widget(widgets dynamic.ResourceInterface, name string, owners ...metav1.OwnerReference) metav1.OwnerReference {
	GinkgoHelper()
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}}
	obj.SetName(name)
	obj.SetOwnerReferences(owners)
	return refTo("example.com/v1", "Widget", must(widgets.Create(ctx, obj, metav1.CreateOptions{})))
}

var _ = Describe("The garbage collector", func() {
	BeforeEach(func() { start() })

	DescribeTable("follows owners through custom resources", func(attached bool) {
		if attached {
			// A collector on another's server gets no hints, and watches every kind.
			start(cluster.APIOnly())
			cluster.Start(GinkgoT(), cluster.APIOnly(), cluster.Attach(c.Config()), cluster.WithControllers("gc"))
		}
		widgets := defineWidgets().Namespace(ns)
		configMap("leaf", widget(widgets, "middle", configMap("root")))
		drop("root", metav1.DeletePropagationBackground)
		Eventually(gone(core.ConfigMaps(ns), "leaf")).Should(BeTrue())
	}, Entry("with hints", false), Entry("without", true))

	It("notices an owner that goes while its kind moves to another version", func() {
		configMap("child", widget(defineWidgets().Namespace(ns), "owner"))
		settle()
		// The collector finds the old version gone only after the owner has.
		lost, deleted := make(chan struct{}), make(chan struct{})
		c.AddFault(GinkgoT(), sim.Fault{Call: "api:watch:widgets", OnHit: sync.OnceFunc(func() {
			close(lost)
			<-deleted
		})})
		defer close(deleted)
		client := dynamic.NewForConfigOrDie(c.Config())
		must(client.Resource(definitions).Patch(ctx, "widgets.example.com", types.JSONPatchType, []byte(`[
			{"op":"copy","from":"/spec/versions/0","path":"/spec/versions/1"}, {"op":"replace","path":"/spec/versions/1/name","value":"v2"},
			{"op":"replace","path":"/spec/versions/0/served","value":false}, {"op":"replace","path":"/spec/versions/0/storage","value":false}]`), metav1.PatchOptions{}))
		Eventually(lost).Should(BeClosed())
		moved := client.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v2", Resource: "widgets"})
		Expect(moved.Namespace(ns).Delete(ctx, "owner", metav1.DeleteOptions{})).To(Succeed())
		deleted <- struct{}{}
		Eventually(gone(core.ConfigMaps(ns), "child")).Should(BeTrue())
	})

	It("spares an object with another owner, and one whose owner's kind is unknown", func() {
		first, second := configMap("first"), configMap("second")
		configMap("unknown", metav1.OwnerReference{APIVersion: "missing.example.com/v1", Kind: "Thing", Name: "x", UID: "1"})
		configMap("shared", first, second)
		configMap("single", first)
		drop("first", metav1.DeletePropagationBackground)
		Eventually(gone(core.ConfigMaps(ns), "single")).Should(BeTrue())
		Eventually(get(core.ConfigMaps(ns), "shared")).Should(HaveField("OwnerReferences", ConsistOf(second)))
		settle()
		Expect(gone(core.ConfigMaps(ns), "unknown")()).To(BeFalse())
	})

	It("is held up by no kind whose requests stall or fail", func() {
		c.AddFault(GinkgoT(), sim.Fault{Call: "api:delete:secrets", Delay: time.Hour})
		c.AddFault(GinkgoT(), sim.Fault{Call: "api:list:podtemplates", Error: "InternalError"})
		c.AddFault(GinkgoT(), sim.Fault{Call: "api:watch:podtemplates", Error: "InternalError"})
		first := configMap("first")
		owned := metav1.ObjectMeta{GenerateName: "child-", OwnerReferences: []metav1.OwnerReference{first}}
		create(core.PodTemplates(ns), &v1.PodTemplate{ObjectMeta: owned, Template: template("web", "")})
		for range 40 {
			create(core.Secrets(ns), &v1.Secret{ObjectMeta: owned})
		}
		drop("first", metav1.DeletePropagationBackground)
		configMap("child", configMap("second"))
		drop("second", metav1.DeletePropagationForeground)
		Eventually(gone(core.ConfigMaps(ns), "second")).Should(BeTrue())
		Expect(gone(core.ConfigMaps(ns), "child")()).To(BeTrue())
		Expect(must(core.Secrets(ns).List(ctx, metav1.ListOptions{})).Items).To(HaveLen(40))
		c.ClearFaults()
		Eventually(func() []v1.Secret { return must(core.Secrets(ns).List(ctx, metav1.ListOptions{})).Items }).Should(BeEmpty())
	})

	It("orphans dependents that were made a moment before", func() {
		configMap("child", configMap("parent"))
		drop("parent", metav1.DeletePropagationOrphan)
		Eventually(gone(core.ConfigMaps(ns), "parent")).Should(BeTrue())
		settle()
		Expect(get(core.ConfigMaps(ns), "child")()).To(HaveField("OwnerReferences", BeEmpty()))
	})

	It("orphans a dependent that its cache has yet to show", func() {
		c.AddFault(GinkgoT(), sim.Fault{Call: "api:watch:secrets", Delay: time.Hour})
		owned := metav1.ObjectMeta{Name: "child", OwnerReferences: []metav1.OwnerReference{configMap("parent")}}
		create(core.Secrets(ns), &v1.Secret{ObjectMeta: owned})
		drop("parent", metav1.DeletePropagationOrphan)
		Eventually(gone(core.ConfigMaps(ns), "parent")).Should(BeTrue())
		Expect(get(core.Secrets(ns), "child")()).To(HaveField("OwnerReferences", BeEmpty()))
	})

	DescribeTable("does not list the namespace for each owner", func(policy metav1.DeletionPropagation) {
		const owners = 50
		for i := range owners {
			configMap(fmt.Sprint("child-", i), configMap(fmt.Sprint("parent-", i)))
		}
		settle()
		var lists atomic.Int64
		c.AddFault(GinkgoT(), sim.Fault{Call: "api:list:configmaps", OnHit: func() { lists.Add(1) }})
		for i := range owners {
			drop(fmt.Sprint("parent-", i), policy)
		}
		for i := range owners {
			Eventually(gone(core.ConfigMaps(ns), fmt.Sprint("parent-", i))).Should(BeTrue())
		}
		Expect(lists.Load()).To(BeZero())
	}, Entry("in the foreground", metav1.DeletePropagationForeground), Entry("that orphans", metav1.DeletePropagationOrphan))

	It("keeps an owner in the foreground until its last descendant has gone", func() {
		configMap("leaf", configMap("middle", configMap("root")))
		patch(core.ConfigMaps(ns), "leaf", `{"metadata":{"finalizers":["example.com/hold"]}}`)
		settle()
		drop("root", metav1.DeletePropagationForeground)
		Eventually(get(core.ConfigMaps(ns), "leaf")).Should(HaveField("DeletionTimestamp", Not(BeNil())))
		settle()
		Expect(gone(core.ConfigMaps(ns), "root")()).To(BeFalse())
		patch(core.ConfigMaps(ns), "leaf", `{"metadata":{"finalizers":null}}`)
		Eventually(gone(core.ConfigMaps(ns), "root")).Should(BeTrue())
	})

	It("ends a circle of owners", func() {
		b := configMap("b", configMap("a"))
		must(core.ConfigMaps(ns).Patch(ctx, "a", types.MergePatchType, must(yaml.YAMLToJSON(must(yaml.Marshal(
			v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{b}}})))), metav1.PatchOptions{}))
		settle()
		drop("a", metav1.DeletePropagationForeground)
		Eventually(gone(core.ConfigMaps(ns), "a")).Should(BeTrue())
		Eventually(gone(core.ConfigMaps(ns), "b")).Should(BeTrue())
	})
})

var _ = Describe("A Namespace", func() {
	It("gets a ServiceAccount, says what its deletion waits for, and leaves nothing", func() {
		start()
		widgets := defineWidgets().Namespace("team")
		create(core.Namespaces(), &v1.Namespace{ObjectMeta: named("team")})
		Eventually(gone(core.ServiceAccounts("team"), "default")).Should(BeFalse())
		widget(widgets, "gadget")
		create(core.Secrets("team"), &v1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "key", Finalizers: []string{"example.com/hold"}}})
		Expect(core.Namespaces().Delete(ctx, "team", metav1.DeleteOptions{})).To(Succeed())
		Eventually(get(core.Namespaces(), "team")).Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("example.com/hold")))))
		patch(core.Secrets("team"), "key", `{"metadata":{"finalizers":null}}`)
		Eventually(gone(core.Namespaces(), "team")).Should(BeTrue())
		Expect(must(widgets.List(ctx, metav1.ListOptions{})).Items).To(BeEmpty())
	})
})

var _ = Describe("A healthy cluster", func() {
	It("writes nothing when its clock jumps a day", func() {
		start()
		expose("web")
		deploy("web", 3)
		stays(versions("web"), counts{"v1": 3})
		state := func() []any {
			all := metav1.ListOptions{}
			return []any{podsOf("web")(), must(apps.Deployments(ns).List(ctx, all)).Items, must(c.Client().DiscoveryV1().EndpointSlices(ns).List(ctx, all)).Items}
		}
		before := state()
		c.Advance(24 * time.Hour)
		settle()
		Expect(state()).To(Equal(before))
	})
})
