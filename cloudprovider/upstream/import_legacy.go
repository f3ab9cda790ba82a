package upstream

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	k8scloud "k8s.io/cloud-provider"
)

// legacyInstances makes InstancesV2 out of the older Instances and Zones.
type legacyInstances struct {
	cloud     k8scloud.Interface
	instances k8scloud.Instances
}

func (l legacyInstances) providerID(ctx context.Context, node *v1.Node) (string, error) {
	if node.Spec.ProviderID != "" {
		return node.Spec.ProviderID, nil
	}
	return k8scloud.GetInstanceProviderID(ctx, l.cloud, types.NodeName(node.Name))
}

func (l legacyInstances) InstanceExists(ctx context.Context, node *v1.Node) (bool, error) {
	id, err := l.providerID(ctx, node)
	if err != nil {
		return false, err
	}
	return l.instances.InstanceExistsByProviderID(ctx, id)
}

func (l legacyInstances) InstanceShutdown(ctx context.Context, node *v1.Node) (bool, error) {
	id, err := l.providerID(ctx, node)
	if err != nil {
		return false, err
	}
	return l.instances.InstanceShutdownByProviderID(ctx, id)
}

func (l legacyInstances) InstanceMetadata(ctx context.Context, node *v1.Node) (*k8scloud.InstanceMetadata, error) {
	id, err := l.providerID(ctx, node)
	if err != nil && !errors.Is(err, k8scloud.NotImplemented) {
		return nil, err
	}
	metadata, name := &k8scloud.InstanceMetadata{ProviderID: id}, types.NodeName(node.Name)
	if metadata.NodeAddresses, err = byIDOrName(ctx, id, name, l.instances.NodeAddressesByProviderID, l.instances.NodeAddresses); err != nil {
		return nil, err
	}
	if metadata.InstanceType, err = byIDOrName(ctx, id, name, l.instances.InstanceTypeByProviderID, l.instances.InstanceType); err != nil {
		return nil, err
	}
	if zones, ok := l.cloud.Zones(); ok {
		zone, err := byIDOrName(ctx, id, name, zones.GetZoneByProviderID, zones.GetZoneByNodeName)
		if err != nil {
			return nil, err
		}
		metadata.Zone, metadata.Region = zone.FailureDomain, zone.Region
	}
	return metadata, nil
}

// byIDOrName serves providers that implement only one of each pair of methods.
func byIDOrName[T any](ctx context.Context, id string, name types.NodeName,
	byID func(context.Context, string) (T, error), byName func(context.Context, types.NodeName) (T, error),
) (T, error) {
	value, idErr := byID(ctx, id)
	if idErr == nil {
		return value, nil
	}
	value, err := byName(ctx, name)
	if err != nil {
		err = errors.Join(idErr, err)
	}
	return value, err
}
