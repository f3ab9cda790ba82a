// Package cloudprovider is the contract between Isobar's controllers and a cloud.
//
// A provider answers questions and plans changes. The controllers decide when
// to ask, apply the plans and talk to the cluster. Every method may be called
// from several goroutines at once, and returns soon after its context ends.
// Errors tell the controller what to do next: see [InstanceNotFound],
// [Invalid], [Pending], [Throttled] and [Refused].
package cloudprovider

import (
	"context"
)

// Interface is one cloud, as one cluster sees it. A provider that lacks a
// capability returns false for it.
//
// An Interface may also implement [PodCIDRSource] and [InstanceTagger].
type Interface interface {
	Instances() Instances
	Zones() (Zones, bool)
	LoadBalancers() (LoadBalancers, bool)
	Routes() (Routes, bool)
}

// Zones tells where the cluster's instances can be. A provider without it sets
// [Instance.Region] instead.
type Zones interface {
	// List gives the cluster's zones. The controller remembers the answer, and
	// asks again when an instance is in a zone that it does not know.
	List(ctx context.Context) ([]Zone, error)
}

// Zone is one failure domain of a region.
type Zone struct {
	Name   string
	Region string
	// Labels go on each new Node of the zone, under the rules of [Instance.Labels].
	Labels map[string]string
}
