package credentials

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"cloud.google.com/go/compute/metadata"

	"github.com/isobar-k8s/isobar/providers/gce/internal/config"
)

const metadataTimeout = 3 * time.Second

// NewMetadata gives a client of the metadata server at endpoint, or at its usual
// place if that is empty. It shares no cache with the process.
func NewMetadata(endpoint string, base http.RoundTripper) (config.Metadata, error) {
	if endpoint != "" {
		server, err := url.Parse(endpoint)
		if err != nil {
			return nil, fmt.Errorf("metadata endpoint: %w", err)
		}
		base = redirect{to: server, next: base}
	}
	return terse{metadata.NewClient(&http.Client{Transport: base, Timeout: metadataTimeout})}, nil
}

// terse keeps the body of a failed response, often a whole page, out of errors.
type terse struct{ client *metadata.Client }

// GetWithContext implements [config.Metadata].
func (t terse) GetWithContext(ctx context.Context, key string) (string, error) {
	value, err := t.client.GetWithContext(ctx, key)
	if failure, answered := errors.AsType[*metadata.Error](err); answered {
		return "", fmt.Errorf("%s: %d %s", key, failure.Code, http.StatusText(failure.Code))
	}
	return value, err
}

// redirect overrides the host, which the library takes only from the environment.
type redirect struct {
	to   *url.URL
	next http.RoundTripper
}

// RoundTrip implements [http.RoundTripper].
func (r redirect) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.URL.Scheme, request.URL.Host, request.Host = r.to.Scheme, r.to.Host, r.to.Host
	return r.next.RoundTrip(request)
}
