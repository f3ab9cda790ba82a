package apps

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// StatefulSets describes the StatefulSet kind.
func StatefulSets() registry.Definition {
	type set = appsv1.StatefulSet
	return registry.Resource[*set]{
		GroupVersion: appsv1.SchemeGroupVersion, Plural: "statefulsets", List: &appsv1.StatefulSetList{},
		ShortNames: []string{"sts"}, Categories: []string{"all"}, Namespaced: true,

		ValidName:  apivalidation.NameIsDNSLabel,
		Default:    defaultStatefulSet,
		Generation: registry.SpecChanged[*set],
		Validate:   check.Object(validateStatefulSet),
		ValidateUpdate: check.Change(func(f check.Field, s, old *set) {
			fixed := check.Changed(&s.Spec, &old.Spec, "replicas", "ordinals", "template", "updateStrategy",
				"revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy", "minReadySeconds")
			if len(fixed) > 0 {
				f.At("spec").Forbidden("cannot change " + strings.Join(fixed, ", "))
			}
		}),
		Status: &registry.Status[*set]{Validate: check.Anew(func(f check.Field, s *set) {
			podspec.ValidateReplicaCounts(f.At("status"), s.Status.Replicas, s.Status.ReadyReplicas, s.Status.AvailableReplicas,
				map[string]int32{"currentReplicas": s.Status.CurrentReplicas, "updatedReplicas": s.Status.UpdatedReplicas})
		})},
		Scale: &registry.Scale[*set]{
			Replicas: func(s *set) *int32 { return s.Spec.Replicas },
			Status:   func(s *set) autoscalingv1.ScaleStatus { return scaleStatus(s.Status.Replicas, s.Spec.Selector) },
		},

		Columns: append(
			registry.Columns(cell.Text("Ready", func(s *set) string { return cell.Ratio(s.Status.ReadyReplicas, *s.Spec.Replicas) })),
			cell.Containers(func(s *set) *corev1.PodTemplateSpec { return &s.Spec.Template })...),
	}
}

const (
	retainClaims = appsv1.RetainPersistentVolumeClaimRetentionPolicyType
	deleteClaims = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
)

func defaultStatefulSet(s *appsv1.StatefulSet) {
	spec := &s.Spec
	fill.Nil(&spec.Replicas, 1)
	fill.Nil(&spec.RevisionHistoryLimit, 10)
	fill.Zero(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fill.Nil(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		fill.Nil(&strategy.RollingUpdate.Partition, 0)
	}
	fill.Nil(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill.Zero(&spec.PersistentVolumeClaimRetentionPolicy.WhenDeleted, retainClaims)
	fill.Zero(&spec.PersistentVolumeClaimRetentionPolicy.WhenScaled, retainClaims)
	podspec.Default(&spec.Template.Spec)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		claim.APIVersion, claim.Kind = "v1", "PersistentVolumeClaim"
		podspec.DefaultClaim(claim)
	}
}

func validateStatefulSet(f check.Field, s *appsv1.StatefulSet) {
	f, spec := f.At("spec"), &s.Spec
	validatePods(f, withClaims(spec), spec.Selector)
	check.Each(f.At("volumeClaimTemplates"), spec.VolumeClaimTemplates, func(f check.Field, claim *corev1.PersistentVolumeClaim) {
		podspec.ValidateClaimSpec(f.At("spec"), &claim.Spec)
	})
	check.Counts(f, map[string]int32{"replicas": *spec.Replicas, "minReadySeconds": spec.MinReadySeconds})
	if spec.Ordinals != nil {
		check.AtLeast(f.At("ordinals", "start"), &spec.Ordinals.Start, 0)
	}
	f.At("serviceName").May(spec.ServiceName, content.IsDNS1123Label)
	if policy := spec.PodManagementPolicy; policy != appsv1.OrderedReadyPodManagement && policy != appsv1.ParallelPodManagement {
		f.At("podManagementPolicy").Invalid(policy, "must be OrderedReady or Parallel")
	}
	retention := spec.PersistentVolumeClaimRetentionPolicy
	check.OneOf(f.At("persistentVolumeClaimRetentionPolicy", "whenDeleted"), retention.WhenDeleted, retainClaims, deleteClaims)
	check.OneOf(f.At("persistentVolumeClaimRetentionPolicy", "whenScaled"), retention.WhenScaled, retainClaims, deleteClaims)

	f, rolling := f.At("updateStrategy"), spec.UpdateStrategy.RollingUpdate
	switch strategy := spec.UpdateStrategy.Type; {
	case strategy != appsv1.RollingUpdateStatefulSetStrategyType && strategy != appsv1.OnDeleteStatefulSetStrategyType:
		f.Invalid(strategy, "the type must be RollingUpdate or OnDelete")
	case rolling == nil:
	case strategy == appsv1.OnDeleteStatefulSetStrategyType:
		f.At("rollingUpdate").Invalid(rolling, "has no place in the strategy OnDelete")
	default:
		check.AtLeast(f.At("rollingUpdate", "partition"), rolling.Partition, 0)
		f.At("rollingUpdate", "maxUnavailable").Share(rolling.MaxUnavailable)
	}
}

// withClaims gives the template as the controller will use it, with a volume for each claim.
func withClaims(spec *appsv1.StatefulSetSpec) *corev1.PodTemplateSpec {
	template := spec.Template.DeepCopy()
	for _, claim := range spec.VolumeClaimTemplates {
		volumes := slices.DeleteFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name })
		template.Spec.Volumes = append(volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
		}})
	}
	return template
}
