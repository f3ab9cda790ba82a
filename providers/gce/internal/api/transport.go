package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/providers/internal/pace"
)

const (
	actionPrefix = "compute."
	// Each group of methods is held to the lowest documented quota, 1,500 a minute.
	requestsPerSecond = 25
	requestBurst      = 750

	requestTimeout = 30 * time.Second
	// The API ends a wait by itself after about two minutes.
	waitTimeout = 150 * time.Second
)

// class is a group of methods that share a rate quota.
type class string

const (
	read  class = "read"
	list  class = "list"
	write class = "write"
	wait  class = "wait"
)

// call tells the transport what a request is. It travels in the context, which
// is all that the SDK passes on.
type call struct {
	name  string
	scope Scope
	class class
	// requestID makes a write safe to send again.
	requestID string
}

type callKey struct{}

func withCall(ctx context.Context, c call) context.Context {
	return context.WithValue(ctx, callKey{}, c)
}

// transport paces and retries every request, the SDK's and our own. It turns a
// failed response into an error.
type transport struct {
	next    http.RoundTripper
	clock   clock.Clock
	pacer   *pace.Pacer
	unpaced bool
}

func newTransport(cfg cloudprovider.Config, opts Options) *transport {
	return &transport{next: opts.Transport, clock: cfg.Clock, pacer: pace.New(cfg, classify), unpaced: opts.Unpaced}
}

// RoundTrip implements [http.RoundTripper].
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	c, _ := ctx.Value(callKey{}).(call)
	action := pace.Action{Name: actionPrefix + c.name, Buckets: t.bucketsOf(c), Idempotent: true}
	// Giving up would lose the pages so far, or the outcome of an operation.
	patient := c.class == wait || request.URL.Query().Has("pageToken")
	for {
		var response *http.Response
		err := t.pacer.Do(ctx, action, func(ctx context.Context) (err error) {
			response, err = t.send(ctx, request, c) //nolint:bodyclose // The caller closes it.
			return err
		})
		if !patient || !errors.Is(err, cloudprovider.ErrThrottled) {
			return response, advise(err)
		}
		delay, _ := cloudprovider.RetryAfter(err)
		if loop.Sleep(ctx, t.clock, delay) != nil {
			return nil, err
		}
	}
}

func (t *transport) send(ctx context.Context, original *http.Request, c call) (*http.Response, error) {
	timeout := requestTimeout
	if c.class == wait {
		timeout = waitTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := copyRequest(ctx, original, c.requestID)
	if err != nil {
		return nil, err
	}
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(response.Body)
	if err := errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}
	if err := responseError(response, body); err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

func copyRequest(ctx context.Context, original *http.Request, requestID string) (request *http.Request, err error) {
	request = original.Clone(ctx)
	if requestID != "" {
		query := request.URL.Query()
		query.Set("requestId", requestID)
		request.URL.RawQuery = query.Encode()
	}
	if original.GetBody != nil {
		request.Body, err = original.GetBody()
	}
	return request, err
}

// bucketsOf gives a call's quota. Each project has one per class for its global
// resources, and one for all others.
func (t *transport) bucketsOf(c call) []pace.Bucket {
	if t.unpaced {
		return nil
	}
	name := c.scope.Project + " " + string(c.class)
	if c.scope == Global(c.scope.Project) {
		name += " global"
	}
	return []pace.Bucket{{Name: name, Size: requestBurst, PerSecond: requestsPerSecond}}
}
