package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

const lookupTimeout = 2 * time.Minute

// Instances looks up instances for all the controllers of one manager, and
// remembers which ones the cloud has shown: what a later not-found proves
// depends on that.
type Instances struct {
	cloud cloudprovider.Instances
	clock clock.PassiveClock

	mu        sync.Mutex
	firstSeen map[types.UID]time.Time
	shownAny  bool
}

// NewInstances wraps a provider's instances.
func NewInstances(cloud cloudprovider.Instances, clock clock.PassiveClock) *Instances {
	return &Instances{cloud: cloud, clock: clock, firstSeen: map[types.UID]time.Time{}}
}

// Lookup gives one result per Node, in order.
func (i *Instances) Lookup(ctx context.Context, nodes []*v1.Node) []cloudprovider.InstanceResult {
	if len(nodes) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	results := i.cloud.Lookup(ctx, Describe(nodes))
	if len(results) != len(nodes) {
		err := fmt.Errorf("the provider gave %d results for %d Nodes", len(results), len(nodes))
		return slices.Repeat([]cloudprovider.InstanceResult{{Err: err}}, len(nodes))
	}

	i.mu.Lock()
	defer i.mu.Unlock()
	for n, result := range results {
		if _, seen := i.firstSeen[nodes[n].UID]; result.Err == nil && !seen {
			i.firstSeen[nodes[n].UID] = i.clock.Now()
			i.shownAny = true
		}
	}
	return results
}

// FirstSeen tells when the cloud first showed a Node's instance, if it has.
func (i *Instances) FirstSeen(node types.UID) (time.Time, bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	at, seen := i.firstSeen[node]
	return at, seen
}

// ShownAny reports whether the cloud has shown any of the cluster's instances.
// The wrong account shows none.
func (i *Instances) ShownAny() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.shownAny
}

// Forget drops what is known of a deleted Node.
func (i *Instances) Forget(node types.UID) {
	i.mu.Lock()
	defer i.mu.Unlock()
	delete(i.firstSeen, node)
}

// Unmatched is true of a Node whose instance is not known yet.
func Unmatched(node *v1.Node) bool {
	return node.Spec.ProviderID == "" && HasTaint(node, cloudprovider.UninitializedTaint)
}

// Foreign reports whether err says that an object is for others to manage.
func Foreign(err error) bool {
	return errors.Is(err, cloudprovider.ErrNotOurs) || errors.Is(err, cloudprovider.ErrHandledElsewhere)
}
