// Package parts plans what both kinds of load balancer are made of: firewalls,
// health checks, members, and the life of resources that Services share.
package parts

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/config"
	"github.com/isobar-k8s/isobar/providers/gce/internal/instances"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
)

// RetryDelay is how soon a plan that had to leave something out is made again.
const RetryDelay = 30 * time.Second

// Change is one write of a plan.
type Change = cloudprovider.Change

// Env is what all of a cluster's load balancers share.
type Env struct {
	Client  *api.Client
	Cluster config.Cluster
	Finder  *instances.Finder
	// ProbeSources are the ranges that health checks come from.
	ProbeSources []string

	Rules     *api.Collection[*pb.ForwardingRule]
	Firewalls *api.Collection[*pb.Firewall]
	Shared    *Shared
}

// Job is the making of one plan.
type Job struct {
	*Env
	Plan  *cloudprovider.Plan
	Names spec.Names
	// Backends is nil in a deletion.
	Backends *instances.Backends
	// Orphan is the Service that is gone, in the deletion of what it has left.
	Orphan *types.NamespacedName
	// HaveRules and HaveFirewalls are those of Names that exist.
	HaveRules     map[string]*pb.ForwardingRule
	HaveFirewalls map[string]*pb.Firewall
	// First, if set, comes before every other change.
	First *Change
}

// Add adds a change to the plan.
func (j *Job) Add(change Change, after ...*Change) *Change {
	return j.Plan.Add(change, append([]*Change{j.First}, after...)...)
}

// IP is a load balancer's IP.
type IP struct {
	// Value may be empty until Secured is made.
	Value   string
	Secured *Change
}

// Kind is one product that can stand behind a Service's forwarding rules.
type Kind interface {
	// Claims gives the keys of the shared resources that want needs.
	Claims(job *Job, want *spec.Spec) []string
	// Observe reads this kind's parts for a load balancer that is to have them.
	Observe(ctx context.Context, job *Job, want *spec.Spec) (Target, error)
	// Remains reads this kind's parts for one that is to have none. Expected is
	// false if nothing suggests that it ever had any.
	Remains(ctx context.Context, job *Job, expected bool) (Retirer, error)
	// PlanMembers plans a change of Nodes alone, for the rules' named targets.
	PlanMembers(ctx context.Context, job *Job, targets []string) error
	// Survey gives the targets of all the region's load balancers of this kind,
	// then the checks that the cluster's orphans have left.
	Survey(ctx context.Context, names spec.Names, nodes NodeVMs) ([]Sighting, error)
}

// Target plans the parts behind one load balancer's rules. Its methods are
// called in order.
type Target interface {
	// Rules gives the wanted rules, without their IP.
	Rules() []*pb.ForwardingRule
	// Displaces says why even rules that are right must be made anew, or "".
	Displaces() string
	// Prepare plans what can be done while the old rules serve, and gives the
	// changes that new rules need.
	Prepare(ip *IP) ([]*Change, error)
	// Swap plans what has to wait until outdated rules are gone, and gives the
	// changes that new rules need.
	Swap(detached []*Change) []*Change
	Retirer
}

// Retirer plans the deletion of the parts that are no longer wanted.
type Retirer interface {
	// Retire is given the changes after which no rule needs those parts.
	Retire(ctx context.Context, after []*Change) error
}

// Evidence is what the cloud's records say of a target's cluster.
type Evidence int

// The kinds of evidence.
const (
	Unproven Evidence = iota
	Ours
	Foreign
)

// NodeVMs gives the partial URLs of the VMs of the cluster's Nodes. It is costly.
type NodeVMs func() (sets.Set[string], error)

// Sighting is a target or a check, found without its Service.
type Sighting struct {
	Name        string
	Description string
	Evidence    Evidence
}

// Diff lists the ways in which a resource is not as wanted.
type Diff []string

// Field compares one field.
func (d *Diff) Field(name string, have, want any) {
	if from, to := fmt.Sprint(have), fmt.Sprint(want); from != to {
		*d = append(*d, fmt.Sprintf("%s %s -> %s", name, orNone(from), orNone(to)))
	}
}

// Set compares a list whose order does not matter.
func (d *Diff) Set(name string, have, want []string) {
	d.Field(name, strings.Join(slices.Sorted(slices.Values(have)), ","), strings.Join(slices.Sorted(slices.Values(want)), ","))
}

// String joins the differences.
func (d Diff) String() string { return strings.Join(d, ", ") }

func orNone(text string) string {
	if text == "" {
		return "none"
	}
	return text
}
