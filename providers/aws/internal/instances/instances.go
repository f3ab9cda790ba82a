// Package instances matches Nodes with EC2 instances and Fargate tasks, and
// tags the instances.
package instances

import (
	"cmp"
	"context"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
)

// Instances implements [cloudprovider.Instances].
type Instances struct {
	finder   *Finder
	fargate  *fargate
	topology *topology
}

// New returns the cluster's Instances.
func New(c *cluster.Cluster, finder *Finder) *Instances {
	return &Instances{finder: finder, fargate: newFargate(c), topology: newTopology(c)}
}

// Lookup implements [cloudprovider.Instances].
func (s *Instances) Lookup(ctx context.Context, nodes []cloudprovider.Node) []cloudprovider.InstanceResult {
	results := make([]cloudprovider.InstanceResult, len(nodes))
	unlabelled := map[*cloudprovider.InstanceResult]*Instance{}
	for i, found := range s.finder.FindNodes(ctx, nodes) {
		node, instance := nodes[i], found.Instance
		if results[i].Err = found.Err; found.Err != nil {
			continue
		}
		results[i].Instance = cloudprovider.Instance{
			ProviderID: cmp.Or(node.ProviderID, "aws:///"+instance.Zone+"/"+instance.ID),
			Type:       instance.Type,
			Zone:       instance.Zone,
			State:      stateOf(instance),
			Addresses:  instance.Addresses,
		}
		if _, labelled := node.Labels[layerLabel(1)]; node.Initializing && !labelled && !instance.Ending() {
			unlabelled[&results[i]] = instance
		}
	}
	s.fargate.lookup(ctx, nodes, results)
	s.topology.label(ctx, unlabelled)
	return results
}

func stateOf(instance *Instance) cloudprovider.InstanceState {
	switch instance.State {
	case ec2types.InstanceStateNameTerminated:
		return cloudprovider.InstanceDestroyed
	case ec2types.InstanceStateNameStopped:
		return cloudprovider.InstanceStopped
	default:
		return cloudprovider.InstanceRunning
	}
}
