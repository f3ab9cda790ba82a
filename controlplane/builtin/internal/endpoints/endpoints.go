//nolint:staticcheck // Endpoints are deprecated, and still read by many clients.
package endpoints

import (
	"context"

	v1 "k8s.io/api/core/v1"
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
	want := ptr.Deref(old, v1.Endpoints{ObjectMeta: metav1.ObjectMeta{Name: name.Name}})
	want.Labels, want.Subsets = listLabels(svc, managerKey, manager), subsets(c.cohorts(svc, svc.Spec.IPFamilies[0]))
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

func subsets(cohorts []*cohort) []v1.EndpointSubset {
	var all []v1.EndpointSubset
	listed := 0
	for _, group := range cohorts {
		var subset v1.EndpointSubset
		for _, port := range group.ports {
			subset.Ports = append(subset.Ports, v1.EndpointPort{Name: *port.Name, Port: *port.Port, Protocol: *port.Protocol, AppProtocol: port.AppProtocol})
		}
		for _, e := range group.endpoints {
			address := v1.EndpointAddress{IP: e.Addresses[0], Hostname: ptr.Deref(e.Hostname, ""), NodeName: e.NodeName, TargetRef: e.TargetRef}
			switch {
			case listed == capacity:
			case *e.Conditions.Ready:
				subset.Addresses, listed = append(subset.Addresses, address), listed+1
			case !*e.Conditions.Terminating:
				subset.NotReadyAddresses, listed = append(subset.NotReadyAddresses, address), listed+1
			}
		}
		if len(subset.Addresses)+len(subset.NotReadyAddresses) > 0 {
			all = append(all, subset)
		}
	}
	return all
}
