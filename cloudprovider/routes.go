package cloudprovider

import (
	"context"
	"net/netip"
)

// Routes sends each Node's pod CIDRs to its instance.
type Routes interface {
	// List gives the routes to instances that this cluster may have made, and
	// those that lead nowhere. It matches their targets with nodes. The
	// controller deletes only what lies inside the cluster's CIDRs.
	List(ctx context.Context, nodes []Node) ([]Route, error)
	// Create adds a route. It succeeds if the same route exists. The controller
	// deletes a wrong route to the same destination first.
	Create(ctx context.Context, destination netip.Prefix, target Node) error
	// Delete removes a listed route. It succeeds if the route is gone.
	Delete(ctx context.Context, route Route) error
}

// Route is one entry of the cloud's routing table.
type Route struct {
	// Name is whatever the provider needs to delete the route.
	Name        string
	Destination netip.Prefix
	// NodeName is empty when the route leads nowhere, or to an instance that is
	// none of the given Nodes.
	NodeName string
}
