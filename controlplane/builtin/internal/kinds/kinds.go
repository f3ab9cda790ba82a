// Package kinds finds out what an API server serves, and makes a client for
// any kind or resource from its name alone.
package kinds

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
)

// Timeout bounds a request about one kind, so that a broken one holds nothing up.
const Timeout = 10 * time.Second

// Client reaches the metadata of objects of any kind.
type Client struct {
	metadata.Interface
	discovery *discovery.DiscoveryClient
}

// NewClient returns a client. It makes no request.
func NewClient(config *rest.Config) (*Client, error) {
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("make a client: %w", err)
	}
	c := &Client{}
	if c.Interface, err = metadata.NewForConfigAndClient(config, httpClient); err != nil {
		return nil, fmt.Errorf("make a metadata client: %w", err)
	}
	if c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: httpClient.Transport, Timeout: Timeout}); err != nil {
		return nil, fmt.Errorf("make a discovery client: %w", err)
	}
	return c, nil
}

// Resource is a resource whose objects can be listed, watched and deleted.
type Resource struct {
	schema.GroupVersionResource
	Namespaced bool
}

// Replicas gives the number that an object's scale subresource asks for.
func (c *Client) Replicas(ctx context.Context, resource Resource, namespace, name string) (int32, error) {
	body, err := c.discovery.RESTClient().Get().AbsPath("apis", resource.Group, resource.Version).
		NamespaceIfScoped(namespace, resource.Namespaced).Resource(resource.Resource).Name(name).SubResource("scale").
		SetHeader("Accept", runtime.ContentTypeJSON).DoRaw(ctx)
	var scale autoscalingv1.Scale
	if err == nil {
		err = json.Unmarshal(body, &scale)
	}
	return scale.Spec.Replicas, err
}

// Catalog is what a server served at one moment.
type Catalog struct {
	// Resources has each in its preferred version.
	Resources map[schema.GroupResource]Resource
	// Gaps is not nil if some API groups did not answer.
	Gaps   error
	mapper meta.RESTMapper
}

// Discover reads the server's catalog, as far as it can be read.
func (c *Client) Discover(ctx context.Context) (*Catalog, error) {
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, fmt.Errorf("discover the API: %w", err)
	}
	served := map[string][]metav1.APIResource{}
	for _, list := range lists {
		served[list.GroupVersion] = list.APIResources
	}
	catalog := &Catalog{Resources: map[schema.GroupResource]Resource{}, Gaps: err}
	var mapped []*restmapper.APIGroupResources
	for _, group := range groups {
		versions := map[string][]metav1.APIResource{}
		for _, version := range slices.Concat([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions) {
			versions[version.Version] = served[version.GroupVersion]
			catalog.add(schema.GroupVersion{Group: group.Name, Version: version.Version}, served[version.GroupVersion])
		}
		mapped = append(mapped, &restmapper.APIGroupResources{Group: *group, VersionedResources: versions})
	}
	catalog.mapper = restmapper.NewDiscoveryRESTMapper(mapped)
	return catalog, nil
}

func (c *Catalog) add(version schema.GroupVersion, resources []metav1.APIResource) {
	usable := discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "delete"}}
	for _, resource := range resources {
		name := version.WithResource(resource.Name)
		if _, known := c.Resources[name.GroupResource()]; !known && !strings.Contains(resource.Name, "/") && usable.Match("", &resource) {
			c.Resources[name.GroupResource()] = Resource{name, resource.Namespaced}
		}
	}
}

// ForKind gives the resource that holds a kind.
func (c *Catalog) ForKind(kind schema.GroupKind) (Resource, bool) {
	mapping, err := c.mapper.RESTMapping(kind)
	if err != nil {
		return Resource{}, false
	}
	resource, found := c.Resources[mapping.Resource.GroupResource()]
	return resource, found
}
