// Package discovery tells clients which groups, versions and resources a server has.
package discovery

import (
	"net/http"
	"slices"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/handlers/negotiation"
	"k8s.io/apiserver/pkg/endpoints/handlers/responsewriters"
)

// Resource is a resource or subresource in one version.
type Resource struct {
	GroupVersion schema.GroupVersion
	metav1.APIResource
}

// Handler serves /api and /apis, and the groups and versions below them, in both the aggregated
// and the older format.
type Handler struct {
	// Resources gives what is served now. Groups, and each group's versions, are preferred in order of appearance.
	Resources func() []Resource
	// Serializer must know the types of apidiscovery.k8s.io/v2.
	Serializer runtime.NegotiatedSerializer
	// Address is the server's host and port.
	Address string
	// NotFound answers for an unknown group or version.
	NotFound http.Handler
}

type group struct {
	name      string
	versions  []string
	resources map[string][]metav1.APIResource
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	segments := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	core := segments[0] == "api"
	groups := slices.DeleteFunc(groupsOf(h.Resources()), func(g *group) bool { return (g.name == "") != core })
	if len(segments) == 1 {
		h.serveRoot(w, r, groups, core)
		return
	}
	name, rest := segments[1], segments[2:]
	if core {
		name, rest = "", segments[1:]
	}
	i := slices.IndexFunc(groups, func(g *group) bool { return g.name == name })
	switch {
	case i >= 0 && len(rest) == 0:
		h.write(w, r, new(groups[i].summary()))
	case i >= 0 && len(rest) == 1 && groups[i].resources[rest[0]] != nil:
		version := schema.GroupVersion{Group: name, Version: rest[0]}
		h.write(w, r, &metav1.APIResourceList{GroupVersion: version.String(), APIResources: groups[i].resources[rest[0]]})
	default:
		h.NotFound.ServeHTTP(w, r)
	}
}

func (h *Handler) serveRoot(w http.ResponseWriter, r *http.Request, groups []*group, core bool) {
	w.Header().Add("Vary", "Accept")
	wanted, _ := negotiation.NegotiateMediaTypeOptions(r.Header.Get("Accept"), h.Serializer.SupportedMediaTypes(), aggregated.DiscoveryEndpointRestrictions)
	switch {
	case aggregated.IsAggregatedDiscoveryGVK(wanted.Convert):
		list, err := aggregate(groups)
		if err != nil {
			responsewriters.InternalError(w, r, err)
			return
		}
		responsewriters.WriteObjectNegotiated(h.Serializer, aggregated.DiscoveryEndpointRestrictions,
			apidiscoveryv2.SchemeGroupVersion, w, r, http.StatusOK, list, true)
	case core:
		h.write(w, r, &metav1.APIVersions{
			Versions:                   []string{"v1"},
			ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: h.Address}},
		})
	default:
		list := &metav1.APIGroupList{}
		for _, g := range groups {
			list.Groups = append(list.Groups, g.summary())
		}
		h.write(w, r, list)
	}
}

func (h *Handler) write(w http.ResponseWriter, r *http.Request, obj runtime.Object) {
	responsewriters.WriteObjectNegotiated(h.Serializer, negotiation.DefaultEndpointRestrictions, schema.GroupVersion{}, w, r, http.StatusOK, obj, false)
}

func groupsOf(resources []Resource) []*group {
	var groups []*group
	byName := map[string]*group{}
	for _, resource := range resources {
		name, version := resource.GroupVersion.Group, resource.GroupVersion.Version
		g := byName[name]
		if g == nil {
			g = &group{name: name, resources: map[string][]metav1.APIResource{}}
			byName[name], groups = g, append(groups, g)
		}
		if g.resources[version] == nil {
			g.versions = append(g.versions, version)
		}
		g.resources[version] = append(g.resources[version], resource.APIResource)
	}
	return groups
}

func (g *group) summary() metav1.APIGroup {
	summary := metav1.APIGroup{Name: g.name}
	for _, version := range g.versions {
		summary.Versions = append(summary.Versions, metav1.GroupVersionForDiscovery{GroupVersion: g.name + "/" + version, Version: version})
	}
	summary.PreferredVersion = summary.Versions[0]
	return summary
}

func aggregate(groups []*group) (*apidiscoveryv2.APIGroupDiscoveryList, error) {
	list := &apidiscoveryv2.APIGroupDiscoveryList{}
	for _, g := range groups {
		item := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
		for _, version := range g.versions {
			resources, err := endpoints.ConvertGroupVersionIntoToDiscovery(g.resources[version])
			if err != nil {
				return nil, err
			}
			item.Versions = append(item.Versions, apidiscoveryv2.APIVersionDiscovery{
				Version: version, Resources: resources, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent,
			})
		}
		list.Items = append(list.Items, item)
	}
	return list, nil
}
