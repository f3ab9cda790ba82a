// Package lb holds what both kinds of load balancer are planned from.
package lb

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/aws/internal/subnet"
	"github.com/isobar-k8s/isobar/providers/aws/internal/target"
)

// ServiceTag is the key of the tag that names a resource's Service.
const ServiceTag = "kubernetes.io/service-name"

// MaxTagged is the most load balancers that one DescribeTags call takes.
const MaxTagged = 20

// Kind plans one kind of load balancer.
type Kind interface {
	// Exists reports whether the request's load balancer does. One of its name in
	// another VPC is an error.
	Exists(ctx context.Context, req *Request) (bool, error)
	// Plan adds the changes that build the load balancer, and gives its pools.
	Plan(ctx context.Context, req *Request, spec *Spec, backends target.Backends) ([]*target.Pool, error)
	// Pools gives the pools that the load balancer has now, if it exists.
	Pools(ctx context.Context, req *Request) ([]*target.Pool, error)
	// PlanDelete adds the changes that remove whatever exists of it.
	PlanDelete(ctx context.Context, req *Request) error
	// List gives the VPC's load balancers whose names could be a Service's.
	List(ctx context.Context, since time.Time, groups secgroup.Groups) ([]cloudprovider.LoadBalancer, error)
}

// Env is what a [Kind] plans with.
type Env struct {
	*cluster.Cluster
	Groups  *secgroup.Store
	Subnets *subnet.Finder
	Targets *target.Planner
}

// Request is one plan in the making.
type Request struct {
	Plan *cloudprovider.Plan
	// Name is the load balancer's.
	Name string
	// Service has no UID, and at most a name, for a load balancer that lost its own.
	Service *v1.Service
	// Since is the time after which a shared read must have begun.
	Since  time.Time
	Groups secgroup.Groups
	Notes  *Notes
}

// Notes hold what the cloud cannot tell about a CLB. They are empty after a restart.
type Notes struct {
	// Tags are the additional tags that it was given.
	Tags cluster.Tags
	// Source is the one of its security groups that the Nodes were opened to.
	Source string
}

// ServiceName gives the Service's namespace and name.
func (r *Request) ServiceName() types.NamespacedName {
	return types.NamespacedName{Namespace: r.Service.Namespace, Name: r.Service.Name}
}

// Orphaned reports whether the load balancer has lost its Service.
func (r *Request) Orphaned() bool { return r.Service.UID == "" }

// Publish makes the status show a hostname, which a change may yet fill in.
func (r *Request) Publish(hostname *string) {
	r.Plan.Status = func() v1.LoadBalancerStatus {
		if *hostname == "" {
			return v1.LoadBalancerStatus{}
		}
		return v1.LoadBalancerStatus{Ingress: []v1.LoadBalancerIngress{{Hostname: *hostname}}}
	}
}

// WarnFixed reports an annotation that an existing load balancer cannot follow.
func (r *Request) WarnFixed(annotation, fact string) {
	r.Plan.Warn("ImmutableAnnotation", "the %s annotation counts only at creation, and %s; recreate the Service to change that", annotation, fact)
}

// CheckScheme warns if a load balancer is not as public or internal as asked.
func (r *Request) CheckScheme(spec *Spec, internal bool) {
	if internal && !spec.Internal {
		r.WarnFixed("internal", "the load balancer is internal")
	} else if !internal && spec.Internal {
		r.WarnFixed("internal", "the load balancer is public")
	}
}

// CheckVPC refuses a load balancer that has the request's name in another VPC.
// A cluster restored from another's etcd has the same UIDs, and so the same names.
func (e *Env) CheckVPC(req *Request, vpc string) error {
	if vpc == e.VPC {
		return nil
	}
	return cloudprovider.WithRemedy(fmt.Errorf("load balancer %s is in %s, but the cluster is in %s", req.Name, vpc, e.VPC),
		"if this cluster is a copy of another, recreate the Service; otherwise correct VPC in the cloud config")
}

// ResourceTags gives the tags of a new load balancer and of its parts.
func (e *Env) ResourceTags(req *Request, spec *Spec) cluster.Tags {
	tags := e.Tags(spec.Tags)
	tags[ServiceTag] = req.ServiceName().String()
	return tags
}
