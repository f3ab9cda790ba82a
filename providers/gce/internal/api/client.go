// Package api is the provider's one way to the Compute API. It gives every
// collection the same few methods, paces each request, waits for operations
// and marks errors for the controllers.
package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	compute "cloud.google.com/go/compute/apiv1"
	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/api/option"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// Options say how to reach the API.
type Options struct {
	// Endpoint is the API's URL without /compute/v1/.
	Endpoint string
	// Transport authenticates each request.
	Transport http.RoundTripper
	// Unpaced turns the client's own rate limits off.
	Unpaced bool
}

// Client makes the collections of any project and location.
type Client struct {
	clock    clock.Clock
	endpoint string
	http     *http.Client

	addresses        *compute.AddressesClient
	backendServices  *compute.RegionBackendServicesClient
	firewalls        *compute.FirewallsClient
	forwardingRules  *compute.ForwardingRulesClient
	globalOperations *compute.GlobalOperationsClient
	healthChecks     *compute.HealthChecksClient
	instanceGroups   *compute.InstanceGroupsClient
	instances        *compute.InstancesClient
	networks         *compute.NetworksClient
	projects         *compute.ProjectsClient
	regionOperations *compute.RegionOperationsClient
	routes           *compute.RoutesClient
	targetPools      *compute.TargetPoolsClient
	zoneOperations   *compute.ZoneOperationsClient
}

// New returns a Client. It sends nothing, and holds nothing that needs closing.
func New(ctx context.Context, cfg cloudprovider.Config, opts Options) (*Client, error) {
	c := &Client{clock: cfg.Clock, endpoint: opts.Endpoint, http: &http.Client{Transport: newTransport(cfg, opts)}}
	err := errors.Join(
		open(ctx, c, &c.addresses, compute.NewAddressesRESTClient),
		open(ctx, c, &c.backendServices, compute.NewRegionBackendServicesRESTClient),
		open(ctx, c, &c.firewalls, compute.NewFirewallsRESTClient),
		open(ctx, c, &c.forwardingRules, compute.NewForwardingRulesRESTClient),
		open(ctx, c, &c.globalOperations, compute.NewGlobalOperationsRESTClient),
		open(ctx, c, &c.healthChecks, compute.NewHealthChecksRESTClient),
		open(ctx, c, &c.instanceGroups, compute.NewInstanceGroupsRESTClient),
		open(ctx, c, &c.instances, compute.NewInstancesRESTClient),
		open(ctx, c, &c.networks, compute.NewNetworksRESTClient),
		open(ctx, c, &c.projects, compute.NewProjectsRESTClient),
		open(ctx, c, &c.regionOperations, compute.NewRegionOperationsRESTClient),
		open(ctx, c, &c.routes, compute.NewRoutesRESTClient),
		open(ctx, c, &c.targetPools, compute.NewTargetPoolsRESTClient),
		open(ctx, c, &c.zoneOperations, compute.NewZoneOperationsRESTClient),
	)
	if err != nil {
		return nil, fmt.Errorf("make the Compute clients: %w", err)
	}
	return c, nil
}

func open[T any](ctx context.Context, c *Client, into *T, construct func(context.Context, ...option.ClientOption) (T, error)) (err error) {
	*into, err = construct(ctx, option.WithEndpoint(c.endpoint), option.WithHTTPClient(c.http))
	return err
}

// Zones gives the names of a region's zones, sorted.
func (c *Client) Zones(ctx context.Context, project, region string) ([]string, error) {
	ctx = withCall(ctx, call{name: "zones.list", scope: Global(project), class: list})
	zones, err := listAll(ctx, c, request{
		method: http.MethodGet, link: "projects/" + project + "/zones", query: url.Values{"filter": {"region eq .*/regions/" + region}},
	}, decodeMessage[*pb.Zone])
	names := make([]string, len(zones))
	for i, zone := range zones {
		names[i] = zone.GetName()
	}
	slices.Sort(names)
	return names, err
}

// ProjectID gives the ID of the project with the given number.
func (c *Client) ProjectID(ctx context.Context, number string) (string, error) {
	ctx = withCall(ctx, call{name: "projects.get", scope: Global(number), class: read})
	project, err := c.projects.Get(ctx, &pb.GetProjectRequest{Project: number})
	return project.GetName(), bare(err)
}
