package acme

import (
	"context"
	"fmt"
	"strings"

	"github.com/isobar-k8s/isobar/cloudprovider"
	v1 "k8s.io/api/core/v1"

	"example.com/provider/acmeapi"
)

const scheme = "acme://"

func serverID(node cloudprovider.Node) (string, error) {
	id, ours := strings.CutPrefix(node.ProviderID, scheme)
	if !ours || id == "" {
		return "", fmt.Errorf("provider ID %q: %w", node.ProviderID, cloudprovider.ErrNotOurs)
	}
	return id, nil
}

type instances cloud

// Lookup makes one call for any number of Nodes.
func (i instances) Lookup(ctx context.Context, nodes []cloudprovider.Node) []cloudprovider.InstanceResult {
	servers, listErr := i.api.ListServers(ctx)
	byID, byName := map[string]acmeapi.Server{}, map[string]acmeapi.Server{}
	for _, server := range servers {
		byID[server.ID], byName[server.Name] = server, server
	}
	results := make([]cloudprovider.InstanceResult, len(nodes))
	for n, node := range nodes {
		switch id, err := serverID(node); {
		case listErr != nil:
			results[n].Err = mark(listErr)
		case node.ProviderID == "":
			results[n] = describe(byName[node.Name])
		case err != nil:
			results[n].Err = err
		default:
			results[n] = describe(byID[id])
		}
	}
	return results
}

func describe(server acmeapi.Server) cloudprovider.InstanceResult {
	instance := cloudprovider.Instance{
		ProviderID: scheme + server.ID, Type: server.Size, Zone: server.Zone, Region: server.Region,
		Addresses: []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: server.IP.String()}},
	}
	switch {
	case server.ID == "":
		// The list was complete, so this is proof.
		return cloudprovider.InstanceResult{Err: cloudprovider.InstanceNotFound}
	case server.State == "stopped":
		instance.State = cloudprovider.InstanceStopped
	case server.State == "terminated":
		instance.State = cloudprovider.InstanceDestroyed
	case server.State != "running":
		return cloudprovider.InstanceResult{Err: fmt.Errorf("the state of server %s is %s", server.ID, server.State)}
	}
	return cloudprovider.InstanceResult{Instance: instance}
}
