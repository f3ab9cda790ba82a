package parts

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"github.com/kballard/go-shellquote"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

const (
	defaultPriority = 1000
	ingress         = "INGRESS"
)

// Firewall is a rule that lets packets in to the Nodes.
type Firewall struct {
	Name   string
	Shared bool
	// With IP set, the rule is for that destination alone and is marked as
	// Service's. Otherwise it has Description.
	IP          *IP
	Service     string
	Description string
	Sources     []string
	Listeners   []spec.Listener
}

// EnsureFirewall plans a firewall. It fails if one would have to be written
// while its targets are unknown, since without any it would apply to every VM.
func (j *Job) EnsureFirewall(f Firewall, after ...*Change) (*Change, error) {
	have, tags := j.HaveFirewalls[f.Name], j.Backends.Tags
	if j.Backends.TagsErr != nil {
		tags = have.GetTargetTags()
	}
	wanted := Wanted[*pb.Firewall]{
		In: j.Firewalls, Name: f.Name, Shared: f.Shared,
		Make: func(have *pb.Firewall) *pb.Firewall { return f.resource(j.Cluster.Network, tags, have) },
	}
	wanted.Diff = func(have *pb.Firewall) Diff { return diffFirewalls(have, wanted.Make(have)) }
	change, needed := wanted.Change(j, have)
	if j.Backends.TagsErr != nil && (needed || len(tags) == 0) {
		return nil, j.Backends.TagsErr
	}
	if !needed {
		return nil, nil
	}
	if have == nil {
		change.Detail = "allow " + strings.Join(entries(wanted.Make(nil).GetAllowed()), ",") + " from " + strings.Join(f.Sources, ",")
	}
	if f.IP != nil {
		after = append([]*Change{f.IP.Secured}, after...)
	}
	return j.Add(j.leaveToAdmin(change, func() []string { return gcloudWrite(have, wanted.Make(have)) }), after...), nil
}

// DeleteFirewall plans the deletion of one load balancer's firewall, if it exists.
func (j *Job) DeleteFirewall(name string, after ...*Change) *Change {
	have := j.HaveFirewalls[name]
	if have == nil {
		return nil
	}
	return j.Add(j.leaveToAdmin(Deletion(j.Firewalls, have), gcloudDelete(name)), after...)
}

func (f Firewall) resource(network string, tags []string, have *pb.Firewall) *pb.Firewall {
	rule := &pb.Firewall{
		Name: &f.Name, Network: &network, Description: optional.Of(f.Description),
		Direction: new(ingress), Priority: new(int32(defaultPriority)),
		SourceRanges: f.Sources, TargetTags: tags, LogConfig: have.GetLogConfig(),
	}
	// Upstream puts its rules ahead of its deny rules, which may still be there.
	if have != nil && have.Priority != nil && have.GetPriority() < defaultPriority {
		rule.Priority = have.Priority
	}
	if f.IP != nil {
		ip := f.IP.Value
		if ip == "" {
			ip = "(the new IP)"
		}
		rule.Description, rule.DestinationRanges = new(spec.FirewallDescription(f.Service, ip)), []string{ip}
	}
	for _, listener := range f.Listeners {
		rule.Allowed = append(rule.Allowed, &pb.Allowed{
			IPProtocol: new(strings.ToLower(listener.Protocol)), Ports: spec.Merge(listener.Ports.List()),
		})
	}
	return rule
}

func diffFirewalls(have, want *pb.Firewall) Diff {
	var diff Diff
	diff.Set("allow", entries(have.GetAllowed()), entries(want.GetAllowed()))
	diff.Set("sources", ranges(have.GetSourceRanges()), ranges(want.GetSourceRanges()))
	diff.Set("destinations", ranges(have.GetDestinationRanges()), ranges(want.GetDestinationRanges()))
	diff.Set("target tags", have.GetTargetTags(), want.GetTargetTags())
	diff.Set("source tags", have.GetSourceTags(), nil)
	diff.Set("service accounts", slices.Concat(have.GetSourceServiceAccounts(), have.GetTargetServiceAccounts()), nil)
	diff.Field("disabled", have.GetDisabled(), false)
	if have.Priority != nil {
		diff.Field("priority", have.GetPriority(), want.GetPriority())
	}
	if len(diff) == 0 {
		diff.Field("description", have.GetDescription(), want.GetDescription())
	}
	return diff
}

// entries writes what a firewall allows in one way only, as in "tcp:80-82".
func entries(allowed []*pb.Allowed) []string {
	var texts []string
	ports := map[string][]string{}
	for _, entry := range allowed {
		protocol := strings.ToLower(entry.GetIPProtocol())
		if ports[protocol] = append(ports[protocol], entry.GetPorts()...); len(entry.GetPorts()) == 0 {
			texts = append(texts, protocol)
		}
	}
	for _, protocol := range slices.Sorted(maps.Keys(ports)) {
		for _, run := range spec.Merge(ports[protocol]) {
			texts = append(texts, protocol+":"+run)
		}
	}
	return texts
}

// ranges writes IP ranges in one way only.
func ranges(texts []string) []string {
	canonical := slices.Clone(texts)
	for i, text := range texts {
		if prefix, err := netip.ParsePrefix(text); err == nil {
			canonical[i] = strings.TrimSuffix(prefix.Masked().String(), "/32")
		}
	}
	slices.Sort(canonical)
	return slices.Compact(canonical)
}

// leaveToAdmin lets a firewall change succeed that a shared VPC's host project
// does not permit, and tells the user what its admin should run.
func (j *Job) leaveToAdmin(change Change, command func() []string) Change {
	if !j.Cluster.SharedVPC() {
		return change
	}
	write := change.Do
	change.Do = func(ctx context.Context) error {
		err := write(ctx)
		if !errors.Is(err, cloudprovider.ErrNotPermitted) {
			return err
		}
		words := slices.Concat([]string{"gcloud", "compute", "firewall-rules"}, command(), []string{"--project", j.Cluster.NetworkProject})
		j.Plan.Warn("LoadBalancerManualChange", "A network admin must change a firewall: %s", shellquote.Join(words...))
		return nil
	}
	return change
}

func gcloudWrite(have, rule *pb.Firewall) []string {
	words := []string{"create", rule.GetName(), "--network", api.NameIn(rule.GetNetwork())}
	if have != nil {
		words = append([]string{"update", rule.GetName()}, gcloudResets(have, rule)...)
	}
	if have != nil || len(rule.GetDestinationRanges()) > 0 {
		words = append(words, "--destination-ranges", strings.Join(rule.GetDestinationRanges(), ","))
	}
	return append(words,
		"--description", rule.GetDescription(),
		"--allow", strings.Join(entries(rule.GetAllowed()), ","),
		"--source-ranges", strings.Join(rule.GetSourceRanges(), ","),
		"--target-tags", strings.Join(rule.GetTargetTags(), ","))
}

// gcloudResets undoes what was set by hand, since an update keeps what it does not name.
func gcloudResets(have, rule *pb.Firewall) []string {
	var words []string
	reset := func(needed bool, flag ...string) {
		if needed {
			words = append(words, flag...)
		}
	}
	reset(have.GetDisabled(), "--no-disabled")
	reset(have.GetPriority() != rule.GetPriority(), "--priority", strconv.Itoa(int(rule.GetPriority())))
	reset(len(have.GetSourceTags()) > 0, "--source-tags", "")
	reset(len(have.GetSourceServiceAccounts()) > 0, "--source-service-accounts", "")
	reset(len(have.GetTargetServiceAccounts()) > 0, "--target-service-accounts", "")
	return words
}

func gcloudDelete(name string) func() []string {
	return func() []string { return []string{"delete", name} }
}
