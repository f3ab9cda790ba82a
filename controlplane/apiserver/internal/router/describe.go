package router

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/discovery"
	"github.com/isobar-k8s/isobar/controlplane/registry"
)

// Describe gives the discovery entries of all endpoints, without making their routes.
func (r *Router) Describe() []discovery.Resource {
	versions := r.Versions()
	described := make([]discovery.Resource, len(r.endpoints))
	for i, endpoint := range r.endpoints {
		described[i] = discovery.Resource{GroupVersion: endpoint.GroupVersion, APIResource: r.describe(endpoint)}
	}
	slices.SortFunc(described, func(a, b discovery.Resource) int {
		if a.GroupVersion != b.GroupVersion {
			return slices.Index(versions, a.GroupVersion) - slices.Index(versions, b.GroupVersion)
		}
		return strings.Compare(a.Name, b.Name)
	})
	return described
}

func (r *Router) describe(endpoint registry.Endpoint) metav1.APIResource {
	name, _, isSubresource := strings.Cut(endpoint.Path, "/")
	parent := r.Storage(endpoint.GroupVersion.WithResource(name))
	described := metav1.APIResource{
		Name:       endpoint.Path,
		Kind:       endpoint.Kind.Kind,
		Namespaced: parent.(rest.Scoper).NamespaceScoped(),
		Verbs:      verbsOf(endpoint.Storage),
	}
	if endpoint.Kind.GroupVersion() != endpoint.GroupVersion {
		described.Group, described.Version = endpoint.Kind.Group, endpoint.Kind.Version
	}
	if isSubresource {
		return described
	}
	described.SingularName = strings.ToLower(endpoint.Kind.Kind)
	if provider, ok := parent.(rest.ShortNamesProvider); ok {
		described.ShortNames = provider.ShortNames()
	}
	if provider, ok := parent.(rest.CategoriesProvider); ok {
		described.Categories = provider.Categories()
	}
	return described
}

func verbsOf(storage rest.Storage) []string {
	var verbs, streams []string
	if connecter, ok := storage.(rest.Connecter); ok {
		streams = connecter.ConnectMethods()
	}
	for verb, served := range map[string]bool{
		"create":           is[rest.Creater](storage) || is[rest.NamedCreater](storage) || slices.Contains(streams, http.MethodPost), //nolint:misspell // the library's name
		"delete":           is[rest.GracefulDeleter](storage),
		"deletecollection": is[rest.CollectionDeleter](storage),
		"get":              is[rest.Getter](storage) || slices.Contains(streams, http.MethodGet),
		"list":             is[rest.Lister](storage),
		"patch":            is[rest.Patcher](storage),
		"update":           is[rest.Updater](storage),
		"watch":            is[rest.Watcher](storage),
	} {
		if served {
			verbs = append(verbs, verb)
		}
	}
	slices.Sort(verbs)
	return verbs
}

func is[Interface any](storage rest.Storage) bool {
	_, ok := storage.(Interface)
	return ok
}
