package cloudprovider

import (
	"context"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// LoadBalancers plans the cloud resources behind Services.
//
// The methods only read; all writing happens in the changes of the returned
// [Plan], which may never be applied. The controller runs one plan per Service
// at a time, and many Services at once. Arguments must not be changed.
//
// A provider must see its own successful writes even where the cloud's reads
// lag. Backends come sorted by name. [ErrHandledElsewhere] from any method
// leaves the Service's load balancer and status alone.
//
// A LoadBalancers may also implement [LoadBalancerLister].
type LoadBalancers interface {
	// Traits gives facts that never change.
	Traits() LoadBalancerTraits
	// Plan compares the whole load balancer with the cloud's present state, so
	// it also finds drift. When nothing differs it has no changes.
	Plan(ctx context.Context, svc *v1.Service, backends []Node) (*Plan, error)
	// PlanBackends is the cheap path for a change of Nodes alone, and may trust
	// what the last applied plan left. Its status and finalizers are not read.
	// After any failure the controller turns to Plan.
	PlanBackends(ctx context.Context, svc *v1.Service, backends []Node) (*Plan, error)
	// PlanDelete finds every part from the cloud's state, however little of it
	// was made and whatever the Service's type and annotations are now: those
	// say only what to spare. Once applied without error, nothing is left.
	PlanDelete(ctx context.Context, svc *v1.Service) (*Plan, error)
}

// LoadBalancerTraits are the fixed facts about a provider's load balancers.
type LoadBalancerTraits struct {
	// Classes are the values of spec.loadBalancerClass that the provider serves,
	// besides none.
	Classes []string
	// Finalizers are all those that a Plan may ask for. The controller removes
	// them once the load balancer is gone.
	Finalizers []string
	// CreateWindow is how long a create whose outcome is unknown can take to
	// show in reads. Until then, finding nothing does not end a deletion.
	// A deletion in that time starts it again, because a provider that trusts
	// its own writes would miss a create that lands after one.
	CreateWindow time.Duration
}

// LoadBalancerLister finds load balancers without being given their Services.
// Reconciling never depends on it.
type LoadBalancerLister interface {
	// List gives the load balancers that may belong to this cluster, or
	// [ErrNotPermitted] if it may not look.
	List(ctx context.Context) ([]LoadBalancer, error)
	// PlanDeleteListed is PlanDelete for an entry whose Service is gone.
	PlanDeleteListed(ctx context.Context, lb LoadBalancer) (*Plan, error)
}

// LoadBalancer is one entry of a listing.
type LoadBalancer struct {
	// Name equals [LoadBalancerName] of the Service that it was made for.
	Name string
	// Address is the hostname or IP that the Service's status would show.
	Address string
	// Service is the one that the cloud's records name, if they can be read.
	Service types.NamespacedName
	// Owned is true only on proof that it was made for a Service of this cluster.
	Owned bool
}
