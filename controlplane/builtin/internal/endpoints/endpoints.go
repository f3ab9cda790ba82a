//nolint:staticcheck // Endpoints are deprecated, and still read by many clients.
package endpoints

import (
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	managerKey = "endpoints.kubernetes.io/managed-by"
	manager    = "endpoint-controller"
	// capacity is the most addresses that an Endpoints object lists.
	capacity = 1000
)

type endpointsController struct {
	source
	endpoints *component.Cache[*v1.Endpoints]
}

// NewEndpoints returns the controller of Endpoints.
func NewEndpoints(env component.Env) loop.Controller {
	c := &endpointsController{endpoints: component.NewCache(env.Informers.Core().V1().Endpoints().TypedInformer())}
	c.source = newSource(env, "endpoints", c.sync)
	c.endpoints.Feed(c.Add)
	return c
}

func (c *endpointsController) sync(ctx context.Context, name cache.ObjectName) error {
	client := c.env.Client.CoreV1().Endpoints(name.Namespace)
	old, exists := c.endpoints.Get(name.Namespace, name.Name)
	svc, found := c.services.Get(name.Namespace, name.Name)
	if !found && exists && old.Labels[managerKey] == manager {
		return component.IgnoreNotFound(client.Delete(ctx, name.Name, component.Exactly(old)))
	}
	if !found || !selects(svc) || svc.DeletionTimestamp != nil || len(svc.Spec.IPFamilies) == 0 {
		return nil
	}
	pods := c.podsOf(svc)
	defer c.rest(ctx, len(pods))
	want := ptr.Deref(old, v1.Endpoints{ObjectMeta: metav1.ObjectMeta{Name: name.Name}})
	want.Labels = listLabels(svc, managerKey, manager)
	list(&want, cohortsOf(svc, pods, svc.Spec.IPFamilies[0]))
	if !exists {
		written, err := client.Create(ctx, &want, metav1.CreateOptions{})
		return c.endpoints.Await(ctx, written, err)
	}
	if equality.Semantic.DeepEqual(old, &want) {
		return nil
	}
	written, err := client.Update(ctx, &want, metav1.UpdateOptions{})
	return c.endpoints.Await(ctx, written, err)
}

// list fills in the addresses. Beyond the capacity, unready ones are left out first.
func list(into *v1.Endpoints, cohorts []*cohort) {
	subsets, room, truncated := make([]v1.EndpointSubset, len(cohorts)), capacity, false
	take := func(group *cohort, ready bool) (addresses []v1.EndpointAddress) {
		for _, e := range group.endpoints {
			switch {
			case *e.Conditions.Ready != ready, !ready && *e.Conditions.Terminating:
			case room == 0:
				truncated = true
			default:
				addresses = append(addresses, v1.EndpointAddress{IP: e.Addresses[0], Hostname: ptr.Deref(e.Hostname, ""), NodeName: e.NodeName, TargetRef: e.TargetRef})
				room--
			}
		}
		return addresses
	}
	for i, group := range cohorts {
		subsets[i].Ports, subsets[i].Addresses = plainPorts(group.ports), take(group, true)
	}
	for i, group := range cohorts {
		subsets[i].NotReadyAddresses = take(group, false)
	}
	into.Subsets = slices.DeleteFunc(subsets, func(s v1.EndpointSubset) bool { return len(s.Addresses)+len(s.NotReadyAddresses) == 0 })
	into.Annotations = maps.Clone(into.Annotations)
	if delete(into.Annotations, v1.EndpointsOverCapacity); truncated {
		metav1.SetMetaDataAnnotation(&into.ObjectMeta, v1.EndpointsOverCapacity, "truncated")
	}
}

func plainPorts(ports []discoveryv1.EndpointPort) []v1.EndpointPort {
	var plain []v1.EndpointPort
	for _, port := range ports {
		plain = append(plain, v1.EndpointPort{Name: *port.Name, Port: *port.Port, Protocol: *port.Protocol, AppProtocol: port.AppProtocol})
	}
	return plain
}
