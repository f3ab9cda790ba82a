package lb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// region is everything in the region that can belong to a load balancer.
type region struct {
	rules     []*pb.ForwardingRule
	addresses []*pb.Address
	// targets are by scheme and name.
	targets map[spec.Scheme]map[string]parts.Sighting
}

// List implements [cloudprovider.LoadBalancerLister]. Descriptions name the
// Service but not its cluster, so only a target can prove whose it is.
func (p *Planner) List(ctx context.Context) ([]cloudprovider.LoadBalancer, error) {
	all, err := p.readRegion(ctx)
	if err != nil {
		return nil, err
	}
	found := listing{entries: map[string]cloudprovider.LoadBalancer{}, foreign: map[string]bool{}}
	for _, sightings := range all.targets {
		for _, target := range sightings {
			found.add(target.Name, target.Description, "", target.Evidence)
		}
	}
	for _, rule := range all.rules {
		found.add(rule.GetName(), rule.GetDescription(), rule.GetIPAddress(), all.evidenceFor(rule))
	}
	for _, address := range all.addresses {
		found.add(address.GetName(), address.GetDescription(), address.GetAddress(), parts.Unproven)
	}
	maps.DeleteFunc(found.entries, func(name string, _ cloudprovider.LoadBalancer) bool { return found.foreign[name] })
	return slices.SortedFunc(maps.Values(found.entries), func(a, b cloudprovider.LoadBalancer) int { return cmp.Compare(a.Name, b.Name) }), nil
}

func (p *Planner) readRegion(ctx context.Context) (*region, error) {
	id, err := p.clusterID.Read(ctx)
	if err != nil {
		return nil, err
	}
	vms, err := p.nodeVMs(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the Nodes, to tell which pools are the cluster's: %w", err)
	}
	all := &region{targets: map[spec.Scheme]map[string]parts.Sighting{}}
	reads := []func(context.Context) error{
		func(ctx context.Context) (err error) {
			all.rules, err = p.env.Rules.List(ctx, "")
			return err
		},
		func(ctx context.Context) (err error) {
			all.addresses, err = p.addresses.List(ctx, "")
			return err
		},
	}
	for scheme, kind := range p.kinds {
		byName := map[string]parts.Sighting{}
		all.targets[scheme] = byName
		reads = append(reads, func(ctx context.Context) error {
			sightings, err := kind.Survey(ctx, spec.Names{ClusterID: id.Value}, func(vm string) bool { return vms[vm] })
			for _, target := range sightings {
				byName[target.Name] = target
			}
			return err
		})
	}
	return all, together(ctx, reads...)
}

// nodeVMs gives the partial URLs of the VMs of the cluster's Nodes.
func (p *Planner) nodeVMs(ctx context.Context) (map[string]bool, error) {
	client, err := p.cfg.Client(serviceController)
	if err != nil {
		return nil, err
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	vms := map[string]bool{}
	for i := range nodes.Items {
		if ref, err := p.env.Finder.RefOf(cloudprovider.NodeOf(&nodes.Items[i])); err == nil {
			vms[ref.Link()] = true
		}
	}
	return vms, nil
}

// evidenceFor looks at a rule's target, which has another name if it is shared.
func (r *region) evidenceFor(rule *pb.ForwardingRule) parts.Evidence {
	targets, known := r.targets[schemeOf(rule)]
	if !known || isTheirs(rule) {
		return parts.Foreign
	}
	return targets[targetOf(rule)].Evidence
}

// listing gathers resources under the names of their load balancers.
type listing struct {
	entries map[string]cloudprovider.LoadBalancer
	foreign map[string]bool
}

func (l listing) add(resource, description, ip string, evidence parts.Evidence) {
	name, _, _ := strings.Cut(resource, "-")
	service, marked := spec.ServiceIn(description)
	if !naming.ForService(name) || !slices.Contains(spec.Names{LB: name}.Rules(), resource) {
		return
	}
	if !marked || evidence == parts.Foreign {
		l.foreign[name] = true
	}
	entry := l.entries[name]
	l.entries[name] = cloudprovider.LoadBalancer{
		Name: name, Service: service, Address: cmp.Or(entry.Address, ip), Owned: entry.Owned || evidence == parts.Ours,
	}
}
