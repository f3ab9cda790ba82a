package apiserver_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/cert"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
)

const policy = `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: p}, spec: {
	paramKind: {apiVersion: v1, kind: Secret},
	matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]},
	validations: [{expression: "object.metadata.name != params.metadata.name", message: "a Secret has that name"}]}}`

func webhookConfiguration(kind, client string) string {
	return fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: w}, webhooks: [{
		name: hook.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {%s},
		rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}]}`, kind, client)
}

// serveWebhook answers reviews of type R, also as Service hooks/hook. It gives its address and CA bundle.
func serveWebhook[R any](answer func(*R)) (address, caBundle string) {
	certificate, key, err := cert.GenerateSelfSignedCertKey("hook.hooks.svc", []net.IP{net.IPv4(127, 0, 0, 1)}, nil)
	Expect(err).NotTo(HaveOccurred())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		var review R
		Expect(json.NewDecoder(r.Body).Decode(&review)).To(Succeed())
		answer(&review)
		w.Header().Set("Content-Type", "application/json")
		Expect(json.NewEncoder(w).Encode(review)).To(Succeed())
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(certificate, key))}}
	server.StartTLS()
	DeferCleanup(server.Close)
	return strings.TrimPrefix(server.URL, "https://"), base64.StdEncoding.EncodeToString(certificate)
}

var _ = Describe("Admission", func() {
	It("calls a mutating webhook by its URL", func(ctx context.Context) {
		address, ca := serveWebhook(func(review *admissionv1.AdmissionReview) {
			review.Response = &admissionv1.AdmissionResponse{
				UID: review.Request.UID, Allowed: true,
				PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(`[{"op":"add","path":"/data","value":{"k":"v"}}]`),
			}
		})
		c := start(ctx, apiserver.Options{})
		must(c.add(ctx, "mutatingwebhookconfigurations", webhookConfiguration("Mutating", fmt.Sprintf("url: 'https://%s', caBundle: %s", address, ca))))
		Expect(c.addConfigMap(ctx, "a")).To(HaveField("Data", HaveKeyWithValue("k", "v")))
	})

	It("calls a validating webhook behind a mapped Service", func(ctx context.Context) {
		address, ca := serveWebhook(func(review *admissionv1.AdmissionReview) {
			review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "no " + review.Request.Name}}
		})
		c := start(ctx, apiserver.Options{WebhookServices: map[types.NamespacedName]string{{Namespace: "hooks", Name: "hook"}: address}})
		must(c.add(ctx, "validatingwebhookconfigurations", webhookConfiguration("Validating", "service: {namespace: hooks, name: hook}, caBundle: "+ca)))
		Expect(errorOf(c.addConfigMap(ctx, "a"))).To(MatchError(ContainSubstring("denied the request: no a")))
	})

	It("skips a webhook behind another Service, and warns of it on the requests it would have seen", func(ctx context.Context) {
		c := start(ctx, apiserver.Options{})
		must(c.add(ctx, "validatingwebhookconfigurations", webhookConfiguration("Validating", "service: {namespace: hooks, name: hook}, caBundle: Cg==")))
		for resource, warned := range map[string]OmegaMatcher{
			"configmaps": ConsistOf(HaveField("Text", ContainSubstring("--webhook-service hooks/hook=HOST:PORT"))),
			"secrets":    BeEmpty(),
		} {
			result := c.raw("POST", "/api/v1/namespaces/default/"+resource).Body([]byte(`{"metadata":{"name":"a"}}`)).Do(ctx)
			Expect(result.Error()).To(Succeed())
			Expect(result.Warnings()).To(warned)
		}
	})

	It("enforces a ValidatingAdmissionPolicy with parameters", func(ctx context.Context) {
		c := start(ctx, apiserver.Options{})
		must(c.CoreV1().Secrets("default").Create(ctx, &corev1.Secret{ObjectMeta: named("taken")}, create))
		must(c.add(ctx, "validatingadmissionpolicybindings", `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
			metadata: {name: b}, spec: {policyName: p, validationActions: [Deny], paramRef: {name: taken, parameterNotFoundAction: Deny}}}`))
		must(c.add(ctx, "validatingadmissionpolicies", policy))
		Expect(errorOf(c.addConfigMap(ctx, "taken"))).To(MatchError(ContainSubstring("a Secret has that name")))
		must(c.addConfigMap(ctx, "free"))
	})
})
