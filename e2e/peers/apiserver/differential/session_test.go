//go:build peers

package differential_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"
)

// server is one of the two servers under comparison.
type server struct {
	url    string
	client *http.Client
}

// session runs one case on one server, under a name and a namespace of its own.
type session struct {
	server
	t       *testing.T
	kinds   map[string]*kind
	name    string
	masks   masks
	touched map[*kind]bool

	lastBody, lastVersion string
}

type call struct {
	method, path, contentType, accept string
	body                              []byte
}

const tableType = "application/json;as=Table;v=v1;g=meta.k8s.io"

func (s *session) expand(text string) string {
	return strings.NewReplacer("$NAME", s.name, "$NS", s.name).Replace(text)
}

// request turns a step into an HTTP call.
func (s *session) request(k *kind, st step) call {
	collection := s.expand(k.path)
	item := collection + "/" + s.name + st.subresource
	edited := func(object any) []byte { return s.encode(edit(s.t, object, s.expand(st.edits), false)) }
	patch := func(contentType string) call {
		return call{method: http.MethodPatch, path: item, contentType: contentType, body: s.encode(edit(s.t, nil, s.expand(st.edits), true))}
	}
	switch st.verb {
	case "create": // the kind's object, edited
		return call{method: http.MethodPost, path: collection, body: edited(s.fresh(k))}
	case "replace": // the same, over what is stored
		return call{method: http.MethodPut, path: item, body: edited(s.fresh(k))}
	case "apply":
		return call{method: http.MethodPatch, path: item, contentType: "application/apply-patch+yaml", body: edited(s.fresh(k))}
	case "put": // what is stored, edited
		code, stored := s.send(call{method: http.MethodGet, path: strings.TrimSuffix(item, "/finalize")})
		if code != http.StatusOK {
			stored = s.fresh(k)
		}
		return call{method: http.MethodPut, path: item, body: edited(stored)}
	case "post": // the edits alone, to a subresource
		return call{method: http.MethodPost, path: item, body: edited(map[string]any{"metadata": map[string]any{"name": s.name}})}
	case "merge":
		return patch("application/merge-patch+json")
	case "strategic":
		return patch("application/strategic-merge-patch+json")
	case "jsonpatch": // a list of operations instead of edits
		body, err := yaml.YAMLToJSON([]byte(s.expand(st.edits)))
		must(s.t, err)
		return call{method: http.MethodPatch, path: item, contentType: "application/json-patch+json", body: body}
	case "get":
		return call{method: http.MethodGet, path: item}
	case "table":
		return call{method: http.MethodGet, path: item, accept: tableType}
	case "list":
		return call{method: http.MethodGet, path: collection}
	case "delete": // with the edits as DeleteOptions
		return call{method: http.MethodDelete, path: item, body: edited(map[string]any{})}
	case "clear":
		return call{method: http.MethodDelete, path: collection}
	default:
		s.t.Fatalf("unknown verb in %q", st.text)
		return call{}
	}
}

// fresh gives the kind's valid object, named after the session.
func (s *session) fresh(k *kind) any {
	version, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(k.path, "/apis/"), "/api/"), "/namespaces/")
	version = strings.TrimSuffix(version, "/"+filepath.Base(k.path))
	return edit(s.t, map[string]any{"apiVersion": version, "metadata": map[string]any{"name": s.name}}, s.expand(k.object), false)
}

func (s *session) encode(object any) []byte {
	body, err := json.Marshal(object)
	must(s.t, err)
	return body
}

// run takes one step, and gives the answer in the form that is compared.
func (s *session) run(current *kind, st step) answer {
	k := current
	if st.kind != "" {
		k = s.kinds[st.kind]
	}
	s.touched[k] = true
	c := s.request(k, st)
	// A later value of a parameter loses, so the step's own come first. Strictness exposes typos in the scripts.
	c.path += "?" + s.expand(st.query) + "&fieldManager=test&fieldValidation=Strict"
	switch st.encoding {
	case "yaml":
		body, err := yaml.JSONToYAML(c.body)
		must(s.t, err)
		c.body, c.contentType, c.accept = body, runtime.ContentTypeYAML, runtime.ContentTypeYAML
	case "proto":
		c.body, c.contentType, c.accept = s.toProtobuf(c.body), runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf
	}
	code, body := s.send(c)
	object, _ := body.(map[string]any)
	version := (&unstructured.Unstructured{Object: object}).GetResourceVersion()
	text := s.masks.apply(s.t, essence(body))
	rewritten := c.method != http.MethodGet && text == s.lastBody && version != s.lastVersion
	s.lastBody, s.lastVersion = text, version
	return answer{Code: code, Body: text, Rewritten: rewritten}
}

func (s *session) toProtobuf(body []byte) []byte {
	if body == nil {
		return nil
	}
	object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	must(s.t, err)
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	body, err = runtime.Encode(info.Serializer, object)
	must(s.t, err)
	return body
}

func (s *session) send(c call) (int, any) {
	req, err := http.NewRequestWithContext(s.t.Context(), c.method, s.url+c.path, bytes.NewReader(c.body))
	must(s.t, err)
	req.Header.Set("Content-Type", cmp.Or(c.contentType, runtime.ContentTypeJSON))
	req.Header.Set("Accept", cmp.Or(c.accept, runtime.ContentTypeJSON))
	resp, err := s.client.Do(req)
	must(s.t, err)
	body, err := io.ReadAll(resp.Body)
	must(s.t, errors.Join(err, resp.Body.Close()))

	switch {
	case len(body) == 0:
		return resp.StatusCode, nil
	case c.accept == runtime.ContentTypeYAML:
		body, err = yaml.YAMLToJSON(body)
		must(s.t, err)
	case c.accept == runtime.ContentTypeProtobuf:
		object, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		must(s.t, err)
		body = s.encode(object)
	}
	var decoded any
	must(s.t, json.Unmarshal(body, &decoded))
	return resp.StatusCode, decoded
}

// open makes the session's namespace, with the ServiceAccount that a controller would add.
func (s *session) open() {
	for _, made := range [][2]string{{"/api/v1/namespaces", s.name}, {"/api/v1/namespaces/" + s.name + "/serviceaccounts", "default"}} {
		if code, body := s.send(call{method: http.MethodPost, path: made[0], body: s.encode(edit(s.t, nil, "metadata.name: "+made[1], false))}); code != http.StatusCreated {
			s.t.Fatalf("POST %s: %d %v", made[0], code, body)
		}
	}
}

// close removes what could disturb later cases: cluster-wide objects, and Services with their IPs and ports.
func (s *session) close() {
	for k := range s.touched {
		collection := s.expand(k.path)
		s.send(s.request(k, step{verb: "merge", edits: "metadata.finalizers: null"}))
		if strings.Contains(k.path, "$NS") {
			s.send(call{method: http.MethodDelete, path: collection})
		} else {
			s.send(call{method: http.MethodDelete, path: collection + "/" + s.name})
		}
	}
}
