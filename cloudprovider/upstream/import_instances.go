package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	k8scloud "k8s.io/cloud-provider"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// lookupWorkers is modest, because few upstream providers pace their calls.
const lookupWorkers = 10

type importedInstances struct{ *imported }

func (c importedInstances) Lookup(ctx context.Context, nodes []cloudprovider.Node) []cloudprovider.InstanceResult {
	results := make([]cloudprovider.InstanceResult, len(nodes))
	source, err := c.source(ctx)
	loop.Each(len(nodes), lookupWorkers, func(i int) error {
		if results[i].Err = cmp.Or(err, ctx.Err()); results[i].Err == nil {
			results[i].Instance, results[i].Err = c.lookup(ctx, source, nodes[i])
		}
		return nil
	})
	// Only now is every scheme of this batch known.
	for i, node := range nodes {
		if err == nil && results[i].Err != nil && c.foreign(node.ProviderID) {
			// The cause stays text, so that it cannot pass for InstanceNotFound.
			results[i].Err = fmt.Errorf("provider ID %q: %w (%s)", node.ProviderID, cloudprovider.ErrNotOurs, results[i].Err.Error())
		}
	}
	return results
}

func (c importedInstances) source(ctx context.Context) (k8scloud.InstancesV2, error) {
	if err := c.ready(ctx); err != nil {
		return nil, err
	}
	if instances, ok := c.cloud.InstancesV2(); ok {
		return instances, nil
	}
	if instances, ok := c.cloud.Instances(); ok {
		return legacyInstances{c.cloud, instances}, nil
	}
	return nil, fmt.Errorf("the provider has no instances: %w", cloudprovider.ErrHandledElsewhere)
}

// foreign guards the Nodes of other providers, of which upstream's interface can
// only say that they do not exist. A scheme need not be the provider's name.
func (c importedInstances) foreign(providerID string) bool {
	scheme, _, hasScheme := strings.Cut(providerID, "://")
	_, recognised := c.schemes.Load(scheme)
	return hasScheme && !recognised && scheme != c.cloud.ProviderName()
}

// lookup takes only InstanceExists as proof of absence, as upstream's
// controllers do: some providers have no metadata for a stopped instance.
func (c importedInstances) lookup(ctx context.Context, source k8scloud.InstancesV2, given cloudprovider.Node) (cloudprovider.Instance, error) {
	var none cloudprovider.Instance
	node := c.apiNode(given).DeepCopy()
	metadata, metadataErr := source.InstanceMetadata(ctx, node)
	if metadataErr == nil && metadata != nil {
		node.Spec.ProviderID = cmp.Or(node.Spec.ProviderID, metadata.ProviderID)
	}
	switch exists, err := source.InstanceExists(ctx, node); {
	case errors.Is(err, k8scloud.NotImplemented):
	case errors.Is(err, k8scloud.InstanceNotFound), err == nil && !exists:
		return none, cloudprovider.InstanceNotFound
	case err != nil:
		return none, importError(cmp.Or(metadataErr, err))
	}
	stopped, err := source.InstanceShutdown(ctx, node)
	if err != nil && !errors.Is(err, k8scloud.NotImplemented) {
		return none, importError(cmp.Or(metadataErr, err))
	}

	switch {
	case metadataErr != nil && stopped && !given.Initializing:
		metadata = &k8scloud.InstanceMetadata{NodeAddresses: given.Addresses}
	case metadataErr != nil:
		return none, importError(metadataErr)
	case metadata == nil:
		return none, cloudprovider.ErrHandledElsewhere
	}
	return c.describe(node, metadata, stopped), nil
}

func (c importedInstances) describe(node *v1.Node, metadata *k8scloud.InstanceMetadata, stopped bool) cloudprovider.Instance {
	instance := cloudprovider.Instance{
		ProviderID: node.Spec.ProviderID, Type: metadata.InstanceType, Zone: metadata.Zone, Region: metadata.Region,
		Addresses: metadata.NodeAddresses, Labels: metadata.AdditionalLabels,
	}
	if stopped {
		instance.State = cloudprovider.InstanceStopped
	}
	scheme, _, _ := strings.Cut(instance.ProviderID, "://")
	c.schemes.LoadOrStore(scheme, true)
	return instance
}
