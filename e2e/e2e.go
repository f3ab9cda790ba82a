// Package e2e holds the end-to-end specs that every provider must pass. They are
// written once, and a provider's Ginkgo suite registers them:
//
//	var _ = e2e.Specs("my cloud", e2e.Target{
//		Options:    []cluster.Option{cluster.WithCloud(mycloud.Cloud())},
//		LateCreate: "CreateListener", Refusal: "QuotaExceeded",
//	})
//
// No spec opens a connection to an instance or a load balancer.
package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	"k8s.io/client-go/rest"

	"github.com/isobar-k8s/isobar/fake/cluster"
)

// The labels of specs that a real cluster cannot run, or runs only when asked.
const (
	// LabelSimulator needs faults, traces or control of the fleet.
	LabelSimulator = "simulator"
	// LabelDestructive changes Nodes, which other workloads depend on.
	LabelDestructive = "destructive"
)

// Target is what the specs run on: a new simulated cluster for each spec, or a
// real one.
type Target struct {
	// Options shape each simulated cluster.
	Options []cluster.Option
	// Start, if set, is used instead of [cluster.Start]. It can attach to another
	// API server, or add a controller manager that runs as a process.
	Start func(options ...cluster.Option) *cluster.Cluster

	// Real is a real cluster, in which each spec uses a namespace of its own.
	Real *rest.Config
	// Destructive lets the specs that change Nodes run on Real.
	Destructive bool
	// Provider, if set, is the scheme that provider IDs must have.
	Provider string

	// Annotations go on every Service, to choose the kind of load balancer.
	Annotations map[string]string
	// Internal says that this kind takes packets only from private addresses.
	Internal bool
	// LateCreate names a cloud call that comes late in the making of a load
	// balancer, and Refusal an error code with which the cloud can refuse it.
	// The specs on failures need both.
	LateCreate, Refusal string
}

// Specs registers the specs for one target.
func Specs(name string, target Target) bool {
	return Context(name, func() {
		w := &world{Target: target}
		BeforeEach(w.start)
		Context("Nodes", w.nodeSpecs)
		Context("load balancers", w.serviceSpecs)
	})
}

// it registers a spec, unless its labels rule out the target.
func (w *world) it(text string, labels Labels, body func(ctx SpecContext)) {
	for _, label := range labels {
		if w.Real != nil && (label == LabelSimulator || !w.Destructive) {
			return
		}
	}
	It(text, labels, Offset(1), body)
}
