// Package operator_test is a small operator with its envtest suite. It knows nothing of Isobar,
// and runs on the cluster that KUBECONFIG names.
package operator_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func newGreeting() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Greeting"}}
}

// reconciler keeps a ConfigMap with the text of each Greeting.
type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	greeting := newGreeting()
	if err := r.Get(ctx, req.NamespacedName, greeting); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	owned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, Name: req.Name}}
	if _, err := ctrl.CreateOrUpdate(ctx, r, owned, func() (err error) {
		if owned.Data, _, err = unstructured.NestedStringMap(greeting.Object, "spec"); err != nil {
			return err
		}
		return ctrl.SetControllerReference(greeting, owned, r.Scheme())
	}); err != nil {
		return ctrl.Result{}, err
	}
	greeting.Object["status"] = map[string]any{"observedGeneration": greeting.GetGeneration()}
	return ctrl.Result{}, r.Status().Update(ctx, greeting)
}

func defaultText(_ context.Context, req admission.Request) admission.Response {
	greeting := newGreeting()
	if err := greeting.UnmarshalJSON(req.Object.Raw); err != nil || greeting.Object["spec"] != nil {
		return admission.ValidationResponse(err == nil, "")
	}
	return admission.Patched("", jsonpatch.NewOperation("add", "/spec", map[string]string{"text": "hello"}))
}

func startManager(t *testing.T) ctrl.Manager {
	g := NewWithT(t)
	ctrl.SetLogger(logr.Discard())
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	g.Expect(err).NotTo(HaveOccurred())
	env := &envtest.Environment{
		UseExistingCluster:    new(true),
		Config:                config,
		CRDDirectoryPaths:     []string{"testdata/crd.yaml"},
		WebhookInstallOptions: envtest.WebhookInstallOptions{Paths: []string{"testdata/webhook.yaml"}, LocalServingHost: "127.0.0.1"},
	}
	_, err = env.Start()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(env.Stop()).To(Succeed()) })

	hooks := env.WebhookInstallOptions
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Metrics:        metrics.Options{BindAddress: "0"},
		WebhookServer:  webhook.NewServer(webhook.Options{Host: hooks.LocalServingHost, Port: hooks.LocalServingPort, CertDir: hooks.LocalServingCertDir}),
		LeaderElection: true, LeaderElectionNamespace: "default", LeaderElectionID: "greetings",
	})
	g.Expect(err).NotTo(HaveOccurred())
	manager.GetWebhookServer().Register("/default", &admission.Webhook{Handler: admission.HandlerFunc(defaultText)})
	g.Expect(ctrl.NewControllerManagedBy(manager).For(newGreeting()).Owns(&corev1.ConfigMap{}).Complete(reconciler{manager.GetClient()})).To(Succeed())

	stopped := make(chan error, 1)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { g.Expect(<-stopped).To(Succeed()) })
	g.Eventually(func() error { return manager.GetWebhookServer().StartedChecker()(nil) }, time.Minute).Should(Succeed())
	return manager
}

func TestGreetingIsDefaultedAndReconciled(t *testing.T) {
	g, ctx, manager := NewWithT(t), t.Context(), startManager(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	cached := manager.GetClient()
	greeting := newGreeting()
	greeting.SetNamespace("default")
	greeting.SetName("first")
	g.Expect(cached.Create(ctx, greeting)).To(Succeed())

	owned := &corev1.ConfigMap{}
	read := func(obj client.Object) (client.Object, error) {
		return obj, cached.Get(ctx, client.ObjectKeyFromObject(greeting), obj)
	}
	g.Eventually(read).WithArguments(owned).Should(HaveField("Data", HaveKeyWithValue("text", "hello")))
	g.Eventually(read).WithArguments(greeting).Should(HaveField("Object", HaveKeyWithValue("status", HaveKeyWithValue("observedGeneration", int64(1)))))

	deleted := owned.UID
	g.Expect(cached.Delete(ctx, owned)).To(Succeed())
	g.Eventually(read).WithArguments(owned).Should(HaveField("UID", Not(Equal(deleted))))
}
