package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	cloudapi "k8s.io/cloud-provider/api"
	nodehelpers "k8s.io/cloud-provider/node/helpers"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
)

// plan gives the writes that a Node needs. With an error, the plan still holds
// those that do not depend on the cloud.
func (c *Controller) plan(node *v1.Node, found observed) (*cloudprovider.Plan, error) {
	plan := &cloudprovider.Plan{}
	writer := controllers.NewNodeWriter(c.env.Client, node)
	update := func(detail string, do func(context.Context) error, after *cloudprovider.Change) *cloudprovider.Change {
		return plan.Add(cloudprovider.Change{Verb: cloudprovider.Update, Resource: "Node " + node.Name, Detail: detail, Do: do}, after)
	}

	var addressed *cloudprovider.Change
	addresses, err := wantedAddresses(node, found)
	if err == nil && !slices.Equal(byType(addresses), byType(node.Status.Addresses)) {
		detail := fmt.Sprintf("addresses %s -> %s", addressList(node.Status.Addresses), addressList(addresses))
		addressed = update(detail, func(ctx context.Context) error { return writer.SetAddresses(ctx, addresses) }, nil)
	}

	if !initializing(node) {
		if twins := staleTwins(node.Labels); len(twins) > 0 {
			update("labels "+labels.FormatLabels(twins), func(ctx context.Context) error {
				return writer.Edit(ctx, controllers.NodeEdit{Labels: twins})
			}, addressed)
		}
		return plan, err
	}
	if err != nil {
		return plan, err
	}

	// One write stores the rest and lifts the taint, so no Pod can land on a
	// Node that lacks any of it.
	edit := controllers.NodeEdit{
		ProviderID: cmp.Or(node.Spec.ProviderID, found.instance.ProviderID),
		Labels:     initialLabels(node, found),
		Taints:     controllers.WithoutTaint(node, cloudprovider.UninitializedTaint),
	}
	if edit.ProviderID == "" {
		return plan, cloudprovider.WithRemedy(errors.New("neither the Node nor the cloud gives a provider ID"), "start its kubelet with --provider-id")
	}
	for _, warning := range found.warnings {
		plan.Warn(warning.Reason, "%s", warning.Message)
	}
	detail := fmt.Sprintf("provider ID %s, labels %s, remove the uninitialized taint", edit.ProviderID, labels.FormatLabels(edit.Labels))
	update(detail, func(ctx context.Context) error {
		if err := writer.Edit(ctx, edit); err != nil {
			return err
		}
		c.recordInitialized(node, found.warnings)
		return nil
	}, addressed)
	return plan, nil
}

func wantedAddresses(node *v1.Node, found observed) ([]v1.NodeAddress, error) {
	if found.err != nil {
		return nil, found.err
	}
	addresses := slices.Clone(found.instance.Addresses)
	provided, pinned := node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr]
	// A stopped instance may list nothing, and its Node keeps what it had.
	if len(addresses) == 0 && (!pinned || !initializing(node)) {
		return node.Status.Addresses, nil
	}
	isHostname := func(address v1.NodeAddress) bool { return address.Type == v1.NodeHostName }
	if !slices.ContainsFunc(addresses, isHostname) {
		for _, address := range node.Status.Addresses {
			if isHostname(address) {
				addresses = append(addresses, address)
			}
		}
	}
	if !pinned {
		return addresses, nil
	}
	addresses, err := nodehelpers.GetNodeAddressesFromNodeIP(provided, addresses)
	if err != nil {
		return nil, cloudprovider.WithRemedy(fmt.Errorf("annotation %s: %w", cloudapi.AnnotationAlphaProvidedIPAddr, err),
			"give the kubelet's --node-ip one of "+addressList(found.instance.Addresses))
	}
	return addresses, nil
}

// byType moves each address up to the first of its type. Readers pick the first
// of a type, so that changes no meaning; and other writers' patches store lists so.
func byType(addresses []v1.NodeAddress) []v1.NodeAddress {
	first := func(of v1.NodeAddress) int {
		return slices.IndexFunc(addresses, func(address v1.NodeAddress) bool { return address.Type == of.Type })
	}
	return slices.SortedStableFunc(slices.Values(addresses), func(a, b v1.NodeAddress) int { return first(a) - first(b) })
}

func addressList(addresses []v1.NodeAddress) string {
	texts := make([]string, len(addresses))
	for i, address := range addresses {
		texts[i] = string(address.Type) + "=" + address.Address
	}
	return "[" + strings.Join(texts, " ") + "]"
}
