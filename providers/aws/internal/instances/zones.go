package instances

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
)

const zoneIDLabel = "topology.k8s.aws/zone-id"

// Zones implements [cloudprovider.Zones].
type Zones struct {
	cluster *cluster.Cluster
	all     *view.Snapshot[[]ec2types.AvailabilityZone]
}

// NewZones returns the zones of the cluster's region.
func NewZones(c *cluster.Cluster) *Zones {
	return &Zones{cluster: c, all: view.NewSnapshot(c.Clock, func(ctx context.Context) ([]ec2types.AvailabilityZone, error) {
		out, err := c.EC2.DescribeAvailabilityZones(ctx, &ec2.DescribeAvailabilityZonesInput{})
		if err != nil {
			return nil, err
		}
		return out.AvailabilityZones, nil
	})}
}

// List implements [cloudprovider.Zones].
func (z *Zones) List(ctx context.Context) ([]cloudprovider.Zone, error) {
	all, err := z.all.Get(ctx, z.cluster.Clock.Now())
	var zones []cloudprovider.Zone
	for _, zone := range all {
		zones = append(zones, cloudprovider.Zone{
			Name:   aws.ToString(zone.ZoneName),
			Region: z.cluster.Region,
			Labels: map[string]string{zoneIDLabel: aws.ToString(zone.ZoneId)},
		})
	}
	return zones, err
}

// Standard reports whether a zone is an availability zone proper, and not a
// Local Zone or a Wavelength Zone.
func (z *Zones) Standard(ctx context.Context, name string, since time.Time) (bool, error) {
	// A zone's type never changes, so any read that shows the zone will do.
	for _, since := range []time.Time{{}, since} {
		all, err := z.all.Get(ctx, since)
		if err != nil {
			return false, err
		}
		for _, zone := range all {
			if aws.ToString(zone.ZoneName) == name {
				return aws.ToString(zone.ZoneType) == "availability-zone", nil
			}
		}
	}
	return false, nil
}
