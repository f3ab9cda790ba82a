package node

import (
	"context"
	"fmt"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

const (
	zonesTimeout = time.Minute
	// zonesReuse keeps a batch of Nodes in an unknown zone, or a failing call,
	// from costing a listing each.
	zonesReuse = time.Second
)

// observed is what the cloud says about one Node.
type observed struct {
	instance cloudprovider.Instance
	// zone is read only for a Node that is initializing.
	zone     cloudprovider.Zone
	warnings []cloudprovider.Warning
	err      error
}

func (c *Controller) observe(ctx context.Context, nodes []*v1.Node) []observed {
	all := make([]observed, len(nodes))
	for i, result := range c.instances.Lookup(ctx, nodes) {
		found := observed{instance: result.Instance, warnings: result.Warnings, err: result.Err}
		switch {
		case found.err != nil:
		case found.instance.State == cloudprovider.InstanceDestroyed:
			found.err = fmt.Errorf("%w: it is destroyed", cloudprovider.InstanceNotFound)
		case initializing(nodes[i]):
			found.zone, found.err = c.zones.of(ctx, found.instance)
		}
		all[i] = found
	}
	return all
}

// zoneCache remembers the provider's zones, and lists them again on a miss.
type zoneCache struct {
	source cloudprovider.Zones
	clock  clock.PassiveClock

	mu       sync.Mutex
	byName   map[string]cloudprovider.Zone
	listedAt time.Time
	listErr  error
}

func (z *zoneCache) of(ctx context.Context, instance cloudprovider.Instance) (cloudprovider.Zone, error) {
	if z.source == nil || instance.Zone == "" {
		return cloudprovider.Zone{Name: instance.Zone, Region: instance.Region}, nil
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	if _, known := z.byName[instance.Zone]; !known && z.clock.Since(z.listedAt) >= zonesReuse {
		z.listErr = z.list(ctx)
		z.listedAt = z.clock.Now()
	}
	zone, known := z.byName[instance.Zone]
	switch {
	case known:
		return zone, nil
	case z.listErr != nil:
		return zone, fmt.Errorf("list zones: %w", z.listErr)
	default:
		return zone, cloudprovider.WithRemedy(fmt.Errorf("the instance is in zone %s, which the provider does not list", instance.Zone),
			"check the region and zones in the cloud config")
	}
}

func (z *zoneCache) list(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, zonesTimeout)
	defer cancel()
	zones, err := z.source.List(ctx)
	if err != nil {
		return err
	}
	z.byName = make(map[string]cloudprovider.Zone, len(zones))
	for _, zone := range zones {
		z.byName[zone.Name] = zone
	}
	return nil
}
