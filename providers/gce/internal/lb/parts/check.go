package parts

import (
	"context"
	"regexp"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

// A check may be given larger numbers by hand, but not smaller ones.
const (
	checkPath          = "/healthz"
	checkInterval      = 8
	checkTimeout       = 1
	healthyThreshold   = 1
	unhealthyThreshold = 3
)

var sharedCheckPattern = regexp.MustCompile(`^k8s-.*-node$`)

// Checks are the health checks of one kind of load balancer.
type Checks struct {
	In     *api.Collection[*pb.HealthCheck]
	Scheme spec.Scheme
	// InUse lists the partial URLs of the checks that the region's targets use.
	InUse func(ctx context.Context) ([]string, error)
}

// Link gives the partial URL of the check that want needs.
func (c Checks) Link(job *Job, want *spec.Spec) string {
	if want.Local {
		return c.In.Link(job.Names.LB)
	}
	return c.In.Link(job.Names.SharedCheck())
}

// Claims gives the key of the shared check, if want needs it.
func (c Checks) Claims(job *Job, want *spec.Spec) []string {
	if want.Local {
		return nil
	}
	return []string{c.Link(job, want)}
}

// Observe reads the load balancer's own check and the shared one. Want is nil
// if it is to have neither.
func (c Checks) Observe(ctx context.Context, job *Job, want *spec.Spec) (*Check, error) {
	have, err := c.In.Read(ctx, job.Names.LB, job.Names.SharedCheck())
	return &Check{Checks: c, job: job, want: want, have: have}, err
}

// CheckEvidence tells a target's cluster by the name of its shared check.
func CheckEvidence(names spec.Names, checks []string) Evidence {
	for _, link := range checks {
		if name := api.NameIn(link); name == names.SharedCheck() {
			return Ours
		} else if sharedCheckPattern.MatchString(name) {
			return Foreign
		}
	}
	return Unproven
}

// Check plans one load balancer's health check and the firewall for its probes.
type Check struct {
	Checks
	job  *Job
	want *spec.Spec
	have map[string]*pb.HealthCheck
	// marked is the change that [Check.Mark] has planned, if any.
	marked *Change
}

// Ensure plans the check and its firewall.
func (c *Check) Ensure(ip *IP) (check, firewall *Change, err error) {
	name, shared := api.NameIn(c.Link(c.job, c.want)), !c.want.Local
	probes := Firewall{
		Name: c.job.Names.CheckFirewall(c.Scheme, name), Shared: shared, Sources: c.job.ProbeSources,
		Listeners: []spec.Listener{{Protocol: "TCP", Ports: spec.Ports{c.want.CheckPort}}},
	}
	var description string
	switch {
	case c.Scheme == spec.External && shared:
		description, probes.Description = spec.Description(name), spec.ClusterDescription(c.job.Names.ClusterID)
	case c.Scheme == spec.External:
		description, probes.IP, probes.Service = spec.Description(name), ip, c.want.Service
	case !shared:
		description = spec.Description(c.want.Service)
	}
	if shared && c.have[name] == nil && c.job.HaveFirewalls[probes.Name] != nil {
		// A former leader's deletion of the firewall may still be running.
		c.job.Plan.RecheckAfter(RetryDelay)
	}
	port := c.want.CheckPort
	check = Wanted[*pb.HealthCheck]{
		In: c.In, Name: name, Shared: shared,
		Make: func(have *pb.HealthCheck) *pb.HealthCheck { return makeCheck(have, name, description, port) },
		Diff: func(have *pb.HealthCheck) Diff { return diffChecks(have, makeCheck(have, name, description, port)) },
	}.Ensure(c.job, c.have[name])
	firewall, err = c.job.EnsureFirewall(probes)
	return check, firewall, err
}

func makeCheck(have *pb.HealthCheck, name, description string, port int32) *pb.HealthCheck {
	probe := &pb.HTTPHealthCheck{}
	proto.Merge(probe, have.GetHttpHealthCheck())
	probe.Port, probe.RequestPath = &port, new(checkPath)
	return &pb.HealthCheck{
		Name: &name, Description: optional.Of(description), Type: new("HTTP"), HttpHealthCheck: probe, LogConfig: have.GetLogConfig(),
		CheckIntervalSec:   new(max(have.GetCheckIntervalSec(), checkInterval)),
		TimeoutSec:         new(max(have.GetTimeoutSec(), checkTimeout)),
		HealthyThreshold:   new(max(have.GetHealthyThreshold(), healthyThreshold)),
		UnhealthyThreshold: new(max(have.GetUnhealthyThreshold(), unhealthyThreshold)),
	}
}

func diffChecks(have, want *pb.HealthCheck) Diff {
	var diff Diff
	diff.Field("port", have.GetHttpHealthCheck().GetPort(), want.GetHttpHealthCheck().GetPort())
	diff.Field("path", have.GetHttpHealthCheck().GetRequestPath(), checkPath)
	diff.Field("interval", have.GetCheckIntervalSec(), want.GetCheckIntervalSec())
	diff.Field("timeout", have.GetTimeoutSec(), want.GetTimeoutSec())
	diff.Field("healthy threshold", have.GetHealthyThreshold(), want.GetHealthyThreshold())
	diff.Field("unhealthy threshold", have.GetUnhealthyThreshold(), want.GetUnhealthyThreshold())
	diff.Field("description", have.GetDescription(), want.GetDescription())
	return diff
}

// Retire plans the deletion of the checks that are not wanted, with their
// firewalls. Former are the checks that the load balancer's targets have until
// after is done.
func (c *Check) Retire(ctx context.Context, former []string, after []*Change) error {
	names := c.job.Names
	if c.want == nil || !c.want.Local {
		firewall := c.job.DeleteFirewall(names.CheckFirewall(c.Scheme, names.LB), after...)
		Delete(c.job, c.In, c.have[names.LB], slices.Concat(after, c.job.IfOrphan(firewall, c.marked))...)
	}
	if c.want == nil || c.want.Local {
		return c.retireShared(ctx, former, after)
	}
	return nil
}

func (c *Check) retireShared(ctx context.Context, former []string, after []*Change) error {
	name := c.job.Names.SharedCheck()
	link, firewall := c.In.Link(name), c.job.Names.CheckFirewall(c.Scheme, name)
	if c.have[name] == nil && c.job.HaveFirewalls[firewall] == nil {
		return nil
	}
	mayGo, err := Leftover{
		Key: link, Leaving: slices.Contains(api.Partials(former), link), Final: c.want == nil,
		Used: func(ctx context.Context) (bool, error) {
			used, err := c.InUse(ctx)
			return slices.Contains(used, link), err
		},
	}.MayGo(ctx, c.job)
	if !mayGo {
		return err
	}
	if c.have[name] != nil {
		after = []*Change{c.job.Add(Sweep(c.job, link, c.In, name), after...)}
	}
	// Nothing refers to a firewall, so it is needed for as long as its check exists.
	removal := sweep(c.job, link, c.job.Firewalls.Describe(firewall), func(ctx context.Context) error {
		if check, err := c.In.Get(ctx, name); err != nil || check != nil {
			return err
		}
		return deleteUnused(ctx, c.job.Firewalls, firewall)
	})
	c.job.Add(c.job.leaveToAdmin(removal, gcloudDelete(firewall)), after...)
	return nil
}
