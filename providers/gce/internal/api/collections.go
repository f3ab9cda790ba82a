package api

import (
	"context"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

type operation = pb.Operation

// Instances gives a zone's VMs, to read. Of a listed VM it keeps the identity,
// state, type, tags and interfaces, because its metadata alone can be 512 kB.
func (c *Client) Instances(at Scope) *Collection[*pb.Instance] {
	collection := newCollection(c, at, "instances", "VM", methods[*pb.Instance]{
		get: func(ctx context.Context, name string) (*pb.Instance, error) {
			return c.instances.Get(ctx, &pb.GetInstanceRequest{Project: at.Project, Zone: at.Zone, Instance: name})
		},
	})
	collection.decode = func(encoded []byte) (*pb.Instance, error) {
		vm, err := decodeMessage[*pb.Instance](encoded)
		return &pb.Instance{
			Id: vm.Id, Name: vm.Name, Status: vm.Status, MachineType: vm.MachineType, Tags: vm.Tags, NetworkInterfaces: vm.NetworkInterfaces,
		}, err
	}
	return collection
}

// Networks gives a project's networks, to get one at a time.
func (c *Client) Networks(project string) *Collection[*pb.Network] {
	return newCollection(c, Global(project), "networks", "network", methods[*pb.Network]{
		get: func(ctx context.Context, name string) (*pb.Network, error) {
			return c.networks.Get(ctx, &pb.GetNetworkRequest{Project: project, Network: name})
		},
	})
}

// Subnetworks gives a region's subnets, to list.
func (c *Client) Subnetworks(at Scope) *Collection[*pb.Subnetwork] {
	return newCollection(c, at, "subnetworks", "subnet", methods[*pb.Subnetwork]{})
}

// Routes gives a project's routes, to list, insert and delete.
func (c *Client) Routes(project string) *Collection[*pb.Route] {
	return newCollection(c, Global(project), "routes", "route", methods[*pb.Route]{
		insert: func(ctx context.Context, item *pb.Route) (*operation, error) {
			return started(c.routes.Insert(ctx, &pb.InsertRouteRequest{Project: project, RouteResource: item}))
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return started(c.routes.Delete(ctx, &pb.DeleteRouteRequest{Project: project, Route: name}))
		},
	})
}

// Firewalls gives a project's firewall rules.
func (c *Client) Firewalls(project string) *Collection[*pb.Firewall] {
	return newCollection(c, Global(project), "firewalls", "firewall", methods[*pb.Firewall]{
		get: func(ctx context.Context, name string) (*pb.Firewall, error) {
			return c.firewalls.Get(ctx, &pb.GetFirewallRequest{Project: project, Firewall: name})
		},
		insert: func(ctx context.Context, item *pb.Firewall) (*operation, error) {
			return started(c.firewalls.Insert(ctx, &pb.InsertFirewallRequest{Project: project, FirewallResource: item}))
		},
		update: func(ctx context.Context, item *pb.Firewall) (*operation, error) {
			return started(c.firewalls.Update(ctx, &pb.UpdateFirewallRequest{
				Project: project, Firewall: item.GetName(), FirewallResource: item,
			}))
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return started(c.firewalls.Delete(ctx, &pb.DeleteFirewallRequest{Project: project, Firewall: name}))
		},
	})
}

// HealthChecks gives a project's global health checks.
func (c *Client) HealthChecks(project string) *Collection[*pb.HealthCheck] {
	return newCollection(c, Global(project), "healthChecks", "health check", methods[*pb.HealthCheck]{
		get: func(ctx context.Context, name string) (*pb.HealthCheck, error) {
			return c.healthChecks.Get(ctx, &pb.GetHealthCheckRequest{Project: project, HealthCheck: name})
		},
		insert: func(ctx context.Context, item *pb.HealthCheck) (*operation, error) {
			return started(c.healthChecks.Insert(ctx, &pb.InsertHealthCheckRequest{Project: project, HealthCheckResource: item}))
		},
		update: func(ctx context.Context, item *pb.HealthCheck) (*operation, error) {
			return started(c.healthChecks.Update(ctx, &pb.UpdateHealthCheckRequest{
				Project: project, HealthCheck: item.GetName(), HealthCheckResource: item,
			}))
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return started(c.healthChecks.Delete(ctx, &pb.DeleteHealthCheckRequest{Project: project, HealthCheck: name}))
		},
	})
}

// Addresses gives a region's reserved addresses, which cannot be updated.
func (c *Client) Addresses(at Scope) *Collection[*pb.Address] {
	return newCollection(c, at, "addresses", "address", methods[*pb.Address]{
		get: func(ctx context.Context, name string) (*pb.Address, error) {
			return c.addresses.Get(ctx, &pb.GetAddressRequest{Project: at.Project, Region: at.Region, Address: name})
		},
		insert: func(ctx context.Context, item *pb.Address) (*operation, error) {
			return started(c.addresses.Insert(ctx, &pb.InsertAddressRequest{Project: at.Project, Region: at.Region, AddressResource: item}))
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return started(c.addresses.Delete(ctx, &pb.DeleteAddressRequest{Project: at.Project, Region: at.Region, Address: name}))
		},
	})
}

// ForwardingRules gives a region's forwarding rules, which cannot be updated.
func (c *Client) ForwardingRules(at Scope) *Collection[*pb.ForwardingRule] {
	return newCollection(c, at, "forwardingRules", "forwarding rule", methods[*pb.ForwardingRule]{
		get: func(ctx context.Context, name string) (*pb.ForwardingRule, error) {
			return c.forwardingRules.Get(ctx, &pb.GetForwardingRuleRequest{Project: at.Project, Region: at.Region, ForwardingRule: name})
		},
		insert: func(ctx context.Context, item *pb.ForwardingRule) (*operation, error) {
			return started(c.forwardingRules.Insert(ctx, &pb.InsertForwardingRuleRequest{Project: at.Project, Region: at.Region, ForwardingRuleResource: item}))
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return started(c.forwardingRules.Delete(ctx, &pb.DeleteForwardingRuleRequest{Project: at.Project, Region: at.Region, ForwardingRule: name}))
		},
	})
}

// BackendServices gives a region's backend services.
func (c *Client) BackendServices(at Scope) *Collection[*pb.BackendService] {
	collection := newCollection(c, at, "backendServices", "backend service", methods[*pb.BackendService]{
		get: func(ctx context.Context, name string) (*pb.BackendService, error) {
			return c.backendServices.Get(ctx, &pb.GetRegionBackendServiceRequest{Project: at.Project, Region: at.Region, BackendService: name})
		},
		insert: func(ctx context.Context, item *pb.BackendService) (*operation, error) {
			return started(c.backendServices.Insert(ctx, &pb.InsertRegionBackendServiceRequest{Project: at.Project, Region: at.Region, BackendServiceResource: item}))
		},
		update: func(ctx context.Context, item *pb.BackendService) (*operation, error) {
			return started(c.backendServices.Update(ctx, &pb.UpdateRegionBackendServiceRequest{
				Project: at.Project, Region: at.Region, BackendService: item.GetName(), BackendServiceResource: item,
			}))
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return started(c.backendServices.Delete(ctx, &pb.DeleteRegionBackendServiceRequest{Project: at.Project, Region: at.Region, BackendService: name}))
		},
	})
	collection.service = "regionBackendServices"
	return collection
}
