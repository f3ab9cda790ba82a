// Package wire is the fake cloud's API: all that its provider and its
// simulator share.
//
// A load balancer has three parts of one name, so that a create can fail
// halfway as it does on real clouds: a firewall, a pool of instances, and the
// balancer itself, which needs its pool.
package wire

import (
	"net/netip"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/internal/rpc"
)

// The calls. A create fails if the name is taken; an update or delete if it is not.
const (
	ListZones         rpc.Method[rpc.None, []Zone]          = "ListZones"
	DescribeInstances rpc.Method[InstanceQuery, []Instance] = "DescribeInstances"

	DescribeLoadBalancer rpc.Method[string, Parts]     = "DescribeLoadBalancer"
	ListLoadBalancers    rpc.Method[rpc.None, []Parts] = "ListLoadBalancers"

	CreateFirewall     rpc.Method[Firewall, Firewall] = "CreateFirewall"
	UpdateFirewall     rpc.Method[Firewall, Firewall] = "UpdateFirewall"
	DeleteFirewall     rpc.Method[string, rpc.None]   = "DeleteFirewall"
	CreatePool         rpc.Method[Pool, Pool]         = "CreatePool"
	UpdatePool         rpc.Method[Pool, Pool]         = "UpdatePool"
	DeletePool         rpc.Method[string, rpc.None]   = "DeletePool"
	CreateLoadBalancer rpc.Method[Balancer, Balancer] = "CreateLoadBalancer"
	UpdateLoadBalancer rpc.Method[Balancer, Balancer] = "UpdateLoadBalancer"
	DeleteLoadBalancer rpc.Method[string, rpc.None]   = "DeleteLoadBalancer"

	ListRoutes  rpc.Method[rpc.None, []Route]      = "ListRoutes"
	CreateRoute rpc.Method[Route, rpc.None]        = "CreateRoute"
	DeleteRoute rpc.Method[netip.Prefix, rpc.None] = "DeleteRoute"
)

// The error codes.
const (
	NotFound      = "NotFound"
	AlreadyExists = "AlreadyExists"
	InUse         = "InUse"
	Invalid       = "Invalid"
	QuotaExceeded = "QuotaExceeded"
	Forbidden     = "Forbidden"
	Throttled     = "Throttled"
	Unavailable   = "Unavailable"
)

// MaxQuery is the most IDs and names in one [InstanceQuery].
const MaxQuery = 1000

// Zone is a failure domain.
type Zone struct {
	Name   string `json:"name"`
	Region string `json:"region"`
}

// InstanceQuery asks for instances by ID or by name. Unknown ones are left out.
type InstanceQuery struct {
	IDs   []string `json:"ids,omitempty"`
	Names []string `json:"names,omitempty"`
}

// State is the state of an instance.
type State string

// The states. Unknown is all that can be said during an outage of the zone.
const (
	Running    State = "running"
	Stopped    State = "stopped"
	Terminated State = "terminated"
	Unknown    State = "unknown"
)

// Instance is a machine.
type Instance struct {
	ID    string     `json:"id"`
	Name  string     `json:"name"`
	Zone  string     `json:"zone"`
	Type  string     `json:"type"`
	IP    netip.Addr `json:"ip"`
	State State      `json:"state"`
}

// Meta names a part and says whose it is.
type Meta struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
	// Service is NAMESPACE/NAME.
	Service string `json:"service"`
}

// Metadata gives the Meta of any part.
func (m Meta) Metadata() Meta { return m }

// Firewall lets sources reach the balancer of its name, which none can without it.
type Firewall struct {
	Meta
	Sources []netip.Prefix `json:"sources"`
}

// Pool is a set of instances and their health check.
type Pool struct {
	Meta
	// Members are instance IDs.
	Members    []string `json:"members"`
	HealthPort int32    `json:"healthPort"`
	HealthPath string   `json:"healthPath"`
}

// Balancer sends its listeners' traffic to the pool of its name.
type Balancer struct {
	Meta
	// Address is chosen by the cloud, for good.
	Address   netip.Addr `json:"address,omitzero"`
	Listeners []Listener `json:"listeners"`
}

// Listener maps a port of the balancer to one of the instances.
type Listener struct {
	Protocol     v1.Protocol `json:"protocol"`
	Port         int32       `json:"port"`
	InstancePort int32       `json:"instancePort"`
}

// Parts are those of one name that exist.
type Parts struct {
	Meta
	Firewall *Firewall `json:"firewall,omitempty"`
	Pool     *Pool     `json:"pool,omitempty"`
	Balancer *Balancer `json:"balancer,omitempty"`
}

// Route sends a destination to an instance.
type Route struct {
	Destination netip.Prefix `json:"destination"`
	InstanceID  string       `json:"instanceID"`
}
