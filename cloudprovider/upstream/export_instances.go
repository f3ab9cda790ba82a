package upstream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	k8scloud "k8s.io/cloud-provider"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

type exportedInstances struct{ cloud cloudprovider.Interface }

// lookup gives no instance and no error for a Node that is for others to manage.
func (e exportedInstances) lookup(ctx context.Context, node *v1.Node) (*cloudprovider.Instance, error) {
	result := e.cloud.Instances().Lookup(ctx, []cloudprovider.Node{cloudprovider.NodeOf(node)})[0]
	switch {
	case errors.Is(result.Err, cloudprovider.ErrNotOurs), errors.Is(result.Err, cloudprovider.ErrHandledElsewhere):
		return nil, nil
	case result.Err != nil:
		return nil, exportError(result.Err)
	case result.Instance.State == cloudprovider.InstanceDestroyed:
		return nil, k8scloud.InstanceNotFound
	}
	return &result.Instance, nil
}

func (e exportedInstances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	_, err := e.lookup(ctx, node)
	if errors.Is(err, k8scloud.InstanceNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (e exportedInstances) InstanceShutdown(ctx context.Context, node *v1.Node) (bool, error) {
	instance, err := e.lookup(ctx, node)
	return instance != nil && instance.State == cloudprovider.InstanceStopped, err
}

func (e exportedInstances) InstanceMetadata(ctx context.Context, node *v1.Node) (*k8scloud.InstanceMetadata, error) {
	instance, err := e.lookup(ctx, node)
	initializing := cloudprovider.NodeOf(node).Initializing
	switch {
	case err != nil || (instance == nil && initializing):
		return nil, err
	case instance == nil:
		// Upstream's node controller takes nil metadata only for a new Node.
		return nil, k8scloud.ImplementedElsewhere
	}
	metadata := &k8scloud.InstanceMetadata{
		ProviderID: instance.ProviderID, InstanceType: instance.Type, NodeAddresses: instance.Addresses,
		Zone: instance.Zone, Region: instance.Region, AdditionalLabels: map[string]string{},
	}
	if initializing {
		if err := e.addZone(ctx, metadata); err != nil {
			return nil, err
		}
	}
	maps.Copy(metadata.AdditionalLabels, instance.Labels)
	return metadata, nil
}

func (e exportedInstances) addZone(ctx context.Context, metadata *k8scloud.InstanceMetadata) error {
	zones, ok := e.cloud.Zones()
	if !ok || metadata.Zone == "" {
		return nil
	}
	listed, err := zones.List(ctx)
	if err != nil {
		return exportError(err)
	}
	i := slices.IndexFunc(listed, func(zone cloudprovider.Zone) bool { return zone.Name == metadata.Zone })
	if i < 0 {
		return fmt.Errorf("the instance is in zone %s, which the provider does not list", metadata.Zone)
	}
	metadata.Region = listed[i].Region
	maps.Copy(metadata.AdditionalLabels, listed[i].Labels)
	return nil
}
