// Package builtin stands in for kube-controller-manager: it collects garbage,
// runs workloads, lists endpoints, binds claims and clears up after lost Nodes.
//
// Each controller is an ordinary API client, and works against any API server.
package builtin

import (
	"fmt"
	"maps"
	"slices"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/daemonset"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/deployment"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/disruption"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/endpoints"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/fixtures"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/gc"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/job"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/namespace"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/nodelifecycle"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/replicas"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/statefulset"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/volumes"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// Env is what a controller is given: a client with its configuration, a shared
// informer factory, a clock and an Event recorder.
type Env = component.Env

// Hints spare the garbage collector a watch on every kind. Pass the Saw method
// to an API server as its OnWrite. The zero value is ready to use.
type Hints = gc.Hints

type constructor func(Env) (loop.Controller, error)

func catalog(hints *Hints) map[string]constructor {
	return map[string]constructor{
		"daemonset":             infallible(daemonset.New),
		"deployment":            infallible(deployment.New),
		"disruption":            infallible(disruption.New),
		"endpoints":             infallible(endpoints.NewEndpoints),
		"endpointslice":         infallible(endpoints.NewSlices),
		"gc":                    func(env Env) (loop.Controller, error) { return gc.New(env, hints) },
		"job":                   infallible(job.New),
		"namespace":             namespace.New,
		"nodelifecycle":         infallible(nodelifecycle.New),
		"replicaset":            infallible(replicas.NewReplicaSets),
		"replicationcontroller": infallible(replicas.NewReplicationControllers),
		"rootca":                fixtures.NewRootCA,
		"serviceaccount":        infallible(fixtures.NewServiceAccounts),
		"statefulset":           infallible(statefulset.New),
		"volumes":               infallible(volumes.New),
	}
}

func infallible(build func(Env) loop.Controller) constructor {
	return func(env Env) (loop.Controller, error) { return build(env), nil }
}

// Names gives the names of the controllers, sorted.
func Names() []string { return slices.Sorted(maps.Keys(catalog(nil))) }

// New makes the controller of that name. Start the informer factory and wait
// for it before running the controller. Hints may be nil.
func New(name string, env Env, hints *Hints) (loop.Controller, error) {
	build, found := catalog(hints)[name]
	if !found {
		return nil, fmt.Errorf("no built-in controller %q", name)
	}
	return build(env)
}
