package controllers

import (
	"context"
	"net/netip"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// The reasons of the NetworkUnavailable conditions that are ours to change.
const (
	reasonRouted   = "RouteCreated"
	reasonUnrouted = "NoRouteCreated"
)

// PodCIDRs gives a Node's pod CIDRs, which the API server has validated.
func PodCIDRs(node *v1.Node) []netip.Prefix {
	var cidrs []netip.Prefix
	for _, text := range node.Spec.PodCIDRs {
		if cidr, err := netip.ParsePrefix(text); err == nil {
			cidrs = append(cidrs, cidr.Masked())
		}
	}
	return cidrs
}

// AwaitsNetwork reports whether a Node is still to be marked as having a pod
// network. What a network plugin says of it is left alone.
func AwaitsNetwork(node *v1.Node) bool {
	_, now := nodeutil.GetNodeCondition(&node.Status, v1.NodeNetworkUnavailable)
	return now == nil || (now.Status != v1.ConditionFalse && now.Reason == reasonUnrouted)
}

// PlanNetworkAvailable adds the change, if one is needed, that marks a Node's
// pod network as working.
func PlanNetworkAvailable(plan *cloudprovider.Plan, client kubernetes.Interface, node *v1.Node, after ...*cloudprovider.Change) {
	if !AwaitsNetwork(node) {
		return
	}
	plan.Add(cloudprovider.Change{
		Verb: cloudprovider.Update, Resource: "Node " + node.Name, Detail: "NetworkUnavailable=False",
		Do: func(ctx context.Context) error {
			return NewNodeWriter(client, node).AnyVersion().SetCondition(ctx, v1.NodeCondition{
				Type: v1.NodeNetworkUnavailable, Status: v1.ConditionFalse,
				Reason: reasonRouted, Message: "The cloud routes the pod CIDRs to this Node",
			})
		},
	}, after...)
}

// MarkNetworkUnavailable records that a Node lacks a route.
func MarkNetworkUnavailable(ctx context.Context, client kubernetes.Interface, node *v1.Node) error {
	if _, now := nodeutil.GetNodeCondition(&node.Status, v1.NodeNetworkUnavailable); now != nil && now.Status == v1.ConditionTrue {
		return nil
	}
	return NewNodeWriter(client, node).AnyVersion().SetCondition(ctx, v1.NodeCondition{
		Type: v1.NodeNetworkUnavailable, Status: v1.ConditionTrue,
		Reason: reasonUnrouted, Message: "A route to this Node could not be created; see its Events",
	})
}
