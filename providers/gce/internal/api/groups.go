package api

import (
	"context"
	"net/http"
	"net/url"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// InstanceGroups are the unmanaged instance groups of a zone.
type InstanceGroups struct{ *Collection[*pb.InstanceGroup] }

// InstanceGroups gives a zone's instance groups.
func (c *Client) InstanceGroups(at Scope) InstanceGroups {
	collection := newCollection(c, at, "instanceGroups", "instance group", methods[*pb.InstanceGroup]{
		get: func(ctx context.Context, name string) (*pb.InstanceGroup, error) {
			return c.instanceGroups.Get(ctx, &pb.GetInstanceGroupRequest{Project: at.Project, Zone: at.Zone, InstanceGroup: name})
		},
		insert: func(ctx context.Context, item *pb.InstanceGroup) (*operation, error) {
			return started(c.instanceGroups.Insert(ctx, &pb.InsertInstanceGroupRequest{Project: at.Project, Zone: at.Zone, InstanceGroupResource: item}))
		},
		delete: func(ctx context.Context, name string) (*operation, error) {
			return started(c.instanceGroups.Delete(ctx, &pb.DeleteInstanceGroupRequest{Project: at.Project, Zone: at.Zone, InstanceGroup: name}))
		},
	})
	return InstanceGroups{collection}
}

// Members gives the partial URLs of a group's VMs, and whether the group exists.
func (g InstanceGroups) Members(ctx context.Context, group string) (members []string, exists bool, err error) {
	items, err := listAll(g.calling(ctx, "listInstances", list), g.client, request{
		method: http.MethodPost, link: g.Link(group) + "/listInstances", query: url.Values{}, body: []byte(`{"instanceState":"ALL"}`),
	}, decodeMessage[*pb.InstanceWithNamedPorts])
	if IsNotFound(err) {
		return nil, false, nil
	}
	for _, item := range items {
		members = append(members, Partial(item.GetInstance()))
	}
	return members, err == nil, err
}

// Add puts VMs in a group.
func (g InstanceGroups) Add(ctx context.Context, group string, instances []string) error {
	return g.write(ctx, "addInstances", func(ctx context.Context) (*operation, error) {
		return started(g.client.instanceGroups.AddInstances(ctx, &pb.AddInstancesInstanceGroupRequest{
			Project: g.scope.Project, Zone: g.scope.Zone, InstanceGroup: group,
			InstanceGroupsAddInstancesRequestResource: &pb.InstanceGroupsAddInstancesRequest{Instances: references(instances)},
		}))
	})
}

// Remove takes VMs out of a group.
func (g InstanceGroups) Remove(ctx context.Context, group string, instances []string) error {
	return g.write(ctx, "removeInstances", func(ctx context.Context) (*operation, error) {
		return started(g.client.instanceGroups.RemoveInstances(ctx, &pb.RemoveInstancesInstanceGroupRequest{
			Project: g.scope.Project, Zone: g.scope.Zone, InstanceGroup: group,
			InstanceGroupsRemoveInstancesRequestResource: &pb.InstanceGroupsRemoveInstancesRequest{Instances: references(instances)},
		}))
	})
}
