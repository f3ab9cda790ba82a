package fake

import (
	"context"
	"net/netip"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/internal/wire"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

type routes struct{ *cloud }

func (r routes) List(ctx context.Context, nodes []cloudprovider.Node) ([]cloudprovider.Route, error) {
	listed, err := call(ctx, r.cloud, wire.ListRoutes, rpc.None{})
	if err != nil {
		return nil, err
	}
	nodeOf := map[string]string{}
	for _, node := range nodes {
		if id, err := instanceID(node.ProviderID); err == nil {
			nodeOf[id] = node.Name
		}
	}
	all := make([]cloudprovider.Route, len(listed))
	for i, route := range listed {
		all[i] = cloudprovider.Route{Destination: route.Destination, NodeName: nodeOf[route.InstanceID]}
	}
	return all, nil
}

func (r routes) Create(ctx context.Context, destination netip.Prefix, target cloudprovider.Node) error {
	id, err := instanceID(target.ProviderID)
	if err == nil {
		_, err = call(ctx, r.cloud, wire.CreateRoute, wire.Route{Destination: destination, InstanceID: id})
	}
	return err
}

func (r routes) Delete(ctx context.Context, route cloudprovider.Route) error {
	return remove(ctx, r.cloud, wire.DeleteRoute, route.Destination)
}
