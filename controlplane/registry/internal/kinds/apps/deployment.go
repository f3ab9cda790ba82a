package apps

import (
	"context"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// Deployments describes the Deployment kind.
func Deployments() registry.Definition {
	type deployment = appsv1.Deployment
	return registry.Resource[*deployment]{
		GroupVersion: appsv1.SchemeGroupVersion, Plural: "deployments", List: &appsv1.DeploymentList{},
		ShortNames: []string{"deploy"}, Categories: []string{"all"}, Namespaced: true,

		Default: defaultDeployment,
		// Annotations count, because the controller copies them to the ReplicaSet.
		Generation: func(d, old *deployment) bool {
			return registry.SpecChanged(d, old) || !maps.Equal(d.Annotations, old.Annotations)
		},
		Validate: check.Object(validateDeployment),
		ValidateUpdate: check.Change(func(f check.Field, d, old *deployment) {
			f.At("spec", "selector").Immutable(d.Spec.Selector, old.Spec.Selector)
		}),
		Status: &registry.Status[*deployment]{
			Prepare: func(_ context.Context, d, old *deployment) { d.Labels = old.Labels },
			Validate: check.Anew(func(f check.Field, d *deployment) {
				podspec.ValidateReplicaCounts(f.At("status"), d.Status.Replicas, d.Status.ReadyReplicas, d.Status.AvailableReplicas,
					map[string]int32{"updatedReplicas": d.Status.UpdatedReplicas})
			}),
		},
		Scale: &registry.Scale[*deployment]{
			Replicas: func(d *deployment) *int32 { return d.Spec.Replicas },
			Status:   func(d *deployment) autoscalingv1.ScaleStatus { return scaleStatus(d.Status.Replicas, d.Spec.Selector) },
		},

		Columns: cell.Workload(
			func(d *deployment) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &d.Spec.Template, d.Spec.Selector
			},
			cell.Text("Ready", func(d *deployment) string { return cell.Ratio(d.Status.ReadyReplicas, *d.Spec.Replicas) }),
			cell.Int("Up-to-date", func(d *deployment) int32 { return d.Status.UpdatedReplicas }),
			cell.Int("Available", func(d *deployment) int32 { return d.Status.AvailableReplicas }),
		),
	}
}

func defaultDeployment(d *appsv1.Deployment) {
	spec := &d.Spec
	fill.Nil(&spec.Replicas, 1)
	fill.Nil(&spec.RevisionHistoryLimit, 10)
	fill.Nil(&spec.ProgressDeadlineSeconds, 600)
	fill.Zero(&spec.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fill.Nil(&spec.Strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		fill.Nil(&spec.Strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		fill.Nil(&spec.Strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
	podspec.Default(&spec.Template.Spec)
}

func validateDeployment(f check.Field, d *appsv1.Deployment) {
	f, spec := f.At("spec"), &d.Spec
	validatePods(f, &spec.Template, spec.Selector)
	check.Counts(f, map[string]int32{
		"replicas": *spec.Replicas, "minReadySeconds": spec.MinReadySeconds, "revisionHistoryLimit": *spec.RevisionHistoryLimit,
	})
	if deadline := *spec.ProgressDeadlineSeconds; deadline <= max(spec.MinReadySeconds, 0) {
		f.At("progressDeadlineSeconds").Invalid(deadline, "must be more than minReadySeconds")
	}

	f, rolling := f.At("strategy"), spec.Strategy.RollingUpdate
	check.OneOf(f, spec.Strategy.Type, appsv1.RecreateDeploymentStrategyType, appsv1.RollingUpdateDeploymentStrategyType)
	switch {
	case spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType:
		unavailable := f.At("rollingUpdate", "maxUnavailable")
		down, extra := unavailable.Share(rolling.MaxUnavailable), f.At("rollingUpdate", "maxSurge").CountOrPercent(rolling.MaxSurge)
		if down == 0 && extra == 0 {
			unavailable.Invalid(rolling.MaxUnavailable, "with maxSurge 0 too, no Pod could be replaced")
		}
	case spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType && rolling != nil:
		f.At("rollingUpdate").Forbidden("has no place in the strategy Recreate")
	}
}
