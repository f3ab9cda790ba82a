//go:build peers

package apiserver_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/isobar-k8s/isobar/e2e/bench"
)

const (
	clients  = 8
	lists    = 24
	watchers = 50
	changes  = 200
)

var verbs = []string{"create", "get", "update", "patch", "apply", "list", "watch", "delete"}

func rate(s shape, verb string) bench.Metric { return bench.PerSecond(s.name + " " + verb) }

// driver sends requests that were encoded beforehand, and decodes no answer while the clock runs.
// The clients share the server's cores, and their work would blur the difference between servers.
type driver struct {
	testing.TB
	host   string
	client *http.Client
}

type request struct {
	method, path, accept, contentType string
	body                              []byte
}

func newDriver(tb testing.TB, config *rest.Config) driver {
	config = rest.CopyConfig(config)
	config.DisableCompression = true // it would only slow kube-apiserver on loopback
	client, err := rest.HTTPClientFor(config)
	d := driver{tb, config.Host, client}
	d.check(err)
	return d
}

func (d driver) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// open gives the body of a successful answer.
func (d driver) open(ctx context.Context, r request) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, d.host+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept", cmp.Or(r.accept, runtime.ContentTypeJSON))
	req.Header.Set("Content-Type", cmp.Or(r.contentType, r.accept, runtime.ContentTypeJSON))
	resp, err := d.client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		refusal, _ := io.ReadAll(resp.Body)
		_ = resp.Body.Close()
		return nil, fmt.Errorf("%s %s: %s: %s", r.method, r.path, resp.Status, refusal)
	}
	return resp.Body, nil
}

func (d driver) send(r request, answer io.Writer) error {
	body, err := d.open(d.Context(), r)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }()
	_, err = io.Copy(answer, body)
	return err
}

// run sends the requests from several clients, and gives the requests per second. Answers may be nil.
func (d driver) run(requests []request, answers []bytes.Buffer) float64 {
	var group errgroup.Group
	start := time.Now()
	for client := range clients {
		group.Go(func() (err error) {
			for i := client; i < len(requests) && err == nil; i += clients {
				if answers == nil {
					err = d.send(requests[i], io.Discard)
				} else {
					err = d.send(requests[i], &answers[i])
				}
			}
			return err
		})
	}
	d.check(group.Wait())
	return float64(len(requests)) / time.Since(start).Seconds()
}

func each(n int, build func(i int) request) []request {
	requests := make([]request, n)
	for i := range requests {
		requests[i] = build(i)
	}
	return requests
}

func (d driver) encode(codec runtime.Encoder, obj runtime.Object) []byte {
	data, err := runtime.Encode(codec, obj)
	d.check(err)
	return data
}

// measure takes the objects of one shape through their life.
func (d driver) measure(s shape, sample bench.Sample) {
	n := bench.Scaled(d, s.count)
	name := func(i int) string { return fmt.Sprint("object-", i%n) }
	to := func(method string, i int, body []byte) request {
		return request{method: method, path: s.path + "/" + name(i), accept: s.mediaType, body: body}
	}
	label := func(value string) func(int) request {
		return func(i int) request {
			r := to(http.MethodPatch, i, fmt.Appendf(nil, `{"metadata":{"labels":{"patched":"%s%d"}}}`, value, i))
			r.contentType = string(types.MergePatchType)
			return r
		}
	}

	created := make([]bytes.Buffer, n)
	sample[rate(s, "create")] = d.run(each(n, func(i int) request {
		return request{method: http.MethodPost, path: s.path, accept: s.mediaType, body: d.encode(s.codec(), s.object(name(i)))}
	}), created)
	sample[rate(s, "get")] = d.run(each(2*n, func(i int) request { return to(http.MethodGet, i, nil) }), nil)
	sample[rate(s, "update")] = d.run(each(n, func(i int) request {
		obj, err := runtime.Decode(s.codec(), created[i].Bytes())
		d.check(err)
		obj.(object).SetAnnotations(map[string]string{"updated": "yes"})
		return to(http.MethodPut, i, d.encode(s.codec(), obj))
	}), nil)
	sample[rate(s, "patch")] = d.run(each(n, label("a")), nil)
	sample[rate(s, "apply")] = d.run(each(n, func(i int) request {
		r := to(http.MethodPatch, i, d.intent(s.object(name(i))))
		r.path, r.contentType = r.path+"?fieldManager=bench&force=true", string(types.ApplyPatchType)
		return r
	}), nil)
	sample[rate(s, "list")] = d.run(each(lists, func(int) request { return request{method: http.MethodGet, path: s.path, accept: s.mediaType} }), nil)
	sample[rate(s, "watch")] = d.fanOut(s, each(bench.Scaled(d, changes), label("b")))
	sample[rate(s, "delete")] = d.run(each(n, func(i int) request { return to(http.MethodDelete, i, nil) }), nil)
}

// intent is what an applier sends: the object without status, and with one more label.
func (d driver) intent(obj object) []byte {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	d.check(err)
	delete(fields, "status")
	d.check(unstructured.SetNestedField(fields, "yes", "metadata", "labels", "applied"))
	return d.encode(unstructured.UnstructuredJSONScheme, &unstructured.Unstructured{Object: fields})
}
