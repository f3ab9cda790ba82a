package backendservice

import (
	"cmp"
	"context"
	"slices"
	"sync"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/instances"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

// roster is the VMs that one zone's group should hold. A recreated VM has left
// its group under an unchanged link, and makes a new roster too.
type roster struct {
	vms []*instances.VM
	// links are sorted.
	links []string
}

// bySubnet splits some of the sorted links by their VMs' subnets. A group takes
// only the subnet of its first member, so the largest share comes first.
func (r *roster) bySubnet(links []string) [][]string {
	shares := map[string][]*instances.VM{}
	for _, vm := range r.vms {
		if _, found := slices.BinarySearch(links, vm.Link); found {
			shares[vm.Subnet] = append(shares[vm.Subnet], vm)
		}
	}
	var split [][]string
	for _, vms := range shares {
		split = append(split, instances.Links(vms))
	}
	slices.SortFunc(split, func(a, b []string) int { return cmp.Or(len(b)-len(a), slices.Compare(a, b)) })
	return split
}

// group is the instance group of one zone, which all internal load balancers share.
type group struct {
	in   api.InstanceGroups
	name string
	read func(context.Context) (membership, error)

	mu sync.Mutex
	// wanted is the roster of the newest plan. A slow Service's change works
	// towards it too, and so cannot undo a faster one's.
	wanted *roster
	// holds is the roster that the group is known to match, if any.
	holds *roster
	// writes counts the beginnings and ends of writes, so it is odd during one.
	writes int
}

type membership struct {
	exists bool
	links  []string
}

func newGroup(in api.InstanceGroups, name string) *group {
	return &group{in: in, name: name, read: batch.Shared(func(ctx context.Context) (membership, error) {
		links, exists, err := in.Members(ctx, name)
		slices.Sort(links)
		return membership{exists: exists, links: links}, err
	})}
}

func (g *group) link() string { return g.in.Link(g.name) }

// plan gives the change that makes the group hold want, or nil. With trust, it
// goes by what the group was last seen to hold, and leaves reading to the change.
func (g *group) plan(ctx context.Context, job *parts.Job, want *roster, trust bool) (*parts.Change, error) {
	g.mu.Lock()
	g.wanted = want
	held, writes := g.holds, g.writes
	g.mu.Unlock()
	if trust && held == want {
		return nil, nil
	}
	// A group without members may not exist, and equal links may hide a recreated VM.
	if trust && held != nil && len(held.links) > 0 && !slices.Equal(held.links, want.links) {
		return g.change(job, cloudprovider.Update, parts.Compare(held.links, want.links)), nil
	}
	have, err := g.read(ctx)
	if err != nil {
		return nil, err
	}
	turnover := parts.Compare(have.links, want.links)
	if quiet := g.note(writes, want, turnover.Empty()); quiet && turnover.Empty() {
		return nil, nil
	}
	if !have.exists && len(want.links) > 0 {
		return g.change(job, cloudprovider.Create, turnover), nil
	}
	return g.change(job, cloudprovider.Update, turnover), nil
}

func (g *group) change(job *parts.Job, verb cloudprovider.Verb, turnover parts.Turnover) *parts.Change {
	return &parts.Change{
		Verb: verb, Resource: g.in.Describe(g.name), Detail: cmp.Or(turnover.String(), parts.UnderWay), Blind: turnover.Empty(),
		Do: func(ctx context.Context) error {
			return job.Tolerate(job.Shared.Write(ctx, g.link(), func(ctx context.Context) error { return g.sync(ctx, job.Env) }))
		},
	}
}

// note records what a read found, and reports whether no write overlapped it.
func (g *group) note(writesBefore int, want *roster, matches bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.writes != writesBefore || g.writes%2 == 1 {
		return false
	}
	if g.holds = nil; matches {
		g.holds = want
	}
	return true
}

func (g *group) sync(ctx context.Context, env *parts.Env) error {
	g.mu.Lock()
	want := g.wanted
	if g.holds == want {
		g.mu.Unlock()
		return nil
	}
	g.holds = nil
	g.writes++
	g.mu.Unlock()

	err := g.write(ctx, env, want)

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.writes++; err == nil {
		g.holds = want
	}
	return err
}

// write removes before it adds, because a group can be full.
func (g *group) write(ctx context.Context, env *parts.Env, want *roster) error {
	have, err := g.read(ctx)
	if err == nil && !have.exists && len(want.links) > 0 {
		err = g.in.Insert(ctx, &pb.InstanceGroup{Name: &g.name})
	}
	if err != nil {
		return err
	}
	turnover := parts.Compare(have.links, want.links)
	outcome := env.SendAll(ctx, turnover.Remove, func(ctx context.Context, vms []string) error { return g.in.Remove(ctx, g.name, vms) })
	for _, links := range want.bySubnet(turnover.Add) {
		added := env.SendAll(ctx, links, func(ctx context.Context, vms []string) error { return g.in.Add(ctx, g.name, vms) })
		outcome = parts.Worst(outcome, added)
	}
	return outcome
}

// forget is for a group that may be deleted.
func (g *group) forget() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holds = nil
}
