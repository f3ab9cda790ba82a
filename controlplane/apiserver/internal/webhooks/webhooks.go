// Package webhooks connects a server to admission and conversion webhooks.
//
// No container runs here, so a webhook behind a Service is reachable only if that Service has been
// mapped to a local address.
package webhooks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Network is one server's way to its webhooks.
type Network struct {
	services map[types.NamespacedName]string
	dialer   *connrotation.Dialer
}

// NewNetwork takes the HOST:PORT of each Service that can be reached.
func NewNetwork(services map[types.NamespacedName]string) (*Network, error) {
	for service, address := range services {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
			return nil, fmt.Errorf("address %q of webhook Service %s is not HOST:PORT", address, service)
		}
	}
	return &Network{services: services, dialer: connrotation.NewDialer(new(net.Dialer).DialContext)}, nil
}

// Close ends every connection to a webhook.
func (n *Network) Close() { n.dialer.CloseAll() }

// Reaches reports whether a Service is mapped.
func (n *Network) Reaches(namespace, name string) bool {
	return n.services[types.NamespacedName{Namespace: namespace, Name: name}] != ""
}

// ResolveEndpoint implements [webhook.ServiceResolver].
func (n *Network) ResolveEndpoint(namespace, name string, _ int32) (*url.URL, error) {
	if !n.Reaches(namespace, name) {
		return nil, unmappedError(namespace, name)
	}
	return &url.URL{Scheme: "https", Host: n.services[types.NamespacedName{Namespace: namespace, Name: name}]}, nil
}

// ForConversion is a [webhook.AuthenticationInfoResolverWrapper]. A call to an unmapped Service fails.
func (n *Network) ForConversion(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	return &webhook.AuthenticationInfoResolverDelegator{
		ClientConfigForFunc:        func(string) (*rest.Config, error) { return n.config(), nil },
		ClientConfigForServiceFunc: func(string, string, int) (*rest.Config, error) { return n.config(), nil },
	}
}

// ForAdmission is a [webhook.AuthenticationInfoResolverWrapper]. A call to an unmapped Service is
// allowed with a warning, so the library still decides which requests the webhook would have seen.
func (n *Network) ForAdmission(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	return &webhook.AuthenticationInfoResolverDelegator{
		ClientConfigForFunc: func(string) (*rest.Config, error) { return n.config(), nil },
		ClientConfigForServiceFunc: func(name, namespace string, _ int) (*rest.Config, error) {
			config := n.config()
			if !n.Reaches(namespace, name) {
				config.Wrap(func(http.RoundTripper) http.RoundTripper {
					return skip("an admission webhook was skipped: " + unmappedError(namespace, name).Error())
				})
			}
			return config, nil
		},
	}
}

// AdmissionResolver resolves as ResolveEndpoint does, but lets a call to an unmapped Service go on
// to the stand-in of ForAdmission.
func (n *Network) AdmissionResolver() webhook.ServiceResolver { return admissionResolver{n} }

type admissionResolver struct{ *Network }

func (r admissionResolver) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	if !r.Reaches(namespace, name) {
		return &url.URL{Scheme: "https", Host: "skipped.invalid"}, nil
	}
	return r.Network.ResolveEndpoint(namespace, name, port)
}

func (n *Network) config() *rest.Config {
	return &rest.Config{UserAgent: "kube-apiserver-admission", Dial: n.dialer.DialContext}
}

func unmappedError(namespace, name string) error {
	return fmt.Errorf("no container serves Service %[1]s/%[2]s; map it with --webhook-service %[1]s/%[2]s=HOST:PORT", namespace, name)
}

// skip allows every review, with itself as the warning.
type skip string

func (s skip) RoundTrip(req *http.Request) (*http.Response, error) {
	defer func() { _ = req.Body.Close() }()
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(req.Body).Decode(&review); err != nil {
		return nil, err
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true, Warnings: []string{string(s)}}
	body, err := json.Marshal(review)
	return &http.Response{
		StatusCode: http.StatusOK,
		Header:     http.Header{"Content-Type": {"application/json"}},
		Body:       io.NopCloser(bytes.NewReader(body)),
	}, err
}
