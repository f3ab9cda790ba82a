package disruption

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// wanted adds up the replicas of the Pods' owners. A Pod without one adds nothing.
func (c *controller) wanted(ctx context.Context, pods []*v1.Pod) (int32, error) {
	var total int32
	counted := sets.New[types.UID]()
	for _, pod := range pods {
		ref := metav1.GetControllerOfNoCopy(pod)
		if ref == nil {
			continue
		}
		uid, replicas := ref.UID, int32(0)
		if owner, n := c.cachedOwner(pod); owner != nil {
			replicas = n
			if deployment, n := c.cachedOwner(owner); deployment != nil {
				uid, replicas = deployment.GetUID(), n
			}
		} else if !counted.Has(uid) {
			var err error
			if replicas, err = c.askScale(ctx, pod.Namespace, ref); err != nil {
				return 0, fmt.Errorf("cannot read the scale of the %s %s; without one, minAvailable must be a number: %w", ref.Kind, ref.Name, err)
			}
		}
		if !counted.Has(uid) {
			counted.Insert(uid)
			total += replicas
		}
	}
	return total, nil
}

// cachedOwner gives an object's controller with its replicas, or nil.
func (c *controller) cachedOwner(obj metav1.Object) (metav1.Object, int32) {
	if ref := metav1.GetControllerOfNoCopy(obj); ref != nil && c.scales[ref.Kind] != nil {
		if owner, replicas := c.scales[ref.Kind](obj.GetNamespace(), ref.Name); owner != nil && owner.GetUID() == ref.UID {
			return owner, replicas
		}
	}
	return nil, 0
}

// askScale reads an owner's scale subresource.
func (c *controller) askScale(ctx context.Context, namespace string, ref *metav1.OwnerReference) (int32, error) {
	client, err := c.client()
	if err != nil {
		return 0, err
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	if catalog := c.catalog.Load(); catalog != nil {
		if resource, found := catalog.ForKind(kind); found {
			if replicas, err := client.Replicas(ctx, resource, namespace, ref.Name); err == nil {
				return replicas, nil
			}
		}
	}
	catalog, err := client.Discover(ctx)
	if err != nil {
		return 0, err
	}
	c.catalog.Store(catalog)
	resource, found := catalog.ForKind(kind)
	if !found {
		return 0, errors.New("its kind is unknown")
	}
	return client.Replicas(ctx, resource, namespace, ref.Name)
}
