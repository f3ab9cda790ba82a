// Package target keeps the instances behind load balancers in step with the Nodes.
package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/instances"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

const (
	// runningAge is how long a running instance's tags and groups are trusted.
	runningAge = 10 * time.Minute
	// These say when to try again to add an instance that is not running.
	retrySoon  = 15 * time.Second
	retryLater = 2 * time.Minute
	retryNever = 0
)

// Backends are the instances that belong behind one load balancer.
type Backends struct {
	running sets.Set[string]
	// idle instances stay where they are registered, but cannot be added. Each
	// has the delay after which it is worth another look.
	idle   map[string]time.Duration
	Groups secgroup.NodeGroups
}

// Planner turns Nodes into targets.
type Planner struct {
	cluster *cluster.Cluster
	finder  *instances.Finder
	writes  *view.Journal[sets.Set[string]]
}

// NewPlanner returns the cluster's Planner.
func NewPlanner(c *cluster.Cluster, finder *instances.Finder) *Planner {
	return &Planner{cluster: c, finder: finder, writes: view.NewJournal[sets.Set[string]](c.Clock)}
}

// Select gives the instances of the Nodes that have all the labels. An empty
// value asks only for its key.
func Select(nodes []cloudprovider.Node, labels map[string]string) []instances.Ref {
	var refs []instances.Ref
	for _, node := range nodes {
		if ref, _ := instances.RefOf(node); node.ProviderID != "" && ref.IsInstance() && hasLabels(node, labels) {
			refs = append(refs, ref)
		}
	}
	return refs
}

func hasLabels(node cloudprovider.Node, labels map[string]string) bool {
	for key, want := range labels {
		if value, found := node.Labels[key]; !found || (want != "" && value != want) {
			return false
		}
	}
	return true
}

// Resolve finds out what can be done with each instance. One that EC2 does not
// show is never taken for one to remove.
func (p *Planner) Resolve(ctx context.Context, plan *cloudprovider.Plan, refs []instances.Ref, groups secgroup.Groups, since time.Time) (Backends, error) {
	now := p.cluster.Clock.Now()
	results := p.finder.Recall(ctx, refs, func(instance *instances.Instance, seen time.Time) bool {
		return seen.After(since) || (instance.Running() && instance.InCluster && now.Sub(seen) < runningAge)
	})
	backends := Backends{running: make(sets.Set[string], len(refs)), idle: map[string]time.Duration{}}
	var failure error
	var unknown, untagged, ambiguous []string
	nodeGroups, anyTagged := sets.New[string](), false
	for i, result := range results {
		instance := result.Instance
		switch id := refs[i].ID; {
		case errors.Is(result.Err, cloudprovider.ErrNotOurs):
			continue
		case result.Err != nil:
			backends.idle[id], backends.Groups.Partial = retrySoon, true
			if !errors.Is(result.Err, cloudprovider.InstanceNotFound) {
				failure, unknown = result.Err, append(unknown, id)
			}
			continue
		case instance.State == ec2types.InstanceStateNameTerminated:
			backends.idle[id] = retryNever
			continue
		case !instance.InCluster:
			untagged = append(untagged, id)
			continue
		}
		anyTagged = true
		backends.add(instance)
		if group, known := p.nodeGroup(instance, groups); known {
			nodeGroups.Insert(group)
		} else if !instance.Ending() {
			ambiguous, backends.Groups.Partial = append(ambiguous, instance.ID), true
		}
	}
	backends.Groups.IDs = sets.List(nodeGroups)
	if len(unknown) == len(refs) {
		return backends, failure
	}
	// A mistyped cluster ID would otherwise empty every load balancer.
	if len(untagged) > 0 && !anyTagged {
		return backends, cloudprovider.WithRemedy(fmt.Errorf("no Node's instance has the tag %s", p.cluster.TagKey()),
			"check KubernetesClusterID in the cloud config, or tag "+naming.Few(untagged))
	}
	if len(unknown) > 0 {
		plan.Warn("UnknownInstance", "%s are left as they are: %v", naming.Few(unknown), failure)
	}
	if len(untagged) > 0 {
		plan.Warn("UntaggedInstance", "%s cannot be targets: tag them with %s", naming.Few(untagged), p.cluster.TagKey())
	}
	if len(ambiguous) > 0 && !p.cluster.Config.DisableSecurityGroupIngress {
		plan.Warn("AmbiguousSecurityGroup", "no security group is opened for %s: tag exactly one group of each with %s", naming.Few(ambiguous), p.cluster.TagKey())
	}
	return backends, nil
}

func (b *Backends) add(instance *instances.Instance) {
	switch {
	case instance.Running():
		b.running.Insert(instance.ID)
	case instance.Ending():
		b.idle[instance.ID] = retryNever
	case instance.State == ec2types.InstanceStateNamePending:
		b.idle[instance.ID] = retrySoon
	default:
		b.idle[instance.ID] = retryLater
	}
}

// Spare lets these instances stay wherever they are registered.
func (b *Backends) Spare(refs []instances.Ref) {
	for _, ref := range refs {
		b.idle[ref.ID] = retryNever
	}
}

// nodeGroup gives an instance's only group, or else its one group with the cluster's tag.
func (p *Planner) nodeGroup(instance *instances.Instance, groups secgroup.Groups) (string, bool) {
	ids := instance.SecurityGroups
	if len(ids) > 1 {
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !p.cluster.Uses(groups[id].Tags) })
	}
	if len(ids) != 1 {
		return "", false
	}
	return ids[0], true
}
