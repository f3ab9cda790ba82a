// Package lb plans a Service's load balancer: its IP, its forwarding rules and
// the firewall for its clients. What stands behind the rules depends on the
// scheme, and is planned by a [parts.Kind].
package lb

import (
	"context"
	"net/netip"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/clusterid"
	"github.com/isobar-k8s/isobar/providers/gce/internal/config"
	"github.com/isobar-k8s/isobar/providers/gce/internal/instances"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/backendservice"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/parts"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/targetpool"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
	"github.com/isobar-k8s/isobar/providers/internal/memo"
)

const (
	// createWindow is how long an operation that nobody waits for may stay unseen.
	createWindow = 2 * time.Minute
	// soon asks for another plan right after this one.
	soon = time.Millisecond
	// serviceController is the identity that may list Nodes and patch Services.
	serviceController = "service-controller"
)

// Options are the settings that bear on load balancers.
type Options struct {
	// ProbeSources replace Google's ranges for health checks.
	ProbeSources []netip.Prefix
	// These leave new Services of one scheme to another controller.
	LeaveExternal bool
	LeaveInternal bool
	// ExternalGroups leaves instance groups to another controller.
	ExternalGroups bool
	// Annotate names each Service's target in an annotation.
	Annotate bool
}

// Planner implements [cloudprovider.LoadBalancers] and [cloudprovider.LoadBalancerLister].
type Planner struct {
	cfg       cloudprovider.Config
	options   Options
	env       *parts.Env
	kinds     map[spec.Scheme]parts.Kind
	addresses *api.Collection[*pb.Address]
	clusterID *clusterid.Store
	served    memo.Map[string, served]
}

// New returns the Planner for a cluster.
func New(cfg cloudprovider.Config, client *api.Client, cluster config.Cluster, finder *instances.Finder, options Options) *Planner {
	env := &parts.Env{
		Client: client, Cluster: cluster, Finder: finder, ProbeSources: probeSources(options.ProbeSources),
		Rules:     client.ForwardingRules(cluster.Regional()),
		Firewalls: client.Firewalls(cluster.NetworkProject),
		Shared:    parts.NewShared(),
	}
	return &Planner{
		cfg: cfg, options: options, env: env,
		kinds: map[spec.Scheme]parts.Kind{
			spec.External: targetpool.New(env),
			spec.Internal: backendservice.New(env, options.ExternalGroups),
		},
		addresses: client.Addresses(cluster.Regional()),
		clusterID: clusterid.New(cfg),
	}
}

func probeSources(configured []netip.Prefix) []string {
	if len(configured) == 0 {
		return []string{"130.211.0.0/22", "35.191.0.0/16", "209.85.152.0/22", "209.85.204.0/22"}
	}
	sources := make([]string, len(configured))
	for i, prefix := range configured {
		sources[i] = prefix.Masked().String()
	}
	return sources
}

// Traits implements [cloudprovider.LoadBalancers].
func (p *Planner) Traits() cloudprovider.LoadBalancerTraits {
	return cloudprovider.LoadBalancerTraits{
		Classes:      []string{spec.ExternalClass, spec.InternalClass},
		Finalizers:   []string{spec.External.Finalizer(), spec.Internal.Finalizer()},
		CreateWindow: createWindow,
	}
}

// job is a [parts.Job] with the parts that only this package plans.
type job struct {
	*parts.Job
	addresses *api.Collection[*pb.Address]
	clusterID clusterid.ID
	// held is the address named after the load balancer, if there is one.
	held *pb.Address
}

func (p *Planner) newJob(names spec.Names) *job {
	return &job{Job: &parts.Job{Env: p.env, Plan: &cloudprovider.Plan{}, Names: names}, addresses: p.addresses}
}

// begin reads what does not depend on the scheme or on any claim.
func (p *Planner) begin(ctx context.Context, name string) (*job, error) {
	j := p.newJob(spec.Names{LB: name})
	err := batch.Together(ctx,
		func(ctx context.Context) (err error) {
			j.clusterID, err = p.clusterID.Read(ctx)
			return err
		},
		func(ctx context.Context) (err error) {
			j.HaveRules, err = j.Rules.Read(ctx, j.Names.Rules()...)
			return err
		},
		func(ctx context.Context) (err error) {
			j.held, err = j.addresses.Get(ctx, name)
			return err
		},
	)
	j.Names.ClusterID = j.clusterID.Value
	return j, err
}

func (j *job) readFirewalls(ctx context.Context) (err error) {
	j.HaveFirewalls, err = j.Firewalls.Read(ctx, j.Names.Firewalls()...)
	return err
}
