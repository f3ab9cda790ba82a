package statefulset

import (
	"context"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
)

// claimRecheck is how often an ordinal looks whether its old claims have gone.
const claimRecheck = time.Second

// newPod gives the Pod of an ordinal, with its stable name, host name and claims.
func (c *controller) newPod(r *roster, ordinal int) (*v1.Pod, error) {
	revision := r.update
	if ordinal < r.partition {
		revision = r.current
	}
	template, err := owned.TemplateOf(revision)
	if err != nil {
		return nil, err
	}
	pod := c.pods.New(r.StatefulSet, template)
	pod.Name = r.podName(ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, r.Spec.ServiceName
	pod.Labels = labels.Merge(pod.Labels, labels.Set{
		appsv1.StatefulSetRevisionLabel: revision.Name,
		appsv1.StatefulSetPodNameLabel:  pod.Name,
		appsv1.PodIndexLabel:            strconv.Itoa(ordinal),
	})
	for _, claim := range r.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = append(
			slices.DeleteFunc(pod.Spec.Volumes, func(volume v1.Volume) bool { return volume.Name == claim.Name }),
			v1.Volume{Name: claim.Name, VolumeSource: v1.VolumeSource{
				PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: r.claimName(&claim, ordinal)},
			}})
	}
	return pod, nil
}

func (r *roster) claimName(template *v1.PersistentVolumeClaim, ordinal int) string {
	return template.Name + "-" + r.podName(ordinal)
}

// missingClaims gives the claims to create for an ordinal. The ordinal is not
// usable while a claim of its last Pod is on its way out.
func (c *controller) missingClaims(r *roster, ordinal int) (missing []*v1.PersistentVolumeClaim, usable bool) {
	for _, template := range r.Spec.VolumeClaimTemplates {
		name := r.claimName(&template, ordinal)
		claim, found := c.claims.Get(r.Namespace, name)
		if found && (claim.DeletionTimestamp != nil || slices.ContainsFunc(claim.OwnerReferences, r.refersToPod(ordinal))) {
			c.After(r.StatefulSet, claimRecheck)
			return nil, false
		}
		if !found {
			claim = &v1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: labels.Merge(template.Labels, r.Spec.Selector.MatchLabels), Annotations: template.Annotations,
			}}
			claim.OwnerReferences = c.claimOwners(r, ordinal, claim)
			missing = append(missing, claim)
		}
	}
	return missing, true
}

func (r *roster) refersToPod(ordinal int) func(metav1.OwnerReference) bool {
	return func(ref metav1.OwnerReference) bool { return ref.Kind == "Pod" && ref.Name == r.podName(ordinal) }
}

// settleClaims gives the claims the owners that the retention policy asks for,
// and so leaves their deletion to the garbage collector.
func (c *controller) settleClaims(ctx context.Context, r *roster) error {
	for ordinal := range r.pods {
		for _, template := range r.Spec.VolumeClaimTemplates {
			claim, found := c.claims.Get(r.Namespace, r.claimName(&template, ordinal))
			if !found {
				continue
			}
			changed := *claim
			if changed.OwnerReferences = c.claimOwners(r, ordinal, claim); equality.Semantic.DeepEqual(changed.OwnerReferences, claim.OwnerReferences) {
				continue
			}
			if _, err := c.claims.Update(ctx, &changed); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *controller) claimOwners(r *roster, ordinal int, claim *v1.PersistentVolumeClaim) []metav1.OwnerReference {
	const remove = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	policy := ptr.Deref(r.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	others := slices.DeleteFunc(owned.RefsWithout(claim, r), r.refersToPod(ordinal))
	switch {
	case slices.ContainsFunc(others, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }):
		return others
	case policy.WhenScaled == remove && !r.wants(ordinal):
		return append(others, *metav1.NewControllerRef(r.pods[ordinal], v1.SchemeGroupVersion.WithKind("Pod")))
	case policy.WhenDeleted == remove:
		return append(others, c.Refs(r.StatefulSet)...)
	}
	return others
}
