package acme

import (
	"context"
	"net/netip"

	"github.com/isobar-k8s/isobar/cloudprovider"

	"example.com/provider/acmeapi"
)

type routes cloud

func (r routes) List(ctx context.Context, nodes []cloudprovider.Node) ([]cloudprovider.Route, error) {
	names := map[string]string{}
	for _, node := range nodes {
		names[node.ProviderID] = node.Name
	}
	listed, err := r.api.ListRoutes(ctx)
	var all []cloudprovider.Route
	for _, route := range listed {
		all = append(all, cloudprovider.Route{Destination: route.Destination, NodeName: names[scheme+route.ServerID]})
	}
	return all, mark(err)
}

func (r routes) Create(ctx context.Context, destination netip.Prefix, target cloudprovider.Node) error {
	id, err := serverID(target)
	if err != nil {
		return err
	}
	return mark(r.api.PutRoute(ctx, acmeapi.Route{Destination: destination, ServerID: id}))
}

func (r routes) Delete(ctx context.Context, route cloudprovider.Route) error {
	return mark(r.api.DeleteRoute(ctx, route.Destination))
}
