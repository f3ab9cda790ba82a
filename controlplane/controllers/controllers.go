// Package controllers holds what the cloud controllers in its sub-packages share.
//
// Each controller works out a [cloudprovider.Plan] that holds all its writes,
// to the cloud and to the cluster, and then applies it. A preview is the same
// plan left unapplied.
package controllers

import (
	"context"
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// Env is what a controller is given besides its part of the cloud.
type Env struct {
	// Client acts as the controller's own identity.
	Client    kubernetes.Interface
	Informers informers.SharedInformerFactory
	Events    record.EventRecorder
	Clock     clock.WithTicker
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Warn reports a failure as an Event that names its cause and its remedy.
func (e Env) Warn(object runtime.Object, reason string, err error) {
	e.Events.Event(object, v1.EventTypeWarning, reason, Explain(Advised(err)))
}

// Advised gives err a remedy that suits its kind, unless it has one.
func Advised(err error) error {
	_, fromAPIServer := errors.AsType[*apierrors.StatusError](err)
	switch {
	case cloudprovider.Remedy(err) != "":
		return err
	case fromAPIServer:
		return cloudprovider.WithRemedy(err, "if this lasts, check the API server, its admission webhooks and the controller manager's roles")
	default:
		return cloudprovider.WithRemedy(err, "if this lasts, check the cloud's status and the controller manager's log")
	}
}

// Explain gives an error's cause and what to do about it, in one line.
func Explain(err error) string {
	if remedy := cloudprovider.Remedy(err); remedy != "" {
		return err.Error() + "; to fix: " + remedy
	}
	return err.Error()
}

// Controller is a cloud controller.
type Controller interface {
	loop.Controller
	// Preview gives what Run would do now, and writes nothing.
	Preview(ctx context.Context) []Preview
}

// Preview is the plan for one object, or the reason why there is none.
type Preview struct {
	// Object is a kind and a name, such as "Service default/web".
	Object string
	Plan   *cloudprovider.Plan
	Err    error
}

// AllNodes gives the Nodes in the cache.
func AllNodes(lister corelisters.NodeLister) []*v1.Node {
	nodes, _ := lister.List(labels.Everything()) // Listing a cache cannot fail.
	return nodes
}

// SyncNodes serves a batched queue of Node names. It passes sync the Nodes that
// exist and are wanted, and gives one error per name.
func SyncNodes(lister corelisters.NodeLister, names []string, wanted func(*v1.Node) bool, sync func([]*v1.Node) []error) []error {
	var nodes []*v1.Node
	var positions []int
	for i, name := range names {
		if node, err := lister.Get(name); err == nil && wanted(node) {
			nodes, positions = append(nodes, node), append(positions, i)
		}
	}
	errs := make([]error, len(names))
	for i, err := range sync(nodes) {
		errs[positions[i]] = err
	}
	return errs
}

// Describe gives Nodes as a provider sees them.
func Describe(nodes []*v1.Node) []cloudprovider.Node {
	described := make([]cloudprovider.Node, len(nodes))
	for i, node := range nodes {
		described[i] = cloudprovider.NodeOf(node)
	}
	return described
}

// ClusterReference is the subject of the Events that concern no one object.
func ClusterReference() *v1.ObjectReference {
	return &v1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Name: metav1.NamespaceSystem}
}
