package upstream

import (
	"context"
	"errors"
	"net/netip"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	k8scloud "k8s.io/cloud-provider"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

type exportedRoutes struct {
	*exported
	routes cloudprovider.Routes
}

var errNoInformers = errors.New("routes need the Nodes: call SetInformers first")

func (e exportedRoutes) ListRoutes(ctx context.Context, _ string) ([]*k8scloud.Route, error) {
	if e.nodes == nil {
		return nil, errNoInformers
	}
	nodes, _ := e.nodes.List(labels.Everything()) // Listing a cache cannot fail.
	listed, err := e.routes.List(ctx, describe(nodes))
	if err != nil {
		return nil, exportError(err)
	}
	all := make([]*k8scloud.Route, len(listed))
	for i, route := range listed {
		all[i] = &k8scloud.Route{Name: route.Name, DestinationCIDR: route.Destination.String(), TargetNode: types.NodeName(route.NodeName), Blackhole: route.NodeName == ""}
	}
	return all, nil
}

func (e exportedRoutes) CreateRoute(ctx context.Context, _, _ string, route *k8scloud.Route) error {
	if e.nodes == nil {
		return errNoInformers
	}
	node, nodeErr := e.nodes.Get(string(route.TargetNode))
	destination, err := netip.ParsePrefix(route.DestinationCIDR)
	if err := errors.Join(nodeErr, err); err != nil {
		return err
	}
	return exportError(e.routes.Create(ctx, destination, cloudprovider.NodeOf(node)))
}

func (e exportedRoutes) DeleteRoute(ctx context.Context, _ string, route *k8scloud.Route) error {
	destination, err := netip.ParsePrefix(route.DestinationCIDR)
	if err != nil {
		return err
	}
	return exportError(e.routes.Delete(ctx, cloudprovider.Route{Name: route.Name, Destination: destination, NodeName: string(route.TargetNode)}))
}
