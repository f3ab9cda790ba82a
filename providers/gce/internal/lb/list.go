package lb

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/pager"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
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
	nodes := sync.OnceValues(func() (sets.Set[string], error) { return p.nodeVMs(ctx) })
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
			sightings, err := kind.Survey(ctx, spec.Names{ClusterID: id.Value}, nodes)
			for _, target := range sightings {
				byName[target.Name] = target
			}
			return err
		})
	}
	return all, batch.Together(ctx, reads...)
}

// nodeVMs reads the Nodes a page at a time, because whole Nodes are large.
func (p *Planner) nodeVMs(ctx context.Context) (sets.Set[string], error) {
	client, err := p.cfg.Client(serviceController)
	if err != nil {
		return nil, err
	}
	pages := pager.New(func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Nodes().List(ctx, opts)
	})
	pages.PageBufferSize = 0
	vms := sets.New[string]()
	err = pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		if node, ok := item.(*v1.Node); ok {
			if ref, err := p.env.Finder.RefOf(cloudprovider.NodeOf(node)); err == nil {
				vms.Insert(ref.Link())
			}
		}
		return nil
	})
	return vms, err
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
