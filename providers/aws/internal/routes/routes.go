// Package routes keeps the routes to Nodes' pod CIDRs in one VPC route table.
package routes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/instances"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
)

// strangerAge is how long what was seen of an instance that is no Node stands.
const strangerAge = 5 * time.Minute

// Routes implements [cloudprovider.Routes].
type Routes struct {
	cluster *cluster.Cluster
	finder  *instances.Finder
	table   *view.Snapshot[table]
	writes  *view.Journal[targets]
}

// New returns the cluster's Routes.
func New(c *cluster.Cluster, finder *instances.Finder) *Routes {
	return &Routes{
		cluster: c,
		finder:  finder,
		table:   view.NewSnapshot(c.Clock, func(ctx context.Context) (table, error) { return readTable(ctx, c) }),
		writes:  view.NewJournal[targets](c.Clock),
	}
}

// List implements [cloudprovider.Routes].
func (r *Routes) List(ctx context.Context, nodes []cloudprovider.Node) ([]cloudprovider.Route, error) {
	current, err := r.current(ctx)
	if err != nil {
		return nil, err
	}
	nodeOf := r.match(ctx, current, nodes)
	var routes []cloudprovider.Route
	for _, destination := range slices.SortedFunc(maps.Keys(current), netip.Prefix.Compare) {
		if name, ours := nodeOf[current[destination]]; ours {
			routes = append(routes, cloudprovider.Route{Name: r.cluster.Name + "-" + destination.String(), Destination: destination, NodeName: name})
		}
	}
	return routes, ctx.Err()
}

// match gives the Node, or "", of each target that is or was the cluster's. It
// leaves out an instance of others, such as a NAT instance, and any that it
// cannot tell from one.
func (r *Routes) match(ctx context.Context, current targets, nodes []cloudprovider.Node) map[string]string {
	nodeOf, unresolved := map[string]string{"": ""}, map[string]string{}
	for _, node := range nodes {
		if ref, _ := instances.RefOf(node); ref.IsInstance() {
			nodeOf[ref.ID] = node.Name
		} else {
			unresolved[node.Name] = node.Name
		}
	}
	var strangers []instances.Ref
	for _, id := range current {
		if _, known := nodeOf[id]; !known {
			strangers = append(strangers, instances.Ref{ID: id})
		}
	}
	recent := func(_ *instances.Instance, seen time.Time) bool { return r.cluster.Clock.Since(seen) < strangerAge }
	for i, found := range r.finder.Recall(ctx, strangers, recent) {
		if errors.Is(found.Err, cloudprovider.InstanceNotFound) {
			nodeOf[strangers[i].ID] = ""
		} else if found.Err == nil && (found.Instance.InCluster || found.Instance.Ending()) {
			nodeOf[strangers[i].ID] = unresolved[found.Instance.PrivateDNS]
		}
	}
	return nodeOf
}

func (r *Routes) current(ctx context.Context) (targets, error) {
	t, err := r.table.Get(ctx, r.cluster.Clock.Now())
	if err != nil {
		return nil, err
	}
	current := maps.Clone(t.targets)
	r.writes.Replay(t.id, current)
	return current, nil
}

// Create implements [cloudprovider.Routes].
func (r *Routes) Create(ctx context.Context, destination netip.Prefix, target cloudprovider.Node) error {
	if !destination.Addr().Is4() {
		return cloudprovider.Invalid("pod CIDR %s is not IPv4, and only IPv4 is routed on AWS", destination)
	}
	t, err := r.table.Get(ctx, time.Time{})
	if err != nil {
		return err
	}
	found := r.finder.FindNodes(ctx, []cloudprovider.Node{target})[0]
	if found.Err != nil {
		return found.Err
	}
	instance := found.Instance
	if err := r.allowForwarding(ctx, instance); err != nil {
		return fmt.Errorf("turn off the source/destination check of %s: %w", instance.ID, err)
	}
	input := &ec2.CreateRouteInput{RouteTableId: &t.id, DestinationCidrBlock: new(destination.String())}
	if len(instance.Interfaces) > 1 {
		input.NetworkInterfaceId = &instance.Interfaces[0]
	} else {
		input.InstanceId = &instance.ID
	}
	if _, err = r.cluster.EC2.CreateRoute(ctx, input); api.HasCode(err, "RouteAlreadyExists") {
		if current, readErr := r.current(ctx); readErr == nil && current[destination] == instance.ID {
			return nil
		}
		return cloudprovider.WithRemedy(err, fmt.Sprintf("remove the other route to %s from %s", destination, t.id))
	} else if err != nil {
		return err
	}
	r.writes.Record(t.id, func(current targets) { current[destination] = instance.ID })
	return nil
}

// allowForwarding lets the instance carry its pods' packets. EC2 takes the
// instance's ID for that only while it has a single interface.
func (r *Routes) allowForwarding(ctx context.Context, instance *instances.Instance) (err error) {
	off := &ec2types.AttributeBooleanValue{Value: new(false)}
	switch {
	case instance.Forwards:
	case len(instance.Interfaces) > 1:
		_, err = r.cluster.EC2.ModifyNetworkInterfaceAttribute(ctx,
			&ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: &instance.Interfaces[0], SourceDestCheck: off})
	default:
		_, err = r.cluster.EC2.ModifyInstanceAttribute(ctx, &ec2.ModifyInstanceAttributeInput{InstanceId: &instance.ID, SourceDestCheck: off})
	}
	return err
}

// Delete implements [cloudprovider.Routes].
func (r *Routes) Delete(ctx context.Context, route cloudprovider.Route) error {
	t, err := r.table.Get(ctx, time.Time{})
	if err != nil {
		return err
	}
	_, err = r.cluster.EC2.DeleteRoute(ctx, &ec2.DeleteRouteInput{RouteTableId: &t.id, DestinationCidrBlock: new(route.Destination.String())})
	if err := api.Ignore(err, "InvalidRoute.NotFound"); err != nil {
		return err
	}
	r.writes.Record(t.id, func(current targets) { delete(current, route.Destination) })
	return nil
}
