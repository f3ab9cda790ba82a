// Package routes sends pod CIDRs to VMs with routes of the cluster's network.
package routes

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/config"
	"github.com/isobar-k8s/isobar/providers/gce/internal/instances"
)

const (
	description = "k8s-node-route"
	priority    = 1000
	// prefixLength leaves room for a dash and a UID in a name.
	prefixLength = 26
)

// longerPrefix matches what follows "a-" in the name of a route of cluster a-b.
var longerPrefix = regexp.MustCompile(`.-([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{36})$`)

// Table implements [cloudprovider.Routes].
type Table struct {
	routes  *api.Collection[*pb.Route]
	finder  *instances.Finder
	network string
	prefix  string
}

// New returns the routes of the named cluster.
func New(client *api.Client, cluster config.Cluster, finder *instances.Finder, clusterName string) *Table {
	return &Table{
		routes:  client.Routes(cluster.NetworkProject),
		finder:  finder,
		network: cluster.Network,
		prefix:  clusterName[:min(len(clusterName), prefixLength)] + "-",
	}
}

// List implements [cloudprovider.Routes].
func (t *Table) List(ctx context.Context, nodes []cloudprovider.Node) ([]cloudprovider.Route, error) {
	if err := t.checkName(t.prefix + "0"); err != nil {
		return nil, err
	}
	listed, err := t.routes.List(ctx, "name eq "+t.prefix+".*")
	if err != nil {
		return nil, err
	}
	byVM := make(map[instances.Ref]string, len(nodes))
	for _, node := range nodes {
		ref, err := t.finder.RefOf(node)
		if err != nil {
			// A Node that is left alone keeps the route that upstream matched by its name.
			ref.Name, _, _ = strings.Cut(node.Name, ".")
		}
		byVM[instances.Ref{Zone: ref.Zone, Name: ref.Name}] = node.Name
	}
	var routes []cloudprovider.Route
	for _, route := range listed {
		if destination, err := netip.ParsePrefix(route.GetDestRange()); err == nil && t.owns(route) {
			routes = append(routes, cloudprovider.Route{
				Name:        route.GetName(),
				Destination: destination,
				NodeName:    target(route, byVM),
			})
		}
	}
	return routes, nil
}

func (t *Table) owns(route *pb.Route) bool {
	return route.GetDescription() == description && api.Partial(route.GetNetwork()) == t.network &&
		!longerPrefix.MatchString(strings.TrimPrefix(route.GetName(), t.prefix))
}

func target(route *pb.Route, byVM map[instances.Ref]string) string {
	if slices.ContainsFunc(route.GetWarnings(), func(w *pb.Warnings) bool { return w.GetCode() == "NEXT_HOP_INSTANCE_NOT_FOUND" }) {
		return ""
	}
	hop := route.GetNextHopInstance()
	if node, found := byVM[instances.Ref{Zone: api.ZoneIn(hop), Name: api.NameIn(hop)}]; found {
		return node
	}
	return byVM[instances.Ref{Name: api.NameIn(hop)}]
}

// Create implements [cloudprovider.Routes].
func (t *Table) Create(ctx context.Context, destination netip.Prefix, node cloudprovider.Node) error {
	vm, err := t.finder.Locate(ctx, node)
	if err != nil {
		return err
	}
	for _, name := range t.names(destination, node) {
		if err = t.checkName(name); err != nil {
			return err
		}
		route := &pb.Route{
			Name: &name, Description: new(description), Network: &t.network, Priority: new(uint32(priority)),
			DestRange: new(destination.String()), NextHopInstance: new(vm.Link()),
		}
		if err = t.routes.Insert(ctx, route); !api.IsTaken(err) {
			return err
		}
		if same, err := t.exists(ctx, route); same || err != nil {
			return err
		}
	}
	return err
}

// names gives the names that a route may take, best first. The Node's UID alone
// can name only one of its routes, so the others add a hash of their range.
func (t *Table) names(destination netip.Prefix, node cloudprovider.Node) []string {
	plain := t.prefix + string(node.UID)
	hashed := fmt.Sprintf("%s%s%04x", t.prefix, strings.ReplaceAll(string(node.UID), "-", ""), uint16(crc32.ChecksumIEEE([]byte(destination.String()))))
	if destination.Addr().Is4() {
		return []string{plain, hashed}
	}
	return []string{hashed, plain}
}

func (t *Table) exists(ctx context.Context, want *pb.Route) (bool, error) {
	listed, err := t.routes.List(ctx, "name eq "+want.GetName())
	return slices.ContainsFunc(listed, func(have *pb.Route) bool {
		destination, _ := netip.ParsePrefix(have.GetDestRange())
		return destination.String() == want.GetDestRange() && api.Partial(have.GetNextHopInstance()) == want.GetNextHopInstance()
	}), err
}

func (t *Table) checkName(name string) error {
	if api.ValidName(name) {
		return nil
	}
	return cloudprovider.WithRemedy(cloudprovider.Refused(fmt.Errorf("a route cannot be named %q", name)),
		"give --cluster-name only lowercase letters, digits and dashes, starting with a letter")
}

// Delete implements [cloudprovider.Routes].
func (t *Table) Delete(ctx context.Context, route cloudprovider.Route) error {
	return t.routes.Delete(ctx, &pb.Route{Name: &route.Name})
}
