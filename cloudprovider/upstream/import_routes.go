package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	k8scloud "k8s.io/cloud-provider"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// importedRoutes keeps upstream's whole route, as JSON, in the name of each that
// it lists: DeleteRoute must be given just what ListRoutes gave.
type importedRoutes struct{ *imported }

func (c importedRoutes) source(ctx context.Context) (k8scloud.Routes, error) {
	if err := c.ready(ctx); err != nil {
		return nil, err
	}
	routes, _ := c.cloud.Routes()
	return routes, nil
}

func (c importedRoutes) List(ctx context.Context, nodes []cloudprovider.Node) ([]cloudprovider.Route, error) {
	source, err := c.source(ctx)
	if err != nil {
		return nil, err
	}
	listed, err := source.ListRoutes(ctx, c.cfg.ClusterName)
	if err != nil {
		return nil, importError(err)
	}
	addresses := make(map[types.NodeName][]v1.NodeAddress, len(nodes))
	for _, node := range nodes {
		addresses[types.NodeName(node.Name)] = node.Addresses
	}
	var all []cloudprovider.Route
	for _, route := range listed {
		destination, err := netip.ParsePrefix(route.DestinationCIDR)
		if err != nil {
			continue // Such as a prefix list, which is no Node's pod CIDR.
		}
		name, err := json.Marshal(route)
		if err != nil {
			return nil, fmt.Errorf("encode the route to %s: %w", destination, err)
		}
		entry := cloudprovider.Route{Name: string(name), Destination: destination}
		current, known := addresses[route.TargetNode]
		moved := route.EnableNodeAddresses && !sets.New(current...).Equal(sets.New(route.TargetNodeAddresses...))
		if known && !moved && !route.Blackhole {
			entry.NodeName = string(route.TargetNode)
		}
		all = append(all, entry)
	}
	return all, nil
}

// Create looks again after a failure, which may mean that the route exists.
func (c importedRoutes) Create(ctx context.Context, destination netip.Prefix, target cloudprovider.Node) error {
	source, err := c.source(ctx)
	if err != nil {
		return err
	}
	route := &k8scloud.Route{TargetNode: types.NodeName(target.Name), TargetNodeAddresses: target.Addresses, DestinationCIDR: destination.String()}
	if err = source.CreateRoute(ctx, c.cfg.ClusterName, string(target.UID), route); err == nil {
		return nil
	}
	listed, listErr := c.List(ctx, []cloudprovider.Node{target})
	same := func(r cloudprovider.Route) bool { return r.Destination == destination && r.NodeName == target.Name }
	if listErr == nil && slices.ContainsFunc(listed, same) {
		return nil
	}
	return importError(err)
}

// Delete looks again after a failure, which may mean that the route is gone.
func (c importedRoutes) Delete(ctx context.Context, route cloudprovider.Route) error {
	source, err := c.source(ctx)
	if err != nil {
		return err
	}
	var original k8scloud.Route
	if err := json.Unmarshal([]byte(route.Name), &original); err != nil {
		return fmt.Errorf("the route to %s was not listed by this provider: %w", route.Destination, err)
	}
	if err = source.DeleteRoute(ctx, c.cfg.ClusterName, &original); err == nil {
		return nil
	}
	listed, listErr := c.List(ctx, nil)
	if listErr == nil && !slices.ContainsFunc(listed, func(r cloudprovider.Route) bool { return r.Destination == route.Destination }) {
		return nil
	}
	return importError(err)
}
