package lb

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

func schemeOf(rule *pb.ForwardingRule) spec.Scheme {
	return cmp.Or(spec.Scheme(rule.GetLoadBalancingScheme()), spec.External)
}

// compareRules sorts the rules into those to delete and those to create. A rule
// cannot be changed, so one that differs is in both.
func (f *front) compareRules(displaced string) {
	f.outdated, f.missing = map[string]string{}, nil
	for name := range f.HaveRules {
		f.outdated[name] = "its ports are gone"
	}
	for _, want := range f.rules {
		name := want.GetName()
		if have := f.HaveRules[name]; have != nil {
			if f.outdated[name] = cmp.Or(diffRules(have, want, f.ip.Value).String(), displaced); f.outdated[name] == "" {
				delete(f.outdated, name)
				continue
			}
		}
		f.missing = append(f.missing, want)
	}
}

func diffRules(have, want *pb.ForwardingRule, ip string) parts.Diff {
	var diff parts.Diff
	if diff.Field("scheme", schemeOf(have), schemeOf(want)); len(diff) > 0 {
		return diff
	}
	diff.Field("IP", have.GetIPAddress(), cmp.Or(ip, "a new one"))
	diff.Field("protocol", have.GetIPProtocol(), want.GetIPProtocol())
	diff.Field("ports", portsOf(have), portsOf(want))
	diff.Field("target", targetOf(have), targetOf(want))
	diff.Field("global access", have.GetAllowGlobalAccess(), want.GetAllowGlobalAccess())
	if want.Subnetwork != nil {
		diff.Field("subnet", api.Partial(have.GetSubnetwork()), want.GetSubnetwork())
	}
	if want.NetworkTier != nil {
		diff.Field("network tier", have.GetNetworkTier(), want.GetNetworkTier())
	}
	return diff
}

func portsOf(rule *pb.ForwardingRule) string {
	if rule.GetAllPorts() {
		return "all"
	}
	return cmp.Or(rule.GetPortRange(), strings.Join(slices.Sorted(slices.Values(rule.GetPorts())), ","))
}

// targetOf names a rule's pool or backend service, which lies in its region.
func targetOf(rule *pb.ForwardingRule) string {
	return api.NameIn(cmp.Or(rule.GetTarget(), rule.GetBackendService()))
}

// detachesFirst reports whether the old rules go before anything is made. A
// Service that turns internal must not stay public because some create fails,
// and an address that two rules share cannot go before them.
func (f *front) detachesFirst() bool {
	return f.changesScheme() || f.hold != nil && f.held != nil && len(f.outdated) > 1
}

func (f *front) changesScheme() bool {
	for _, rule := range f.HaveRules {
		if schemeOf(rule) != f.want.Scheme {
			return true
		}
	}
	return false
}

func (f *front) planDetach(after ...*parts.Change) []*parts.Change {
	var deletions []*parts.Change
	for _, name := range slices.Sorted(maps.Keys(f.outdated)) {
		deletion := parts.Deletion(f.Rules, f.HaveRules[name])
		deletion.Detail, deletion.Disruptive = f.outdated[name], true
		deletions = append(deletions, f.Add(deletion, after...))
	}
	return deletions
}

func (f *front) planAttach(after []*parts.Change) []*parts.Change {
	var creations []*parts.Change
	for _, rule := range f.missing {
		creations = append(creations, f.Add(parts.Change{
			Verb: cloudprovider.Create, Resource: f.Rules.Describe(rule.GetName()),
			Detail: rule.GetIPProtocol() + " " + portsOf(rule),
			Do:     func(ctx context.Context) error { return f.attach(ctx, rule) },
		}, after...))
	}
	if f.ip.Value == "" && f.ip.Secured == nil {
		// Nothing is reserved, so the rule picks the IP.
		f.ip.Secured = creations[0]
	}
	return creations
}

func (f *front) attach(ctx context.Context, rule *pb.ForwardingRule) error {
	rule.Description, rule.NetworkTier = new(spec.Description(f.want.Service)), optional.Of(f.tier)
	err := f.takeIP(f.ip.Value, func(ip string) error {
		rule.IPAddress = optional.Of(ip)
		return f.Rules.Insert(ctx, rule)
	})
	if err != nil || f.ip.Value != "" {
		return err
	}
	made, err := readBack(ctx, f.Rules, rule.GetName())
	f.ip.Value = made.GetIPAddress()
	return err
}

// readBack reads what was just created. Its failure is not the create's, so it
// does not count as a refusal.
func readBack[T parts.Resource](ctx context.Context, in *api.Collection[T], name string) (T, error) {
	made, err := in.Get(ctx, name)
	if err != nil {
		return made, cloudprovider.WithRemedy(fmt.Errorf("read it back: %s", err.Error()), cloudprovider.Remedy(err))
	} else if made == *new(T) {
		return made, cloudprovider.Pending(api.BusyDelay, fmt.Errorf("%s does not show yet", in.Describe(name)))
	}
	return made, nil
}
