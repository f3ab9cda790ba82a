package backendservice

import (
	"context"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

// autoModeRange holds the subnets that an auto-mode network makes by itself.
const autoModeRange = "10.128.0.0/9"

// network is what internal load balancers need to know of the cluster's network.
type network struct {
	// legacy networks have no subnets.
	legacy bool
	// subnet is the partial URL of the cluster's subnet, if it has one.
	subnet string
}

// networkReader gives a function that reads the network until it succeeds once.
// A cluster without internal load balancers never needs the permissions.
func networkReader(env *parts.Env) func(context.Context) (network, error) {
	var known atomic.Pointer[network]
	if env.Cluster.Subnet != "" {
		known.Store(&network{subnet: env.Cluster.Subnet})
	}
	read := batch.Shared(func(ctx context.Context) (network, error) { return readNetwork(ctx, env) })
	return func(ctx context.Context) (network, error) {
		if n := known.Load(); n != nil {
			return *n, nil
		}
		n, err := read(ctx)
		if err == nil {
			known.Store(&n)
		}
		return n, err
	}
}

func readNetwork(ctx context.Context, env *parts.Env) (network, error) {
	cluster := env.Cluster
	found, err := env.Client.Networks(cluster.NetworkProject).Get(ctx, api.NameIn(cluster.Network))
	switch {
	case err != nil:
		return network{}, err
	case found == nil:
		return network{}, cloudprovider.WithRemedy(fmt.Errorf("network %s does not exist", cluster.Network),
			"check network-name and network-project-id in the cloud config")
	case !found.GetAutoCreateSubnetworks():
		return network{legacy: found.GetIPv4Range() != ""}, nil
	}
	collection := env.Client.Subnetworks(cluster.Subnets())
	subnets, err := collection.List(ctx, "")
	for _, subnet := range subnets {
		cidr, _ := netip.ParsePrefix(subnet.GetIpCidrRange())
		if api.Partial(subnet.GetNetwork()) == cluster.Network && netip.MustParsePrefix(autoModeRange).Contains(cidr.Addr()) {
			return network{subnet: collection.Link(subnet.GetName())}, nil
		}
	}
	return network{}, err
}

// subnetFor gives the subnet of a Service's IP, or "" on a legacy network.
func (n network) subnetFor(job *parts.Job, want *spec.Spec) (string, error) {
	switch {
	case n.legacy && want.Mixed():
		return "", cloudprovider.Invalid("spec.ports has TCP and UDP ports; on a legacy network an internal load balancer takes one protocol")
	case n.legacy:
		return "", nil
	case want.Subnet != "":
		return job.Cluster.Subnets().Link("subnetworks", want.Subnet), nil
	case n.subnet == "":
		return "", cloudprovider.WithRemedy(fmt.Errorf("network %s has no default subnet for an internal IP", api.NameIn(job.Cluster.Network)),
			"set subnetwork-name in the cloud config, or annotate the Service with networking.gke.io/internal-load-balancer-subnet")
	default:
		return n.subnet, nil
	}
}
