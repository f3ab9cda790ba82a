package cloudprovider

import (
	"context"
	"net/netip"

	v1 "k8s.io/api/core/v1"
)

// Instances finds the machines behind Nodes.
type Instances interface {
	// Lookup gives one result per Node, in order. It goes by provider ID where
	// the Node has one and by name otherwise, and never answers from a cache.
	// One bad Node must not fail the others, however many there are.
	//
	// A result's error is [InstanceNotFound] only on proof, [ErrNotOurs] for a
	// Node of another provider, region or project, and [ErrHandledElsewhere]
	// for one that asked to be left alone.
	Lookup(ctx context.Context, nodes []Node) []InstanceResult
}

// InstanceResult is an Instance, or the reason why there is none.
type InstanceResult struct {
	Instance Instance
	Err      error
	// Warnings become Events on a Node that is initializing.
	Warnings []Warning
}

// Instance is a machine in the cloud.
type Instance struct {
	ProviderID string
	Type       string
	Zone       string
	// Region is read only from providers that have no [Zones].
	Region string
	State  InstanceState
	// Addresses replace the Node's, in this order.
	Addresses []v1.NodeAddress
	// Labels are read only for a Node that is initializing, so a provider can
	// skip the calls that they cost for any other. They overwrite nothing, and
	// keys under kubernetes.io and k8s.io are dropped.
	Labels map[string]string
	// PodCIDRs are the ranges that the cloud sends to this instance, if any.
	PodCIDRs []netip.Prefix
}

// InstanceState is what an instance's state means for its Node.
type InstanceState int

// The states of an instance.
const (
	// InstanceRunning also covers the way to and from running.
	InstanceRunning InstanceState = iota
	// InstanceStopped can start again. Its Node is tainted and kept.
	InstanceStopped
	// InstanceDestroyed can never run again. Its Node is deleted.
	InstanceDestroyed
)

// PodCIDRSource is a provider whose controller manager hands out pod CIDRs when
// given --allocate-node-cidrs. For any other provider that flag does nothing.
type PodCIDRSource interface {
	AllocatesPodCIDRs() bool
}

// InstanceTagger is a provider that can put tags on instances. Both methods
// give one error per Node, in order, and nil where they succeeded.
type InstanceTagger interface {
	TagInstances(ctx context.Context, nodes []Node, tags map[string]string) []error
	UntagInstances(ctx context.Context, nodes []Node, tags map[string]string) []error
}
