// Package router sends requests for built-in resources to the handlers of k8s.io/apiserver.
//
// A resource's routes are made at its first request. That keeps them out of start-up, and leaves
// each request only a handful of routes to try.
package router

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/emicklei/go-restful/v3"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

// The limits are kube-apiserver's defaults.
const (
	// MaxBodyBytes bounds the body of a request.
	MaxBodyBytes = 3 << 20
	// RequestTimeout bounds a request that is not a watch.
	RequestTimeout = time.Minute
	// MinWatchTimeout is the shortest life of a watch that names no timeout.
	MinWatchTimeout = 30 * time.Minute
)

// Types are the Go types behind a set of endpoints.
type Types struct {
	Scheme     *runtime.Scheme
	Serializer runtime.NegotiatedSerializer
}

// Router holds the built-in resources of one server. Add all of them before the first request.
type Router struct {
	// Admission and Authorizer are the server's.
	Admission  admission.Interface
	Authorizer authorizer.Authorizer
	// TypeConverter gives the schemas that field ownership follows.
	TypeConverter managedfields.TypeConverter

	resources   map[schema.GroupVersionResource]*resource
	endpoints   []registry.Endpoint
	equivalents runtime.EquivalentResourceRegistry
}

// resource is one resource in one version, with its subresources.
type resource struct {
	storage map[string]rest.Storage
	routes  func() (*restful.Container, error)
}

// New gives a router with no resources.
func New() *Router {
	return &Router{
		resources: map[schema.GroupVersionResource]*resource{},
		// Among the built-in resources, those of one name in several groups are the same objects.
		equivalents: runtime.NewEquivalentResourceRegistryWithIdentity(func(r schema.GroupResource) string { return r.Resource }),
	}
}

// Add serves the endpoints.
func (r *Router) Add(types Types, added []registry.Endpoint) {
	r.endpoints = append(r.endpoints, added...)
	for _, endpoint := range added {
		name, subresource, _ := strings.Cut(endpoint.Path, "/")
		id := endpoint.GroupVersion.WithResource(name)
		if r.resources[id] == nil {
			storage := map[string]rest.Storage{}
			r.resources[id] = &resource{storage, sync.OnceValues(func() (*restful.Container, error) {
				return r.install(types, id.GroupVersion(), storage)
			})}
		}
		r.resources[id].storage[endpoint.Path] = endpoint.Storage
		r.equivalents.RegisterKindFor(id, subresource, endpoint.Kind)
	}
}

// Handler gives the handler of a resource, or nil if it is not built in.
func (r *Router) Handler(id schema.GroupVersionResource) http.Handler {
	if found := r.resources[id]; found != nil {
		return found
	}
	return nil
}

func (r *resource) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	routes, err := r.routes()
	if err != nil {
		responsewriters.InternalError(w, req, err)
		return
	}
	routes.Dispatch(w, req)
}

// Storage gives the storage of a built-in resource.
func (r *Router) Storage(id schema.GroupVersionResource) rest.Storage {
	return r.resources[id].storage[id.Resource]
}

// Versions lists the served versions.
func (r *Router) Versions() []schema.GroupVersion { return registry.Versions(r.endpoints) }

// Routes gives all the routes of a version, for its OpenAPI document.
func (r *Router) Routes(version schema.GroupVersion) ([]*restful.WebService, error) {
	var services []*restful.WebService
	for _, endpoint := range r.endpoints {
		if endpoint.GroupVersion != version || strings.Contains(endpoint.Path, "/") {
			continue
		}
		routes, err := r.resources[version.WithResource(endpoint.Path)].routes()
		if err != nil {
			return nil, err
		}
		services = append(services, routes.RegisteredWebServices()...)
	}
	return services, nil
}

func (r *Router) install(types Types, version schema.GroupVersion, storage map[string]rest.Storage) (*restful.Container, error) {
	root := "/apis"
	if version.Group == "" {
		root = "/api"
	}
	group := endpoints.APIGroupVersion{
		Storage:                    storage,
		Root:                       root,
		GroupVersion:               version,
		OptionsExternalVersion:     &schema.GroupVersion{Version: "v1"},
		Serializer:                 types.Serializer,
		ParameterCodec:             runtime.NewParameterCodec(types.Scheme),
		Typer:                      types.Scheme,
		Creater:                    types.Scheme, //nolint:misspell // the library's name
		Convertor:                  types.Scheme,
		Defaulter:                  types.Scheme,
		UnsafeConvertor:            runtime.UnsafeObjectConvertor(types.Scheme),
		Namer:                      meta.NewAccessor(),
		TypeConverter:              r.TypeConverter,
		EquivalentResourceRegistry: registered{r.equivalents},
		Authorizer:                 r.Authorizer,
		Admit:                      r.Admission,
		MinRequestTimeout:          MinWatchTimeout,
		MaxRequestBodyBytes:        MaxBodyBytes,
	}
	routes := restful.NewContainer()
	routes.ServiceErrorHandler(func(refusal restful.ServiceError, req *restful.Request, resp *restful.Response) {
		Refuse(types.Serializer, refusal.Code).ServeHTTP(resp, req.Request)
	})
	if _, _, err := group.InstallREST(routes); err != nil {
		return nil, fmt.Errorf("installing routes of %s: %w", version, err)
	}
	return routes, nil
}

// registered ignores the installer's registrations, which Add has made already.
type registered struct {
	runtime.EquivalentResourceMapper
}

func (registered) RegisterKindFor(schema.GroupVersionResource, string, schema.GroupVersionKind) {}

// Refuse answers with the standard Status for an HTTP code.
func Refuse(serializer runtime.NegotiatedSerializer, code int) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		refusal := apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", http.StatusText(code), 0, false)
		responsewriters.ErrorNegotiated(refusal, serializer, schema.GroupVersion{}, w, req)
	})
}
