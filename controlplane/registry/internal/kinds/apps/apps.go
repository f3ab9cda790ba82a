// Package apps describes the kinds of the group apps.
package apps

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// ReplicaSets describes the ReplicaSet kind.
func ReplicaSets() registry.Definition {
	type set = appsv1.ReplicaSet
	return registry.Resource[*set]{
		GroupVersion: appsv1.SchemeGroupVersion, Plural: "replicasets", List: &appsv1.ReplicaSetList{},
		ShortNames: []string{"rs"}, Categories: []string{"all"}, Namespaced: true,

		Default: func(s *set) {
			fill.Nil(&s.Spec.Replicas, 1)
			podspec.Default(&s.Spec.Template.Spec)
		},
		Generation: registry.SpecChanged[*set],
		Validate: check.Object(func(f check.Field, s *set) {
			validatePods(f.At("spec"), &s.Spec.Template, s.Spec.Selector)
			check.Counts(f.At("spec"), map[string]int32{"replicas": *s.Spec.Replicas, "minReadySeconds": s.Spec.MinReadySeconds})
		}),
		ValidateUpdate: check.Change(func(f check.Field, s, old *set) {
			f.At("spec", "selector").Immutable(s.Spec.Selector, old.Spec.Selector)
		}),
		Status: &registry.Status[*set]{Validate: check.Anew(func(f check.Field, s *set) {
			podspec.ValidateReplicaCounts(f.At("status"), s.Status.Replicas, s.Status.ReadyReplicas, s.Status.AvailableReplicas,
				map[string]int32{"fullyLabeledReplicas": s.Status.FullyLabeledReplicas})
		})},
		Scale: &registry.Scale[*set]{
			Replicas: func(s *set) *int32 { return s.Spec.Replicas },
			Status:   func(s *set) autoscalingv1.ScaleStatus { return scaleStatus(s.Status.Replicas, s.Spec.Selector) },
		},

		Columns: cell.Workload(
			func(s *set) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &s.Spec.Template, s.Spec.Selector
			},
			cell.Int("Desired", func(s *set) int32 { return *s.Spec.Replicas }),
			cell.Int("Current", func(s *set) int32 { return s.Status.Replicas }),
			cell.Int("Ready", func(s *set) int32 { return s.Status.ReadyReplicas }),
		),
	}
}

// ControllerRevisions describes the ControllerRevision kind.
func ControllerRevisions() registry.Definition {
	type revision = appsv1.ControllerRevision
	return registry.Resource[*revision]{
		GroupVersion: appsv1.SchemeGroupVersion, Plural: "controllerrevisions", List: &appsv1.ControllerRevisionList{}, Namespaced: true,

		Validate: check.Object(func(f check.Field, r *revision) {
			f.At("data").Need(string(r.Data.Raw))
			check.AtLeast(f.At("revision"), &r.Revision, 0)
		}),
		ValidateUpdate: check.Change(func(f check.Field, r, old *revision) { f.At("data").Immutable(r.Data, old.Data) }),
		Columns: registry.Columns(
			cell.Text("Controller", func(r *revision) string {
				owner := metav1.GetControllerOf(r)
				if owner == nil {
					return cell.None
				}
				return strings.ToLower(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()) + "/" + owner.Name
			}),
			cell.Int("Revision", func(r *revision) int64 { return r.Revision }),
		),
	}
}

// validatePods checks the selector and the template, which every workload of this group has.
func validatePods(spec check.Field, template *corev1.PodTemplateSpec, selector *metav1.LabelSelector) {
	check.Must(spec.At("selector"), selector, func(f check.Field, selector *metav1.LabelSelector) {
		f.Selector(selector)
		if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
			f.Invalid(selector, "an empty selector would take every Pod")
		}
	})
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		spec.At("selector").Invalid(selector, err.Error())
	}
	podspec.ValidateReplicated(spec.At("template"), template, selector)
}

func scaleStatus(replicas int32, selector *metav1.LabelSelector) autoscalingv1.ScaleStatus {
	return autoscalingv1.ScaleStatus{Replicas: replicas, Selector: metav1.FormatLabelSelector(selector)}
}
