package backendservice

import (
	"context"
	"maps"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

// maxRulePorts is the most ports that a rule can list. With more it forwards
// them all, and the firewall does the choosing.
const maxRulePorts = 5

// target implements [parts.Target] for one Service's backend services.
type target struct {
	*Kind
	job *parts.Job
	// want is nil if all is to go.
	want   *spec.Spec
	subnet string

	have      map[string]*pb.BackendService
	check     *parts.Check
	placement placement
	oldGroups []*group

	// updated are the changes to the wanted backend services.
	updated []*parts.Change
}

func (t *target) Rules() []*pb.ForwardingRule {
	rules := make([]*pb.ForwardingRule, len(t.want.Listeners))
	for i, listener := range t.want.Listeners {
		rules[i] = &pb.ForwardingRule{
			Name: &listener.Name, IPProtocol: &listener.Protocol, LoadBalancingScheme: new(string(spec.Internal)),
			BackendService: new(t.services.Link(serviceName(t.job, t.want, listener))),
			Network:        &t.job.Cluster.Network, Subnetwork: optional.Of(t.subnet),
			AllowGlobalAccess: optional.Of(t.want.GlobalAccess && t.subnet != ""),
		}
		if len(listener.Ports) > maxRulePorts {
			rules[i].AllPorts = new(true)
		} else {
			rules[i].Ports = listener.Ports.List()
		}
	}
	return rules
}

// Displaces is empty, because a backend service is updated in place. Its
// protocol is the exception, and a rule differs in that by itself.
func (t *target) Displaces() string { return "" }

func (t *target) Prepare(ip *parts.IP) ([]*parts.Change, error) {
	check, firewall, err := t.check.Ensure(ip)
	if err != nil {
		return nil, err
	}
	needs := append(t.placement.plan(t.job), check)
	for _, listener := range t.want.Listeners {
		wanted := t.wanted(listener)
		have, after := t.have[wanted.Name], needs
		if have != nil {
			// One that serves must not turn to a check whose probes cannot get in.
			after = append([]*parts.Change{firewall}, needs...)
		}
		if !t.changesProtocol(listener) {
			t.updated = append(t.updated, wanted.Ensure(t.job, have, after...))
		}
		t.attached.Set(t.job.Names.LB, t.placement.links(groupsOf(have)))
	}
	return slices.Concat(needs, t.updated), nil
}

func (t *target) Swap(detached []*parts.Change) []*parts.Change {
	for _, listener := range t.want.Listeners {
		if wanted := t.wanted(listener); t.changesProtocol(listener) {
			t.updated = append(t.updated, wanted.Ensure(t.job, t.have[wanted.Name], detached...))
		}
	}
	return t.updated
}

func (t *target) changesProtocol(listener spec.Listener) bool {
	have := t.have[serviceName(t.job, t.want, listener)]
	return have != nil && have.GetProtocol() != listener.Protocol
}

func (t *target) Retire(ctx context.Context, after []*parts.Change) error {
	// The checks and groups that this plan lets go of, and the changes that do it.
	var former []string
	released := slices.Clone(t.updated)
	after = append(slices.Clip(after), t.check.Mark())
	for _, name := range slices.Sorted(maps.Keys(t.have)) {
		have := t.have[name]
		if !t.wants(name) {
			deletion, err := t.retireService(ctx, have, after)
			if err != nil {
				return err
			} else if deletion == nil {
				continue
			}
			released = append(released, deletion)
		}
		former = slices.Concat(former, have.GetHealthChecks(), groupsOf(have))
	}
	if err := t.check.Retire(ctx, former, released); err != nil {
		return err
	}
	return t.retireGroups(ctx, former, released)
}

func (t *target) wants(name string) bool {
	return t.want != nil && slices.ContainsFunc(t.want.Listeners, func(listener spec.Listener) bool {
		return serviceName(t.job, t.want, listener) == name
	})
}

func (t *target) retireService(ctx context.Context, have *pb.BackendService, after []*parts.Change) (*parts.Change, error) {
	if slices.Contains(t.job.Names.Rules(), have.GetName()) {
		return parts.Delete(t.job, t.services, have, after...), nil
	}
	link := t.services.Link(have.GetName())
	pointsAtIt := func(rule *pb.ForwardingRule) bool { return api.Partial(rule.GetBackendService()) == link }
	mayGo, err := parts.Leftover{
		Key: link, Leaving: slices.ContainsFunc(slices.Collect(maps.Values(t.job.HaveRules)), pointsAtIt), Final: t.want == nil,
		Used: func(ctx context.Context) (bool, error) {
			rules, err := t.allRules(ctx)
			return slices.ContainsFunc(rules, pointsAtIt), err
		},
	}.MayGo(ctx, t.job)
	if !mayGo {
		return nil, err
	}
	return t.job.Add(parts.Sweep(t.job, link, t.services, have.GetName()), after...), nil
}

func (t *target) retireGroups(ctx context.Context, former []string, after []*parts.Change) error {
	if len(t.oldGroups) == 0 {
		return nil
	}
	among := func(links []string) bool {
		return slices.ContainsFunc(t.oldGroups, func(g *group) bool { return slices.Contains(links, g.link()) })
	}
	mayGo, err := parts.Leftover{
		Key: groupsKey, Leaving: among(former), Final: true,
		Used: func(ctx context.Context) (bool, error) {
			used, err := t.inUse(ctx)
			return among(used), err
		},
	}.MayGo(ctx, t.job)
	if !mayGo {
		return err
	}
	for _, g := range t.oldGroups {
		change := parts.Sweep(t.job, groupsKey, g.in.Collection, g.name)
		remove := change.Do
		change.Do = func(ctx context.Context) error {
			defer g.forget()
			return remove(ctx)
		}
		t.job.Add(change, after...)
	}
	return nil
}
