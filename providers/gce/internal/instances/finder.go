// Package instances finds the VMs behind Nodes, for the node controllers and
// for load balancers.
package instances

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/config"
)

const (
	unmanagedLabel   = "components.gke.io/gke-unmanaged-node"
	nodeIPAnnotation = "alpha.kubernetes.io/provided-node-ip"
)

// Options are the settings that bear on VMs.
type Options struct {
	MultiProject bool
	IPv6First    bool
	// NodeTags, if any, are the firewall targets in place of the VMs' own tags.
	NodeTags []string
}

// Finder implements [cloudprovider.Instances] and [cloudprovider.Zones].
type Finder struct {
	client  *api.Client
	cluster config.Cluster
	options Options
	zones   atomic.Pointer[[]string]
	known   *memory
}

// New returns a Finder for the cluster's region.
func New(client *api.Client, cluster config.Cluster, clk clock.PassiveClock, options Options) *Finder {
	f := &Finder{client: client, cluster: cluster, options: options, known: newMemory(clk)}
	f.zones.Store(&cluster.Zones)
	return f
}

// ZoneNames gives the region's zones as last listed.
func (f *Finder) ZoneNames() []string { return *f.zones.Load() }

// List implements [cloudprovider.Zones].
func (f *Finder) List(ctx context.Context) ([]cloudprovider.Zone, error) {
	names, err := f.client.Zones(ctx, f.cluster.Project, f.cluster.Region)
	if err != nil {
		return nil, err
	}
	if len(names) > 0 {
		f.zones.Store(&names)
	}
	zones := make([]cloudprovider.Zone, len(names))
	for i, name := range names {
		zones[i] = cloudprovider.Zone{Name: name, Region: f.cluster.Region}
	}
	return zones, nil
}

// Lookup implements [cloudprovider.Instances].
func (f *Finder) Lookup(ctx context.Context, nodes []cloudprovider.Node) []cloudprovider.InstanceResult {
	results := make([]cloudprovider.InstanceResult, len(nodes))
	var asked []cloudprovider.Node
	var places []int
	for i, node := range nodes {
		if node.Labels[unmanagedLabel] == "true" {
			results[i].Err = fmt.Errorf("the Node has the label %s: %w", unmanagedLabel, cloudprovider.ErrHandledElsewhere)
			continue
		}
		asked, places = append(asked, node), append(places, i)
	}
	for i, found := range f.find(ctx, asked) {
		result := &results[places[i]]
		if result.Err = found.err; found.err == nil {
			result.Instance, result.Err = describe(found.ref, found.vm, f.options.IPv6First)
		}
	}
	return results
}

// Locate gives a Node's VM. It asks the cloud only if the Node has no provider ID.
func (f *Finder) Locate(ctx context.Context, node cloudprovider.Node) (Ref, error) {
	ref, err := f.RefOf(node)
	if err != nil || ref.Zone != "" {
		return ref, err
	}
	found := f.find(ctx, []cloudprovider.Node{node})[0]
	return found.ref, found.err
}

// finding is a Node's VM, or the reason why there is none.
type finding struct {
	ref Ref
	vm  *pb.Instance
	err error
}

// search is the question to one zone, and its answer.
type search struct {
	names []string
	vms   map[string]*pb.Instance
	err   error
}

// find asks each zone once, for all the VMs that can be in it.
func (f *Finder) find(ctx context.Context, nodes []cloudprovider.Node) []finding {
	zones := f.ZoneNames()
	findings := make([]finding, len(nodes))
	searches := map[api.Scope]*search{}
	for i, node := range nodes {
		if findings[i].ref, findings[i].err = f.RefOf(node); findings[i].err != nil {
			continue
		}
		for _, place := range findings[i].ref.candidates(zones) {
			if searches[place.scope()] == nil {
				searches[place.scope()] = &search{}
			}
			searches[place.scope()].names = append(searches[place.scope()].names, place.Name)
		}
	}
	var running sync.WaitGroup
	for scope, s := range searches {
		running.Go(func() { s.vms, s.err = f.client.Instances(scope).Find(ctx, s.names) })
	}
	running.Wait()
	for i, node := range nodes {
		if findings[i].err == nil {
			findings[i] = pick(node, findings[i].ref, zones, searches)
		}
	}
	if ctx.Err() == nil {
		f.known.remember(nodes, findings)
	}
	return findings
}

func (r Ref) candidates(zones []string) []Ref {
	if r.Zone != "" {
		return []Ref{r}
	}
	refs := make([]Ref, len(zones))
	for i, zone := range zones {
		refs[i] = Ref{Project: r.Project, Zone: zone, Name: r.Name}
	}
	return refs
}

// pick reads a Node's VM from the answers. It is missing only if every zone
// that it could be in has answered.
func pick(node cloudprovider.Node, ref Ref, zones []string, searches map[api.Scope]*search) finding {
	var hits []finding
	missing := finding{ref: ref, err: fmt.Errorf("VM %s: %w", ref.Name, cloudprovider.InstanceNotFound)}
	for _, place := range ref.candidates(zones) {
		if s := searches[place.scope()]; s.err != nil {
			missing.err = fmt.Errorf("look for VM %s in %s: %w", ref.Name, place.Zone, s.err)
		} else if vm := s.vms[ref.Name]; vm != nil {
			hits = append(hits, finding{ref: place, vm: vm})
		}
	}
	if len(hits) == 0 {
		return missing
	}
	if len(hits) > 1 {
		hits = slices.DeleteFunc(hits, func(hit finding) bool { return !pointsAt(node, hit) })
	}
	if len(hits) != 1 {
		return finding{ref: ref, err: cloudprovider.WithRemedy(fmt.Errorf("several zones have a VM named %s", ref.Name),
			"give the kubelet --provider-id=gce://PROJECT/ZONE/INSTANCE or --node-ip")}
	}
	return hits[0]
}

// pointsAt tells a Node's own VM from namesakes in other zones.
func pointsAt(node cloudprovider.Node, hit finding) bool {
	if node.Labels[v1.LabelTopologyZone] == hit.ref.Zone || strings.Contains(node.Name, "."+hit.ref.Zone+".") {
		return true
	}
	provided := strings.Split(node.Annotations[nodeIPAnnotation], ",")
	return slices.ContainsFunc(addresses(hit.vm, false), func(address v1.NodeAddress) bool {
		return slices.Contains(node.Addresses, address) || slices.Contains(provided, address.Address)
	})
}
