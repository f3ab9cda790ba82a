package openapi

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/emicklei/go-restful/v3"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/common/restfuladapter"
	handlerv2 "k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/handler3"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

const (
	pathV2 = "/openapi/v2"
	pathV3 = "/openapi/v3"
)

// BuiltIn is the built-in resources of a server.
type BuiltIn interface {
	Versions() []schema.GroupVersion
	Routes(schema.GroupVersion) ([]*restful.WebService, error)
}

// Handler serves everything under /openapi. It builds a document when it is asked for, and again
// only when one of its CustomResourceDefinitions has changed.
type Handler struct {
	Models  *Models
	BuiltIn BuiltIn
	// Custom gives the established CustomResourceDefinitions, in a stable order.
	Custom func() []*apiextensionsv1.CustomResourceDefinition
	// NotFound answers for an unknown document.
	NotFound http.Handler

	mu        sync.Mutex
	documents map[string]document
}

type document struct {
	sources []*apiextensionsv1.CustomResourceDefinition
	handler func() (http.Handler, error)
}

// source is what one version is made of.
type source struct {
	version schema.GroupVersion
	builtIn bool
	custom  []*apiextensionsv1.CustomResourceDefinition
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	custom := h.Custom()
	sources := h.sources(custom)
	name, isV3 := strings.CutPrefix(r.URL.Path, pathV3+"/")
	switch {
	case r.URL.Path == pathV2:
		h.serve(w, r, custom, func() (http.Handler, error) { return h.buildV2(sources) })
	case path.Clean(r.URL.Path) == pathV3:
		// The links carry no hash, because that would mean building every document.
		index := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
		for name := range sources {
			index.Paths[name] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: pathV3 + "/" + name}
		}
		responsewriters.WriteRawJSON(http.StatusOK, index, w)
	case isV3 && sources[name] != nil:
		h.serve(w, r, sources[name].custom, func() (http.Handler, error) { return h.buildV3(name, sources[name]) })
	default:
		h.NotFound.ServeHTTP(w, r)
	}
}

// sources gives the served versions by the names of their documents.
func (h *Handler) sources(custom []*apiextensionsv1.CustomResourceDefinition) map[string]*source {
	sources := map[string]*source{}
	sourceOf := func(version schema.GroupVersion) *source {
		name := "apis/" + version.String()
		if version.Group == "" {
			name = "api/" + version.Version
		}
		if sources[name] == nil {
			sources[name] = &source{version: version}
		}
		return sources[name]
	}
	for _, version := range h.BuiltIn.Versions() {
		sourceOf(version).builtIn = true
	}
	for _, crd := range custom {
		for _, version := range crd.Spec.Versions {
			if version.Served {
				s := sourceOf(schema.GroupVersion{Group: crd.Spec.Group, Version: version.Name})
				s.custom = append(s.custom, crd)
			}
		}
	}
	return sources
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, custom []*apiextensionsv1.CustomResourceDefinition, build func() (http.Handler, error)) {
	h.mu.Lock()
	if h.documents == nil {
		h.documents = map[string]document{}
	}
	current, ok := h.documents[r.URL.Path]
	if !ok || !slices.Equal(current.sources, custom) {
		current = document{custom, sync.OnceValues(build)}
		h.documents[r.URL.Path] = current
	}
	h.mu.Unlock()
	handler, err := current.handler()
	if err != nil {
		responsewriters.InternalError(w, r, fmt.Errorf("building %s: %w", r.URL.Path, err))
		return
	}
	handler.ServeHTTP(w, r)
}

func (h *Handler) buildV2(sources map[string]*source) (http.Handler, error) {
	var routes []common.RouteContainer
	var custom []*spec.Swagger
	for _, s := range sources {
		builtIn, err := h.routes(s.version)
		if err != nil {
			return nil, err
		}
		routes = append(routes, builtIn...)
		for _, crd := range s.custom {
			part, err := crdbuilder.BuildOpenAPIV2(crd, s.version.Version, crdbuilder.Options{V2: true, IncludeSelectableFields: true})
			if err != nil {
				return nil, err
			}
			part.Definitions = handlerv2.PruneDefaults(part.Definitions)
			custom = append(custom, part)
		}
	}
	whole, err := builder.BuildOpenAPISpecFromRoutes(routes, h.Models.configV2())
	if err != nil {
		return nil, err
	}
	whole.Definitions = handlerv2.PruneDefaults(whole.Definitions)
	if whole, err = crdbuilder.MergeSpecs(whole, custom...); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	handlerv2.NewOpenAPIService(whole).RegisterOpenAPIVersionedService(pathV2, mux)
	return mux, nil
}

func (h *Handler) buildV3(name string, s *source) (http.Handler, error) {
	var parts []*spec3.OpenAPI
	if s.builtIn {
		routes, err := h.routes(s.version)
		if err != nil {
			return nil, err
		}
		part, err := builder3.BuildOpenAPISpecFromRoutes(routes, h.Models.v3())
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	for _, crd := range s.custom {
		part, err := crdbuilder.BuildOpenAPIV3(crd, s.version.Version, crdbuilder.Options{IncludeSelectableFields: true})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	whole, err := crdbuilder.MergeSpecsV3(parts...)
	if err != nil {
		return nil, err
	}
	service := handler3.NewOpenAPIService()
	service.UpdateGroupVersion(name, whole)
	return http.HandlerFunc(service.HandleGroupVersion), nil
}

// routes gives a version's routes. Every resource repeats the version's own, which is kept once.
func (h *Handler) routes(version schema.GroupVersion) ([]common.RouteContainer, error) {
	services, err := h.BuiltIn.Routes(version)
	containers := restfuladapter.AdaptWebServices(services)
	for i := 1; i < len(containers); i++ {
		containers[i] = withoutRoot{containers[i]}
	}
	return containers, err
}

type withoutRoot struct{ common.RouteContainer }

func (c withoutRoot) Routes() []common.Route {
	return slices.DeleteFunc(c.RouteContainer.Routes(), func(r common.Route) bool { return path.Clean(r.Path()) == c.RootPath() })
}
