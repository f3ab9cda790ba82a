// Package volumes binds PersistentVolumeClaims to the volumes that exist, makes
// simulated volumes for the rest, and reclaims them.
package volumes

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// kube-apiserver adds these, to keep what is in use from being deleted.
const (
	claimProtection  = "kubernetes.io/pvc-protection"
	volumeProtection = "kubernetes.io/pv-protection"
)

type controller struct {
	env     component.Env
	pods    *component.Cache[*v1.Pod]
	nodes   *component.Cache[*v1.Node]
	claims  *component.Cache[*v1.PersistentVolumeClaim]
	volumes *component.Cache[*v1.PersistentVolume]
	classes *component.Cache[*storagev1.StorageClass]
	// usersOf finds the Pods that mount a claim, and reservedFor the volumes that
	// name one, or none under "".
	usersOf     func(claim string) []*v1.Pod
	reservedFor func(claim string) []*v1.PersistentVolume
}

// New returns the controller of claims and volumes.
func New(env component.Env) loop.Controller {
	c := &controller{env: env, pods: env.Pods(), nodes: env.Nodes(), claims: env.Claims(), volumes: env.Volumes(), classes: env.StorageClasses()}
	c.usersOf = c.pods.Index("claim", func(pod *v1.Pod) []string {
		names := podstate.Claims(pod)
		for i := range names {
			names[i] = cache.NewObjectName(pod.Namespace, names[i]).String()
		}
		return names
	})
	c.reservedFor = c.volumes.Index("claim", func(pv *v1.PersistentVolume) []string { return []string{claimOf(pv).String()} })
	pending := c.claims.Index("phase", func(claim *v1.PersistentVolumeClaim) []string { return []string{string(claim.Status.Phase)} })

	claims := component.NewQueue(env, "claims", c.syncClaim)
	volumes := component.NewQueue(env, "volumes", c.syncVolume)
	pods := component.NewQueue(env, "ephemeral-volumes", c.syncPod)
	retryPending := func() {
		for _, claim := range pending(string(v1.ClaimPending)) {
			claims.Add(cache.MetaObjectToName(claim))
		}
	}
	c.classes.OnEach(func(*storagev1.StorageClass) { retryPending() })
	c.claims.OnEach(func(claim *v1.PersistentVolumeClaim) {
		claims.Add(cache.MetaObjectToName(claim))
		for _, pv := range c.reservedFor(cache.MetaObjectToName(claim).String()) {
			volumes.Add(pv.Name)
		}
	})
	c.volumes.OnEach(func(pv *v1.PersistentVolume) {
		volumes.Add(pv.Name)
		if pv.Spec.ClaimRef == nil {
			retryPending()
		} else {
			claims.Add(claimOf(pv))
		}
	})
	c.pods.OnEach(func(pod *v1.Pod) {
		for _, name := range podstate.Claims(pod) {
			claims.Add(cache.NewObjectName(pod.Namespace, name))
			pods.Add(cache.MetaObjectToName(pod))
		}
	})
	return loop.Group{claims, volumes, pods}
}

func claimOf(pv *v1.PersistentVolume) cache.ObjectName {
	ref := cmp.Or(pv.Spec.ClaimRef, &v1.ObjectReference{})
	return cache.NewObjectName(ref.Namespace, ref.Name)
}

// syncPod creates the claims of a Pod's ephemeral volumes.
func (c *controller) syncPod(ctx context.Context, name cache.ObjectName) error {
	pod, found := c.pods.Get(name.Namespace, name.Name)
	if !found || pod.DeletionTimestamp != nil {
		return nil
	}
	for _, volume := range pod.Spec.Volumes {
		claimName := ephemeral.VolumeClaimName(pod, &volume)
		if _, exists := c.claims.Get(pod.Namespace, claimName); exists || volume.Ephemeral == nil {
			continue
		}
		template := volume.Ephemeral.VolumeClaimTemplate
		claim := &v1.PersistentVolumeClaim{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		claim.Name, claim.OwnerReferences = claimName, []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind("Pod"))}
		written, err := c.env.Client.CoreV1().PersistentVolumeClaims(pod.Namespace).Create(ctx, claim, metav1.CreateOptions{})
		if err := c.claims.Await(ctx, written, err); err != nil {
			return err
		}
	}
	return nil
}

// syncVolume keeps a volume's phase, and reclaims it once its claim is gone.
func (c *controller) syncVolume(ctx context.Context, name string) error {
	pv, found := c.volumes.Get("", name)
	if !found {
		return nil
	}
	phase, err := c.phaseOf(ctx, pv)
	if err != nil {
		return err
	}
	client, changed := c.env.Client.CoreV1().PersistentVolumes(), *pv
	switch {
	case phase != pv.Status.Phase:
		changed.Status.Phase = phase
		_, err = client.UpdateStatus(ctx, &changed, metav1.UpdateOptions{})
	case pv.DeletionTimestamp != nil && phase != v1.VolumeBound && slices.Contains(pv.Finalizers, volumeProtection):
		changed.Finalizers = component.Without(pv.Finalizers, volumeProtection)
		_, err = client.Update(ctx, &changed, metav1.UpdateOptions{})
	case pv.DeletionTimestamp == nil && phase == v1.VolumeReleased && pv.Spec.PersistentVolumeReclaimPolicy == v1.PersistentVolumeReclaimDelete:
		err = client.Delete(ctx, name, *metav1.NewRVDeletionPrecondition(pv.ResourceVersion))
	}
	return component.IgnoreNotFound(err)
}

func (c *controller) phaseOf(ctx context.Context, pv *v1.PersistentVolume) (v1.PersistentVolumePhase, error) {
	ref := pv.Spec.ClaimRef
	if ref == nil || ref.UID == "" {
		return v1.VolumeAvailable, nil
	}
	claim, found := c.claims.Get(ref.Namespace, ref.Name)
	if !found || claim.UID != ref.UID {
		// A volume is never released on the word of a cache.
		var err error
		if claim, err = c.env.Client.CoreV1().PersistentVolumeClaims(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); err != nil {
			return v1.VolumeReleased, component.IgnoreNotFound(err)
		}
	}
	if claim.UID != ref.UID || cmp.Or(claim.Spec.VolumeName, pv.Name) != pv.Name {
		return v1.VolumeReleased, nil
	}
	return v1.VolumeBound, nil
}
