package instances

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
)

// VM is what a load balancer needs to know of a Node's machine.
type VM struct {
	Ref
	Link string
	// ID changes when the VM is recreated. It is 0 if the VM could not be read.
	ID uint64
	// Tag is the network tag that stands for it in firewalls, if it has one.
	Tag string
	// Subnet is the partial URL of its first interface's subnet, if that is known.
	Subnet string
	// PoolSubnet is the subnet that its Node is labelled with, if any.
	PoolSubnet string
}

// Backends are the VMs of a set of Nodes. They never change, and equal sets
// mostly share one value, so 500 load balancers do not cost 500 copies.
type Backends struct {
	// VMs are in the order of their Nodes. Links are theirs, sorted.
	VMs   []*VM
	Links []string
	// Tags are the targets of firewalls, unless TagsErr says why they are unknown.
	Tags    []string
	TagsErr error
	// Incomplete is true if some VM could not be read.
	Incomplete bool
}

// Backends gives the VMs of the Nodes that have one in the cluster's project.
// It asks only about Nodes that are new, restarted or not seen for long. With
// recheck it also asks about those that had no usable VM.
func (f *Finder) Backends(ctx context.Context, nodes []cloudprovider.Node, recheck bool) (*Backends, error) {
	began := f.known.clock.Now()
	usable := func(r record, seen time.Time) bool {
		sound := r.vm != nil && r.err == nil && (r.vm.Tag != "" || len(f.options.NodeTags) > 0)
		return seen.After(began) || began.Sub(seen) < memoryLife && (sound || !recheck)
	}
	for ctx.Err() == nil {
		if len(f.known.stale(nodes, usable)) > 0 {
			if err := f.known.refreshing.Acquire(ctx, 1); err != nil {
				return nil, err
			}
			f.find(ctx, f.known.stale(nodes, usable))
			f.known.refreshing.Release(1)
		}
		if backends, err := f.assemble(nodes); backends != nil || err != nil {
			return backends, cmp.Or(ctx.Err(), err)
		}
	}
	return nil, ctx.Err()
}

// assemble gives nil if a record has been dropped meanwhile: to have none says
// nothing of a Node's VM. That no Node at all has a VM is likelier a wrong
// setting than the truth, and must not empty every load balancer.
func (f *Finder) assemble(nodes []cloudprovider.Node) (*Backends, error) {
	f.known.mu.Lock()
	defer f.known.mu.Unlock()
	b := &Backends{VMs: make([]*VM, 0, len(nodes))}
	var unread error
	for _, node := range nodes {
		last := f.known.byNode.Get(node.Name)
		if last.At.IsZero() {
			return nil, nil
		}
		r := last.Value
		if unread = cmp.Or(unread, r.err); r.vm != nil && r.vm.Project == f.cluster.Project {
			b.VMs = append(b.VMs, r.vm)
		}
	}
	if len(b.VMs) == 0 && len(nodes) > 0 {
		return nil, cmp.Or(unread, cloudprovider.WithRemedy(
			fmt.Errorf("no Node has a VM in project %s and region %s, so the backends stay as they are", f.cluster.Project, f.cluster.Region),
			"make project-id and local-zone in the cloud config agree with the Nodes' provider IDs"))
	}
	b.Incomplete = unread != nil
	if last := f.known.last; last != nil && !last.Incomplete && !b.Incomplete && slices.Equal(last.VMs, b.VMs) {
		return last, nil
	}
	b.Links = Links(b.VMs)
	if b.Tags = f.options.NodeTags; len(b.Tags) == 0 {
		b.Tags, b.TagsErr = discoverTags(b.VMs)
		b.TagsErr = cmp.Or(unread, b.TagsErr)
	}
	f.known.last = b
	return b, nil
}

// Links gives the partial URLs of VMs, sorted and without repeats.
func Links(vms []*VM) []string {
	links := make([]string, len(vms))
	for i, vm := range vms {
		links[i] = vm.Link
	}
	slices.Sort(links)
	return slices.Compact(links)
}

func discoverTags(vms []*VM) ([]string, error) {
	if len(vms) == 0 {
		return nil, cloudprovider.WithRemedy(errors.New("no Node has a VM whose network tags could be the firewall's targets"),
			"add a Node, or set node-tags in the cloud config")
	}
	var tags []string
	for _, vm := range vms {
		if vm.Tag == "" {
			return nil, cloudprovider.WithRemedy(
				fmt.Errorf("VM %s has no network tag that its name starts with, and node-tags is not set, so a firewall cannot target it", vm.Name),
				"set node-tags in the cloud config, or give the VM such a tag")
		}
		tags = append(tags, vm.Tag)
	}
	slices.Sort(tags)
	return slices.Clone(slices.Compact(tags)), nil
}

// Existing gives those of the cluster's VMs, named by partial URL, that are not
// known to be gone now.
func (f *Finder) Existing(ctx context.Context, links []string) []string {
	byZone := map[string][]string{}
	for _, link := range links {
		zone := api.ZoneIn(link)
		byZone[zone] = append(byZone[zone], api.NameIn(link))
	}
	var existing []string
	gone := map[string]bool{}
	for zone, names := range byZone {
		collection := f.client.Instances(f.cluster.Zonal(zone))
		vms, err := collection.Find(ctx, names)
		for _, name := range names {
			if err != nil || vms[name] != nil {
				existing = append(existing, collection.Link(name))
			} else {
				gone[collection.Link(name)] = true
			}
		}
	}
	f.known.forget(gone)
	slices.Sort(existing)
	return existing
}
