package service

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	autoscalerTaint = "ToBeDeletedByClusterAutoscaler"
	// announceGap coalesces a burst of Node changes. A lone one does not wait.
	announceGap = 200 * time.Millisecond
	// initializeWait spares a round of updates for a new Node that is about to
	// get its provider ID, which causes one anyway.
	initializeWait = 5 * time.Second
)

// backendSet is one state of the backends, shared by all Services. It never
// changes, so comparing pointers tells whether a Service has seen it.
type backendSet struct {
	nodes []cloudprovider.Node
}

// usable reports whether any backend is matched with an instance.
func (s *backendSet) usable() bool {
	return s != nil && slices.ContainsFunc(s.nodes, func(node cloudprovider.Node) bool { return node.ProviderID != "" })
}

// backendSource follows the Nodes and announces when the backends change.
type backendSource struct {
	*loop.Periodic

	nodes corelisters.NodeLister
	stale atomic.Bool

	mu  sync.Mutex
	set *backendSet
}

func newBackendSource(env controllers.Env, announce func()) (*backendSource, error) {
	informer := env.Informers.Core().V1().Nodes()
	s := &backendSource{nodes: informer.Lister()}
	var announced time.Time
	s.Periodic = loop.NewPeriodic(loop.Options{Name: "node", Clock: env.Clock}, 0, func(context.Context) error {
		if wait := announceGap - env.Clock.Since(announced); wait > 0 {
			s.TriggerAfter(wait)
			return nil
		}
		announced = env.Clock.Now()
		announce()
		return nil
	})
	_, err := informer.TypedInformer().AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		AddFunc: s.changed,
		UpdateFunc: func(old, node *v1.Node) {
			if eligible(old) != eligible(node) || !sameBackend(cloudprovider.NodeOf(old), cloudprovider.NodeOf(node)) {
				s.changed(node)
			}
		},
		DeleteFunc: func(coreinformers.DeletedNode) {
			s.stale.Store(true)
			s.Trigger()
		},
	})
	return s, err
}

func (s *backendSource) changed(node *v1.Node) {
	s.stale.Store(true)
	if controllers.Unmatched(node) {
		s.TriggerAfter(initializeWait)
	} else {
		s.Trigger()
	}
}

// current builds the set at most once per change, however many Services ask.
func (s *backendSource) current() *backendSet {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.stale.Swap(false) && s.set != nil {
		return s.set
	}
	nodes := controllers.Describe(slices.DeleteFunc(controllers.AllNodes(s.nodes), func(node *v1.Node) bool { return !eligible(node) }))
	slices.SortFunc(nodes, func(a, b cloudprovider.Node) int { return strings.Compare(a.Name, b.Name) })
	if s.set == nil || !slices.EqualFunc(s.set.nodes, nodes, sameBackend) {
		s.set = &backendSet{nodes: nodes}
	}
	return s.set
}

// eligible ignores readiness, which is for the load balancer's health checks to
// judge: a flapping cluster must not rewrite every load balancer.
func eligible(node *v1.Node) bool {
	return node.DeletionTimestamp == nil && !controllers.HasTaint(node, autoscalerTaint) &&
		!switchedOn(node.Labels, v1.LabelNodeExcludeBalancers)
}

func sameBackend(a, b cloudprovider.Node) bool {
	return a.UID == b.UID && a.ProviderID == b.ProviderID && a.BootID == b.BootID &&
		maps.Equal(a.Labels, b.Labels) && slices.Equal(a.Addresses, b.Addresses)
}
