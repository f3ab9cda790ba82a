package apps

import (
	"context"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// DaemonSets describes the DaemonSet kind.
func DaemonSets() registry.Definition {
	type set = appsv1.DaemonSet
	return registry.Resource[*set]{
		GroupVersion: appsv1.SchemeGroupVersion, Plural: "daemonsets", List: &appsv1.DaemonSetList{},
		ShortNames: []string{"ds"}, Categories: []string{"all"}, Namespaced: true,

		Default:       defaultDaemonSet,
		PrepareCreate: func(_ context.Context, s *set) { setTemplateGeneration(s, max(templateGeneration(s), 1)) },
		PrepareUpdate: func(_ context.Context, s, old *set) {
			generation := templateGeneration(old)
			if !check.Equal(s.Spec.Template, old.Spec.Template) {
				generation++
			}
			setTemplateGeneration(s, generation)
		},
		Generation: registry.SpecChanged[*set],
		Validate:   check.Object(validateDaemonSet),
		ValidateUpdate: check.Change(func(f check.Field, s, old *set) {
			f.At("spec", "selector").Immutable(s.Spec.Selector, old.Spec.Selector)
		}),
		Status: &registry.Status[*set]{Validate: check.Anew(func(f check.Field, s *set) {
			check.Counts(f.At("status"), map[string]int32{
				"currentNumberScheduled": s.Status.CurrentNumberScheduled, "desiredNumberScheduled": s.Status.DesiredNumberScheduled,
				"updatedNumberScheduled": s.Status.UpdatedNumberScheduled, "numberMisscheduled": s.Status.NumberMisscheduled,
				"numberReady": s.Status.NumberReady, "numberAvailable": s.Status.NumberAvailable, "numberUnavailable": s.Status.NumberUnavailable,
			})
		})},

		Columns: cell.Workload(
			func(s *set) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &s.Spec.Template, s.Spec.Selector
			},
			cell.Int("Desired", func(s *set) int32 { return s.Status.DesiredNumberScheduled }),
			cell.Int("Current", func(s *set) int32 { return s.Status.CurrentNumberScheduled }),
			cell.Int("Ready", func(s *set) int32 { return s.Status.NumberReady }),
			cell.Int("Up-to-date", func(s *set) int32 { return s.Status.UpdatedNumberScheduled }),
			cell.Int("Available", func(s *set) int32 { return s.Status.NumberAvailable }),
			cell.Text("Node Selector", func(s *set) string { return labels.FormatLabels(s.Spec.Template.Spec.NodeSelector) }),
		),
	}
}

// templateGeneration counts the changes of the template. kube-controller-manager labels Pods with it.
func templateGeneration(s *appsv1.DaemonSet) int {
	generation, _ := strconv.Atoi(s.Annotations[appsv1.DeprecatedTemplateGeneration]) // Without one, counting starts afresh.
	return generation
}

func setTemplateGeneration(s *appsv1.DaemonSet, generation int) {
	metav1.SetMetaDataAnnotation(&s.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(generation))
}

func defaultDaemonSet(s *appsv1.DaemonSet) {
	setTemplateGeneration(s, templateGeneration(s))
	strategy := &s.Spec.UpdateStrategy
	fill.Zero(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fill.Nil(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		fill.Nil(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
		fill.Nil(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	fill.Nil(&s.Spec.RevisionHistoryLimit, 10)
	podspec.Default(&s.Spec.Template.Spec)
}

func validateDaemonSet(f check.Field, s *appsv1.DaemonSet) {
	f, strategy := f.At("spec"), s.Spec.UpdateStrategy
	validatePods(f, &s.Spec.Template, s.Spec.Selector)
	check.Counts(f, map[string]int32{"minReadySeconds": s.Spec.MinReadySeconds, "revisionHistoryLimit": *s.Spec.RevisionHistoryLimit})
	check.OneOf(f.At("updateStrategy"), strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType, appsv1.OnDeleteDaemonSetStrategyType)
	if strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		return
	}
	const why = "exactly one of maxUnavailable and maxSurge must be above 0"
	f, rolling := f.At("updateStrategy", "rollingUpdate"), strategy.RollingUpdate
	switch down, extra := f.At("maxUnavailable").Share(rolling.MaxUnavailable), f.At("maxSurge").Share(rolling.MaxSurge); {
	case down != 0 && extra != 0:
		f.At("maxSurge").Invalid(rolling.MaxSurge, why)
	case down == 0 && extra == 0:
		f.At("maxUnavailable").Required(why)
	}
}
