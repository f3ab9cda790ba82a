package cluster

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/cert"
)

const (
	mutatingKind   = "MutatingWebhookConfiguration"
	validatingKind = "ValidatingWebhookConfiguration"
)

// Webhooks says where the test must serve the webhooks that were installed.
type Webhooks struct {
	Host string
	Port int
	// CertDir holds the serving certificate, as tls.crt and tls.key.
	CertDir string
	// CAData is what the API server trusts, in PEM.
	CAData []byte
}

// Address gives HOST:PORT.
func (w Webhooks) Address() string { return net.JoinHostPort(w.Host, strconv.Itoa(w.Port)) }

func (w Webhooks) caBundle() string { return base64.StdEncoding.EncodeToString(w.CAData) }

// InstallWebhooks applies the webhook configurations in files or folders, such
// as kubebuilder's config/webhook, and passes over whatever else those hold. Each
// webhook that names a Service is pointed at a free loopback port instead, with a
// certificate that lasts as long as the test. They are in force when it returns.
//
// With no paths it only makes the address, for [Cluster.InstallConversion].
func (c *Cluster) InstallWebhooks(t T, paths ...string) Webhooks {
	t.Helper()
	c.checkOpen(t)
	dir, err := os.MkdirTemp("", "isobar-webhooks-")
	check(t, err)
	t.Cleanup(func() {
		if err := os.RemoveAll(dir); err != nil {
			t.Errorf("cluster: %v", err)
		}
	})
	hooks, err := newWebhooks(dir)
	check(t, err)
	if len(paths) == 0 {
		return hooks
	}
	objects, err := readManifests(paths)
	check(t, err)
	objects = ofKinds(objects, mutatingKind, validatingKind)
	for _, configuration := range objects {
		hooks.redirect(configuration)
	}
	check(t, c.apply(objects, fmt.Sprintf("webhook configurations in %q", paths)))
	check(t, c.awaitWebhooks(mutatingKind, hooks))
	check(t, c.awaitWebhooks(validatingKind, hooks))
	return hooks
}

// InstallConversion has the versions of installed CustomResourceDefinitions,
// named as in "widgets.example.com", converted by the path /convert of hooks.
func (c *Cluster) InstallConversion(t T, hooks Webhooks, crdNames ...string) {
	t.Helper()
	c.checkOpen(t)
	switch {
	case hooks.Port == 0:
		check(t, errors.New("the webhooks have no address; InstallWebhooks gives one"))
	case len(crdNames) == 0:
		check(t, errors.New(`name the CustomResourceDefinitions to convert, as in "widgets.example.com"`))
	}
	ctx, cancel := bounded()
	defer cancel()
	patch := fmt.Appendf(nil, `{"spec": {"conversion": {"strategy": "Webhook", "webhook": {
		"conversionReviewVersions": ["v1"], "clientConfig": {"service": null, "url": %q, "caBundle": %q}}}}}`,
		"https://"+hooks.Address()+"/convert", hooks.caBundle())
	for _, name := range crdNames {
		check(t, c.client.Discovery().RESTClient().Patch(types.MergePatchType).
			AbsPath("/apis/apiextensions.k8s.io/v1").Resource("customresourcedefinitions").Name(name).Body(patch).Do(ctx).Error())
	}
}

func listenLocally() (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
}

func newWebhooks(dir string) (Webhooks, error) {
	listener, err := listenLocally()
	if err != nil {
		return Webhooks{}, fmt.Errorf("find a free port: %w", err)
	}
	address := listener.Addr().(*net.TCPAddr)
	chain, key, err := cert.GenerateSelfSignedCertKey(address.IP.String(), nil, []string{"localhost"})
	return Webhooks{Host: address.IP.String(), Port: address.Port, CertDir: dir, CAData: chain}, errors.Join(err, listener.Close(),
		os.WriteFile(filepath.Join(dir, v1.TLSCertKey), chain, 0o600), os.WriteFile(filepath.Join(dir, v1.TLSPrivateKeyKey), key, 0o600))
}

// redirect leaves what is malformed for the API server to explain.
func (w Webhooks) redirect(configuration manifest) {
	webhooks, _ := configuration.Object["webhooks"].([]any)
	for _, item := range webhooks {
		webhook, _ := item.(map[string]any)
		if service, found, _ := unstructured.NestedMap(webhook, "clientConfig", "service"); found {
			path, _ := service["path"].(string)
			webhook["clientConfig"] = map[string]any{
				"url":      "https://" + w.Address() + "/" + strings.TrimPrefix(path, "/"),
				"caBundle": w.caBundle(),
			}
		}
	}
}

// marker is a webhook that only a ConfigMap with its label reaches.
const marker = `{"apiVersion": "admissionregistration.k8s.io/v1", "kind": %q, "metadata": {"name": %[2]q}, "webhooks": [{
	"name": %[2]q, "admissionReviewVersions": ["v1"], "sideEffects": "None", "clientConfig": {"url": %q, "caBundle": %q},
	"rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
	"objectSelector": {"matchLabels": {%[2]q: ""}}}]}`

// awaitWebhooks returns once admission has seen the configurations written so
// far. It learns of them in order, so it is enough that it calls a later one.
func (c *Cluster) awaitWebhooks(kind string, hooks Webhooks) error {
	ctx, cancel := bounded()
	defer cancel()
	listener, err := listenLocally()
	if err != nil {
		return err
	}
	var called atomic.Bool
	server := &http.Server{ReadHeaderTimeout: patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		called.Store(true)
		allow(w, r)
	})}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer func() { _ = server.Close() }()
	serving.Go(func() { // It ends only by Close.
		_ = server.ServeTLS(listener, filepath.Join(hooks.CertDir, v1.TLSCertKey), filepath.Join(hooks.CertDir, v1.TLSPrivateKeyKey))
	})

	name, api, resource := rand.String(8)+".isobar-k8s.github.io", c.client.AdmissionregistrationV1().RESTClient(), strings.ToLower(kind)+"s"
	err = api.Post().Resource(resource).SetHeader("Content-Type", "application/json").
		Body(fmt.Appendf(nil, marker, kind, name, "https://"+listener.Addr().String(), hooks.caBundle())).Do(ctx).Error()
	if err == nil {
		probe := &v1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{name: ""}}}
		err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
			_, err := c.client.CoreV1().ConfigMaps(metav1.NamespaceSystem).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			// An installed webhook that covers ConfigMaps may stop the probe first.
			return called.Load() || err != nil, nil
		})
		err = errors.Join(err, api.Delete().Resource(resource).Name(name).Do(ctx).Error())
	}
	if err != nil {
		return fmt.Errorf("wait for each %s to be in force: %w", kind, err)
	}
	return nil
}

func allow(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "the body is not an AdmissionReview", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // It fails only if the caller has left.
}
