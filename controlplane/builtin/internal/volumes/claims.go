package volumes

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/defaultclass"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

const (
	driver = "isobar-k8s.github.io"
)

// syncClaim makes one write, whose event brings on the next.
func (c *controller) syncClaim(ctx context.Context, name cache.ObjectName) error {
	claim, found := c.claims.Get(name.Namespace, name.Name)
	if !found {
		return nil
	}
	changed := claim.DeepCopy()
	switch {
	case claim.DeletionTimestamp != nil:
		if !slices.ContainsFunc(c.usersOf(name.String()), func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" && !podstate.Finished(pod) }) {
			changed.Finalizers = component.Without(claim.Finalizers, claimProtection)
		}
	case claim.Annotations[volume.AnnBindCompleted] != "":
		return c.report(ctx, changed)
	case claim.Spec.VolumeName == "" && !volume.PersistentVolumeClaimHasClass(claim) && c.defaultClass() != nil:
		changed.Spec.StorageClassName = c.defaultClass()
	default:
		pv, err := c.reserve(ctx, claim)
		if pv == nil {
			return err
		}
		changed.Spec.VolumeName = pv.Name
		metav1.SetMetaDataAnnotation(&changed.ObjectMeta, volume.AnnBindCompleted, "yes")
	}
	if equality.Semantic.DeepEqual(claim, changed) {
		return nil
	}
	written, err := c.env.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).Update(ctx, changed, metav1.UpdateOptions{})
	return component.IgnoreNotFound(c.claims.Await(ctx, written, err))
}

// report shows a claim's volume in its status. A volume grows at once.
func (c *controller) report(ctx context.Context, claim *v1.PersistentVolumeClaim) error {
	before := claim.Status
	claim.Status.Phase = v1.ClaimLost
	if pv, found := c.volumes.Get("", claim.Spec.VolumeName); found && volume.IsVolumeBoundToClaim(pv, claim) {
		claim.Status.Phase, claim.Status.AccessModes, claim.Status.Capacity = v1.ClaimBound, pv.Spec.AccessModes, pv.Spec.Capacity
		if wanted := claim.Spec.Resources.Requests; wanted.Storage().Cmp(*pv.Spec.Capacity.Storage()) > 0 {
			grown := *pv
			grown.Spec.Capacity = wanted
			_, err := c.env.Client.CoreV1().PersistentVolumes().Update(ctx, &grown, metav1.UpdateOptions{})
			return err
		}
	}
	if equality.Semantic.DeepEqual(before, claim.Status) {
		return nil
	}
	_, err := c.env.Client.CoreV1().PersistentVolumeClaims(claim.Namespace).UpdateStatus(ctx, claim, metav1.UpdateOptions{})
	return component.IgnoreNotFound(err)
}

func (c *controller) defaultClass() *string {
	return defaultclass.Among(c.classes.All(), defaultclass.StorageAnnotation)
}

// reserve gives a volume that names the claim, or nil if there can be none yet.
func (c *controller) reserve(ctx context.Context, claim *v1.PersistentVolumeClaim) (*v1.PersistentVolume, error) {
	pv, err := c.choose(claim)
	if pv == nil {
		return nil, err
	}
	client, isNew := c.env.Client.CoreV1().PersistentVolumes(), pv.UID == ""
	pv, changed, err := volume.GetBindVolumeToClaim(pv, claim)
	switch {
	case err != nil || !changed:
		return pv, err
	case isNew:
		pv, err = client.Create(ctx, pv, metav1.CreateOptions{})
	default:
		pv, err = client.Update(ctx, pv, metav1.UpdateOptions{})
	}
	if err := c.volumes.Await(ctx, pv, err); err != nil {
		return nil, err
	}
	return pv, nil
}

// choose gives the volume that suits a claim, which may have yet to be created.
func (c *controller) choose(claim *v1.PersistentVolumeClaim) (*v1.PersistentVolume, error) {
	className := volume.GetPersistentVolumeClaimClass(claim)
	class, classExists := c.classes.Get("", className)
	node, _ := c.nodes.Get("", claim.Annotations[volume.AnnSelectedNode])
	waits := classExists && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer && node == nil
	candidates := slices.DeleteFunc(append(c.reservedFor(cache.MetaObjectToName(claim).String()), c.reservedFor("")...), func(pv *v1.PersistentVolume) bool {
		return !volume.CheckAccessModes(claim, pv) || cmp.Or(claim.Spec.VolumeName, pv.Name) != pv.Name
	})
	match, err := volume.FindMatchingVolume(claim, candidates, node, nil, waits && claim.Spec.VolumeName == "", true)
	unsettled := slices.ContainsFunc(candidates, func(pv *v1.PersistentVolume) bool { return pv.Status.Phase == v1.VolumePending })
	switch {
	case match != nil || err != nil || waits || unsettled:
		return match, err
	case claim.Spec.VolumeName != "":
		c.env.Recorder.Eventf(claim, v1.EventTypeWarning, "FailedBinding", "The volume %s is missing, taken or unsuitable", claim.Spec.VolumeName)
	case !volume.PersistentVolumeClaimHasClass(claim):
		return provision(claim, &storagev1.StorageClass{}, nil), nil
	case !classExists && className != "":
		c.env.Recorder.Eventf(claim, v1.EventTypeWarning, "ProvisioningFailed", "There is no StorageClass %q; create it, or leave storageClassName out", className)
	case !classExists || class.Provisioner == volume.NotSupportedProvisioner:
		c.env.Recorder.Event(claim, v1.EventTypeNormal, "FailedBinding", "No free volume suits the claim, and its class makes none")
	default:
		return provision(claim, class, node), nil
	}
	return nil, nil
}

// provision gives a simulated volume, tied to the zone of the Node if any.
func provision(claim *v1.PersistentVolumeClaim, class *storagev1.StorageClass, node *v1.Node) *v1.PersistentVolume {
	name := "pvc-" + string(claim.UID)
	pv := &v1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{volume.AnnDynamicallyProvisioned: driver}},
		Spec: v1.PersistentVolumeSpec{
			Capacity:                      claim.Spec.Resources.Requests,
			AccessModes:                   claim.Spec.AccessModes,
			VolumeMode:                    claim.Spec.VolumeMode,
			StorageClassName:              class.Name,
			PersistentVolumeReclaimPolicy: ptr.Deref(class.ReclaimPolicy, v1.PersistentVolumeReclaimDelete),
			PersistentVolumeSource:        v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
		},
	}
	if node != nil && node.Labels[v1.LabelTopologyZone] != "" {
		pv.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
			MatchExpressions: []v1.NodeSelectorRequirement{
				{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{node.Labels[v1.LabelTopologyZone]}},
			},
		}}}}
	}
	return pv
}
