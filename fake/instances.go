package fake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/internal/wire"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

// instanceID reads a provider ID of the form fake://ZONE/ID.
func instanceID(providerID string) (string, error) {
	rest, ours := strings.CutPrefix(providerID, Name+"://")
	zone, id, _ := strings.Cut(rest, "/")
	if !ours || zone == "" || id == "" {
		return "", fmt.Errorf("provider ID %q is not of the form fake://ZONE/ID: %w", providerID, cloudprovider.ErrNotOurs)
	}
	return id, nil
}

type instances struct{ *cloud }

func (i instances) Lookup(ctx context.Context, nodes []cloudprovider.Node) []cloudprovider.InstanceResult {
	var results []cloudprovider.InstanceResult
	for batch := range slices.Chunk(nodes, wire.MaxQuery) {
		results = append(results, i.lookupBatch(ctx, batch)...)
	}
	return results
}

func (i instances) lookupBatch(ctx context.Context, nodes []cloudprovider.Node) []cloudprovider.InstanceResult {
	results, ids := make([]cloudprovider.InstanceResult, len(nodes)), make([]string, len(nodes))
	var query wire.InstanceQuery
	for n, node := range nodes {
		if node.ProviderID == "" {
			query.Names = append(query.Names, node.Name)
		} else if ids[n], results[n].Err = instanceID(node.ProviderID); results[n].Err == nil {
			query.IDs = append(query.IDs, ids[n])
		}
	}
	if len(query.IDs)+len(query.Names) == 0 {
		return results
	}
	found, err := call(ctx, i.cloud, wire.DescribeInstances, query)
	byID, byName := map[string]wire.Instance{}, map[string]wire.Instance{}
	for _, instance := range found {
		byID[instance.ID], byName[instance.Name] = instance, instance
	}
	for n, node := range nodes {
		switch {
		case results[n].Err != nil:
		case err != nil:
			results[n].Err = err
		case node.ProviderID == "":
			results[n] = describe(byName[node.Name])
		default:
			results[n] = describe(byID[ids[n]])
		}
	}
	return results
}

func describe(instance wire.Instance) cloudprovider.InstanceResult {
	described := cloudprovider.Instance{
		ProviderID: fmt.Sprintf("%s://%s/%s", Name, instance.Zone, instance.ID),
		Type:       instance.Type,
		Zone:       instance.Zone,
		Addresses: []v1.NodeAddress{
			{Type: v1.NodeInternalIP, Address: instance.IP.String()},
			{Type: v1.NodeInternalDNS, Address: instance.Name + ".fake.internal"},
		},
	}
	switch instance.State {
	case "":
		return cloudprovider.InstanceResult{Err: cloudprovider.InstanceNotFound}
	case wire.Unknown:
		return cloudprovider.InstanceResult{Err: fmt.Errorf("zone %s does not answer", instance.Zone)}
	case wire.Stopped:
		described.State = cloudprovider.InstanceStopped
	case wire.Terminated:
		described.State = cloudprovider.InstanceDestroyed
	case wire.Running:
	}
	return cloudprovider.InstanceResult{Instance: described}
}

type zones struct{ *cloud }

func (z zones) List(ctx context.Context) ([]cloudprovider.Zone, error) {
	listed, err := call(ctx, z.cloud, wire.ListZones, rpc.None{})
	var all []cloudprovider.Zone
	for _, zone := range listed {
		all = append(all, cloudprovider.Zone{Name: zone.Name, Region: zone.Region})
	}
	return all, err
}
