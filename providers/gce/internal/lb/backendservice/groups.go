package backendservice

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/instances"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
)

const (
	maxGroupSize = 1000
	// groupsKey is claimed for the groups of all zones.
	groupsKey = "instance groups"
)

// groups are the cluster's instance groups.
type groups struct {
	env *parts.Env
	// external is true if another controller writes them.
	external bool
	byLink   memo.Map[string, *group]

	mu sync.Mutex
	// rosters are by zone, and were made from backends.
	backends *instances.Backends
	rosters  map[string]*roster
}

// zoneState is what a plan found in one zone.
type zoneState struct {
	zone string
	// links are the groups that should be backends.
	links  []string
	change *parts.Change
	err    error
}

// placement is the state of all the zones.
type placement []zoneState

// observe reads the groups of all zones. One zone's outage is no error, so that
// it does not hold up the others.
func (g *groups) observe(ctx context.Context, job *parts.Job, subnet string, trust bool) (placement, error) {
	rosters := g.rostersOf(job.Backends, api.NameIn(subnet))
	zones := slices.Sorted(maps.Keys(rosters))
	states := make(placement, len(zones))
	var reads sync.WaitGroup
	for i, zone := range zones {
		reads.Go(func() { states[i] = g.observeZone(ctx, job, zone, rosters[zone], trust) })
	}
	reads.Wait()
	someAnswered := slices.ContainsFunc(states, func(state zoneState) bool { return state.err == nil && len(state.links) > 0 })
	for _, state := range states {
		if state.err != nil && (!someAnswered || !api.IsUnavailable(state.err)) {
			return nil, state.err
		}
	}
	return states, nil
}

func (g *groups) observeZone(ctx context.Context, job *parts.Job, zone string, want *roster, trust bool) zoneState {
	state, shared := zoneState{zone: zone}, g.group(zone, job.Names.Group())
	switch vacant := len(want.vms) == 0; {
	case vacant && !g.external:
		// A group that is left over serves nothing, so emptying it can wait for its zone.
		if state.change, state.err = shared.plan(ctx, job, want, trust); api.IsUnavailable(state.err) {
			state.err = nil
		}
	case !g.external:
		state.links = []string{shared.link()}
		state.change, state.err = shared.plan(ctx, job, want, trust)
	case !vacant:
		var listed []*pb.InstanceGroup
		listed, state.err = shared.in.List(ctx, "name eq "+shared.name+".*")
		for _, found := range listed {
			state.links = append(state.links, shared.in.Link(found.GetName()))
		}
	}
	return state
}

// plan adds the groups' changes to the plan, and gives them.
func (p placement) plan(job *parts.Job) []*parts.Change {
	var changes []*parts.Change
	for _, state := range p {
		if state.err != nil {
			job.Plan.Warn("ZoneUnavailable", "the backends in %s are left as they are until it answers: %v", state.zone, state.err)
			job.Plan.RecheckAfter(parts.RetryDelay)
		} else if state.change != nil {
			changes = append(changes, job.Add(*state.change))
		}
	}
	return changes
}

// links gives the sorted groups that a backend service should have, given those
// that it has. While no zone has Nodes it keeps those, which are empty.
func (p placement) links(have []string) []string {
	var links []string
	for _, state := range p {
		if state.err == nil {
			links = append(links, state.links...)
			continue
		}
		for _, link := range have {
			if api.ZoneIn(link) == state.zone {
				links = append(links, link)
			}
		}
	}
	if len(links) == 0 {
		return have
	}
	slices.Sort(links)
	return links
}

// rostersOf sorts backends into zones. A zone whose VMs are unchanged keeps its roster.
func (g *groups) rostersOf(backends *instances.Backends, subnet string) map[string]*roster {
	g.mu.Lock()
	defer g.mu.Unlock()
	if backends == g.backends {
		return g.rosters
	}
	byZone := map[string][]*instances.VM{}
	for _, zone := range g.env.Finder.ZoneNames() {
		byZone[zone] = nil
	}
	for _, vm := range backends.VMs {
		// A group holds the VMs of one subnet.
		if (vm.PoolSubnet == "" || subnet == "" || vm.PoolSubnet == subnet) && len(byZone[vm.Zone]) < maxGroupSize {
			byZone[vm.Zone] = append(byZone[vm.Zone], vm)
		}
	}
	rosters := map[string]*roster{}
	for zone, vms := range byZone {
		if rosters[zone] = g.rosters[zone]; rosters[zone] == nil || !slices.Equal(rosters[zone].vms, vms) {
			rosters[zone] = &roster{vms: vms, links: instances.Links(vms)}
		}
	}
	g.backends, g.rosters = backends, rosters
	return rosters
}

func (g *groups) group(zone, name string) *group {
	scope := g.env.Cluster.Zonal(zone)
	return g.byLink.Obtain(scope.Link("instanceGroups", name), func() *group { return newGroup(g.env.Client.InstanceGroups(scope), name) })
}

// existing gives the groups of all the region's zones that could be deleted.
// Where none is expected, those of ingress-gce, which names its ports, are
// spared. A zone that does not answer matters only to their last user.
func (g *groups) existing(ctx context.Context, job *parts.Job, expected bool) ([]*group, error) {
	if g.external {
		return nil, nil
	}
	zones := g.env.Finder.ZoneNames()
	all, found, errs := make([]*group, len(zones)), make([]*pb.InstanceGroup, len(zones)), make([]error, len(zones))
	var reads sync.WaitGroup
	for i, zone := range zones {
		all[i] = g.group(zone, job.Names.Group())
		reads.Go(func() { found[i], errs[i] = all[i].in.Get(ctx, all[i].name) })
	}
	reads.Wait()
	var existing []*group
	for i, item := range found {
		if item != nil && (expected || len(item.GetNamedPorts()) == 0) {
			existing = append(existing, all[i])
		}
	}
	if !expected || job.Shared.IsClaimed(groupsKey) {
		return existing, nil
	}
	return existing, cmp.Or(errs...)
}
