package cluster_test

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/fake/cluster"
)

const widgetWebhook = `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
- name: widgets.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig:
    service: {name: webhook-service, namespace: system, path: /validate}
  rules:
  - {operations: [CREATE], apiGroups: [example.com], apiVersions: [v1], resources: [widgets]}
`

func serveWebhooks(t *testing.T, hooks cluster.Webhooks) {
	t.Helper()
	g, mux := NewWithT(t), http.NewServeMux()
	mux.HandleFunc("/validate", func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: review.Request.Name == "good", Result: &metav1.Status{Message: "not good"}}
		_ = json.NewEncoder(w).Encode(review)
	})
	mux.HandleFunc("/convert", func(w http.ResponseWriter, r *http.Request) {
		var review apiextensionsv1.ConversionReview
		_ = json.NewDecoder(r.Body).Decode(&review)
		review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Message: "cannot convert"}}
		_ = json.NewEncoder(w).Encode(review)
	})
	pair, err := tls.LoadX509KeyPair(filepath.Join(hooks.CertDir, "tls.crt"), filepath.Join(hooks.CertDir, "tls.key"))
	g.Expect(err).NotTo(HaveOccurred())
	listener, err := tls.Listen("tcp", hooks.Address(), &tls.Config{Certificates: []tls.Certificate{pair}})
	g.Expect(err).NotTo(HaveOccurred())
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

func TestInstalledWebhooksAreCalledLocally(t *testing.T) {
	t.Parallel()
	g, c := NewWithT(t), cluster.Start(t, cluster.APIOnly())
	config := writeFiles(t, map[string]string{"crd.yaml": widgetCRD, "manifests.yaml": widgetWebhook, "kustomization.yaml": "resources: [manifests.yaml]"})
	c.InstallCRDs(t, config)
	hooks := c.InstallWebhooks(t, config)
	serveWebhooks(t, hooks)

	bad := "{apiVersion: example.com/v1, kind: Widget, metadata: {name: bad}}"
	g.Expect(fatalMessage(t, func(t cluster.T) { c.ApplyYAML(t, bad) })).To(ContainSubstring("denied the request: not good"))
	c.ApplyYAML(t, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: good}}")
	g.Expect(c.Client().AdmissionregistrationV1().ValidatingWebhookConfigurations().List(t.Context(), metav1.ListOptions{})).To(HaveField("Items", HaveLen(1)))

	c.InstallConversion(t, hooks, "widgets.example.com")
	g.Eventually(func() error {
		return c.Client().Discovery().RESTClient().Get().AbsPath("/apis/example.com/v2/namespaces/default/widgets/good").Do(t.Context()).Error()
	}, time.Minute).Should(MatchError(ContainSubstring("cannot convert")))
}
