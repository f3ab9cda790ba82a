package api

import (
	"context"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// TargetPools are the target pools of a region, which cannot be updated whole.
type TargetPools struct{ *Collection[*pb.TargetPool] }

// TargetPools gives a region's target pools.
func (c *Client) TargetPools(at Scope) TargetPools {
	collection := newCollection(c, at, "targetPools", "target pool", methods[*pb.TargetPool]{
		get: func(ctx context.Context, name string) (*pb.TargetPool, error) {
			return c.targetPools.Get(ctx, &pb.GetTargetPoolRequest{Project: at.Project, Region: at.Region, TargetPool: name})
		},
		insert: func(ctx context.Context, item *pb.TargetPool) (*operation, error) {
			return started(c.targetPools.Insert(ctx, &pb.InsertTargetPoolRequest{Project: at.Project, Region: at.Region, TargetPoolResource: item}))
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return started(c.targetPools.Delete(ctx, &pb.DeleteTargetPoolRequest{Project: at.Project, Region: at.Region, TargetPool: name}))
		},
	})
	return TargetPools{collection}
}

// Add puts VMs in a pool.
func (p TargetPools) Add(ctx context.Context, pool string, instances []string) error {
	return p.write(ctx, "addInstance", func(ctx context.Context) (*operation, error) {
		return started(p.client.targetPools.AddInstance(ctx, &pb.AddInstanceTargetPoolRequest{
			Project: p.scope.Project, Region: p.scope.Region, TargetPool: pool,
			TargetPoolsAddInstanceRequestResource: &pb.TargetPoolsAddInstanceRequest{
				Instances: references(instances),
			},
		}))
	})
}

// Remove takes VMs out of a pool.
func (p TargetPools) Remove(ctx context.Context, pool string, instances []string) error {
	return p.write(ctx, "removeInstance", func(ctx context.Context) (*operation, error) {
		return started(p.client.targetPools.RemoveInstance(ctx, &pb.RemoveInstanceTargetPoolRequest{
			Project: p.scope.Project, Region: p.scope.Region, TargetPool: pool,
			TargetPoolsRemoveInstanceRequestResource: &pb.TargetPoolsRemoveInstanceRequest{
				Instances: references(instances),
			},
		}))
	})
}

// AddCheck gives a pool that has none its health check.
func (p TargetPools) AddCheck(ctx context.Context, pool string, check string) error {
	return p.write(ctx, "addHealthCheck", func(ctx context.Context) (*operation, error) {
		return started(p.client.targetPools.AddHealthCheck(ctx, &pb.AddHealthCheckTargetPoolRequest{
			Project: p.scope.Project, Region: p.scope.Region, TargetPool: pool,
			TargetPoolsAddHealthCheckRequestResource: &pb.TargetPoolsAddHealthCheckRequest{
				HealthChecks: []*pb.HealthCheckReference{{HealthCheck: &check}},
			},
		}))
	})
}

// RemoveCheck takes a pool's health check away.
func (p TargetPools) RemoveCheck(ctx context.Context, pool string, check string) error {
	return p.write(ctx, "removeHealthCheck", func(ctx context.Context) (*operation, error) {
		return started(p.client.targetPools.RemoveHealthCheck(ctx, &pb.RemoveHealthCheckTargetPoolRequest{
			Project: p.scope.Project, Region: p.scope.Region, TargetPool: pool,
			TargetPoolsRemoveHealthCheckRequestResource: &pb.TargetPoolsRemoveHealthCheckRequest{
				HealthChecks: []*pb.HealthCheckReference{{HealthCheck: &check}},
			},
		}))
	})
}

func references(instances []string) []*pb.InstanceReference {
	refs := make([]*pb.InstanceReference, len(instances))
	for i := range instances {
		refs[i] = &pb.InstanceReference{Instance: &instances[i]}
	}
	return refs
}
