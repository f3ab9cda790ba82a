// Package sim holds what every simulated cloud shares: the seam to the cluster
// around it, the clock, the call log with its faults and rate limits, the fleet
// and packet traces.
//
// A simulated cloud follows its real cloud's documentation, and refuses by name
// whatever it does not model. The addresses that it hands out are never dialled.
package sim

import (
	"net/http"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// Driver makes one simulated cloud. It starts no listener and no goroutine.
type Driver func(world World) (Cloud, error)

// World is what a simulated cloud is given by the cluster around it.
type World struct {
	// URL is where the cloud's handler is served, such as http://127.0.0.1:4711.
	URL string
	// ClusterName is the controller manager's --cluster-name, and the cluster ID
	// where a cloud has one.
	ClusterName string
	// Zones is the number of zones to offer. A driver refuses too many.
	Zones int
	// Realistic adds the real cloud's rate limits, latencies and stale reads.
	Realistic bool
	Clock     *Clock
	// Calls takes the cloud's API methods. Every request goes through [Serve].
	Calls *Calls
	// Probe answers a health check that has reached a running instance. It never
	// calls back into the cloud, so it may be used under the cloud's lock.
	Probe func(nodeName string, probe Probe) bool
}

// Probe is one health check, as the node sees it.
type Probe struct {
	Port int32
	// Path is empty for a check that only opens a TCP connection.
	Path string
}

// Cloud is a simulated cloud. All its methods are safe for concurrent use.
type Cloud interface {
	// Handler serves the cloud's API and its metadata server. The API demands
	// credentials made for this run.
	http.Handler
	Machines
	Inspector
	// Access says how programs reach this cloud.
	Access() Access
}

// Inspector shows a cloud's true state, free of faults and stale reads. Its
// methods do not count as calls.
type Inspector interface {
	LoadBalancers() []LoadBalancer
	// Trace follows a packet from the internet, or from the cloud's network, as
	// far as the instances that the load balancer would send it to.
	Trace(packet Packet) Trace
	// Leaks gives the resources, rules and backends that were made for the
	// cluster and that nothing alive accounts for.
	Leaks(live Live) []Resource
}

// Access is the way into a simulated cloud.
type Access struct {
	// Provider is the value for --cloud-provider.
	Provider string
	// Config is a --cloud-config file in the provider's format.
	Config []byte
	// Env points other processes' SDKs at the cloud and its metadata server.
	Env []EnvVar
	// Factory makes the provider in this process from Config, with endpoints and
	// credentials passed as values. It reads nothing from the environment.
	Factory cloudprovider.Factory
}

// EnvVar is one environment variable.
type EnvVar struct {
	Name  string
	Value string
	// File, if set, is saved under the file name in Value, and the variable holds
	// that file's path.
	File []byte
}

// LoadBalancer is a load balancer of any kind.
type LoadBalancer struct {
	Name string `json:"name"`
	// Kind is the cloud's product, such as "nlb".
	Kind string `json:"kind"`
	// Address is the hostname or IP that a Service's status shows.
	Address  string    `json:"address"`
	Backends []Backend `json:"backends"`
}

// Backend is an instance behind a load balancer.
type Backend struct {
	NodeName string `json:"node"`
	// Healthy is true if it passes all of the load balancer's health checks.
	Healthy bool `json:"healthy"`
}

// Resource names something in the cloud.
type Resource struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Live is what the cluster holds now.
type Live struct {
	// Services are those of type LoadBalancer.
	Services []*v1.Service
	Nodes    []*v1.Node
}
