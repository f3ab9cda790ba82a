// Package cluster finds out which cluster and VPC the provider serves, and
// knows the tags that mark the cluster's resources.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/config"
)

const checkRegion = "check Region and Zone in the cloud config, and that the credentials are for the cluster's account"

// Cluster is one cluster in AWS, and the way to reach it.
type Cluster struct {
	*api.Clients
	Config config.Global
	Clock  clock.Clock

	// ID is in the cluster's tags. Name is --cluster-name, which may differ.
	ID, Name string
	VPC      string
	// SubnetID is the subnet of last resort for load balancers.
	SubnetID string
	// legacy makes new resources carry the legacy tag too.
	legacy bool
}

// Discover finds the cluster from the config and the instance that this
// process runs on. Its one read also proves the region and the credentials.
func Discover(ctx context.Context, cfg cloudprovider.Config, global config.Global, clients *api.Clients) (*Cluster, error) {
	c := &Cluster{
		Clients: clients, Config: global, Clock: cfg.Clock,
		ID: global.ClusterID(), Name: cfg.ClusterName, legacy: global.KubernetesClusterTag != "",
	}
	if global.OffInstance() {
		c.VPC, c.SubnetID = global.VPC, global.SubnetID
		return c, c.checkVPC(ctx)
	}
	self, err := c.ownInstance(ctx)
	if err != nil {
		return nil, err
	}
	c.VPC, c.SubnetID = aws.ToString(self.VpcId), aws.ToString(self.SubnetId)
	if c.ID == "" {
		if err := c.identify(TagsOf(self.Tags)); err != nil {
			return nil, cloudprovider.WithRemedy(fmt.Errorf("no cluster ID: instance %s %w", aws.ToString(self.InstanceId), err),
				"give it one tag "+tagPrefix+"<ID>, or set KubernetesClusterID in the cloud config")
		}
	}
	return c, nil
}

func (c *Cluster) ownInstance(ctx context.Context) (*ec2types.Instance, error) {
	id, err := c.Metadata.InstanceID(ctx)
	if err != nil {
		return nil, cloudprovider.WithRemedy(fmt.Errorf("cannot tell the cluster's VPC: %w", err),
			"run on the host network of an EC2 instance, or set VPC, SubnetID and KubernetesClusterID in the cloud config")
	}
	out, err := c.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	if api.Ignore(err, "InvalidInstanceID.NotFound") != nil {
		return nil, fmt.Errorf("describe this machine's instance in %s: %w", c.Region, err)
	}
	if err != nil || len(out.Reservations) == 0 || len(out.Reservations[0].Instances) == 0 {
		return nil, cloudprovider.WithRemedy(fmt.Errorf("this machine's instance %s is not in region %s", id, c.Region), checkRegion)
	}
	return &out.Reservations[0].Instances[0], nil
}

func (c *Cluster) identify(tags Tags) error {
	ids, legacyID := tags.ClusterIDs(), tags[legacyTag]
	switch {
	case len(ids) > 1:
		return fmt.Errorf("is tagged for the clusters %q", ids)
	case len(ids) == 1 && legacyID != "" && legacyID != ids[0]:
		return fmt.Errorf("is tagged for the clusters %q and %q", ids[0], legacyID)
	}
	if c.ID, c.legacy = cmp.Or(append(ids, legacyID)...), legacyID != ""; c.ID == "" {
		return errors.New("has no cluster tag")
	}
	return nil
}

// checkVPC asks for instances first, because no policy can do without them.
func (c *Cluster) checkVPC(ctx context.Context) error {
	instances, err := c.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{Filters: c.InVPC(), MaxResults: new(int32(5))})
	if err != nil {
		return fmt.Errorf("look for instances in %s: %w", c.Region, err)
	}
	if len(instances.Reservations) > 0 {
		return nil
	}
	subnets, err := c.EC2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{Filters: c.InVPC()})
	if err != nil {
		return fmt.Errorf("look for subnets in %s: %w", c.Region, err)
	}
	if len(subnets.Subnets) == 0 {
		return cloudprovider.WithRemedy(fmt.Errorf("region %s shows no subnet of the VPC %s", c.Region, c.VPC), checkRegion)
	}
	return nil
}

// InVPC gives the filters that narrow a listing to the cluster's VPC.
func (c *Cluster) InVPC() []ec2types.Filter { return []ec2types.Filter{api.Filter("vpc-id", c.VPC)} }
