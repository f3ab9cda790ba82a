// Package autoscaling describes the kinds of the group autoscaling.
package autoscaling

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

type hpa = autoscalingv2.HorizontalPodAutoscaler

// HorizontalPodAutoscalers describes the HorizontalPodAutoscaler kind, which is stored as v2 and served as v1 too.
func HorizontalPodAutoscalers() registry.Definition {
	return registry.Resource[*hpa]{
		GroupVersion: autoscalingv2.SchemeGroupVersion, Plural: "horizontalpodautoscalers", List: &autoscalingv2.HorizontalPodAutoscalerList{},
		ShortNames: []string{"hpa"}, Categories: []string{"all"}, Namespaced: true,

		Default: setDefaults,
		// An object that came as v1 has had only that version's defaults.
		PrepareCreate:  func(_ context.Context, h *hpa) { setDefaults(h) },
		PrepareUpdate:  func(_ context.Context, h, _ *hpa) { setDefaults(h) },
		Validate:       check.Object(validate),
		ValidateCreate: check.Object(validateTargetGroup),
		Status: &registry.Status[*hpa]{Validate: check.Anew(func(f check.Field, h *hpa) {
			check.Counts(f.At("status"), map[string]int32{"currentReplicas": h.Status.CurrentReplicas, "desiredReplicas": h.Status.DesiredReplicas})
		})},
		Views: []registry.View[*hpa]{v1View()},

		Columns: registry.Columns(
			cell.Text("Reference", func(h *hpa) string { return h.Spec.ScaleTargetRef.Kind + "/" + h.Spec.ScaleTargetRef.Name }),
			cell.Text("Targets", targets),
			cell.Text("MinPods", func(h *hpa) string { return cell.Or(h.Spec.MinReplicas, cell.Unset) }),
			cell.Int("MaxPods", func(h *hpa) int32 { return h.Spec.MaxReplicas }),
			cell.Int("Replicas", func(h *hpa) int32 { return h.Status.CurrentReplicas }),
		),
	}
}

func setDefaults(h *hpa) {
	fill.Nil(&h.Spec.MinReplicas, 1)
	fill.Empty(&h.Spec.Metrics, cpuTarget(80))
	behavior := h.Spec.Behavior
	if behavior == nil {
		return
	}
	double := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	defaultRules(&behavior.ScaleDown, double)
	defaultRules(&behavior.ScaleUp, autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}, double)
	fill.Nil(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
}

func defaultRules(rules **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	fill.Nil(rules, autoscalingv2.HPAScalingRules{})
	fill.Nil(&(*rules).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	fill.Empty(&(*rules).Policies, policies...)
}

func cpuTarget(percent int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name: corev1.ResourceCPU, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
	}}
}

func validate(f check.Field, h *hpa) {
	f, spec := f.At("spec"), &h.Spec
	f.At("scaleTargetRef", "kind").Need(spec.ScaleTargetRef.Kind, content.IsPathSegmentName)
	f.At("scaleTargetRef", "name").Need(spec.ScaleTargetRef.Name, content.IsPathSegmentName)
	check.AtLeast(f.At("minReplicas"), spec.MinReplicas, 1)
	check.AtLeast(f.At("maxReplicas"), &spec.MaxReplicas, max(*spec.MinReplicas, 1))
	check.Each(f.At("metrics"), spec.Metrics, func(f check.Field, metric *autoscalingv2.MetricSpec) {
		check.NeedOneOf(f.At("type"), metric.Type, autoscalingv2.ContainerResourceMetricSourceType, autoscalingv2.ExternalMetricSourceType,
			autoscalingv2.ObjectMetricSourceType, autoscalingv2.PodsMetricSourceType, autoscalingv2.ResourceMetricSourceType)
		if source := f.Union(metric, "metric source"); source != "" && !strings.EqualFold(source, string(metric.Type)) {
			f.At(source).Forbidden("is not the source that type names")
		}
	})
	if spec.Behavior != nil {
		validateRules(f.At("behavior", "scaleUp"), spec.Behavior.ScaleUp)
		validateRules(f.At("behavior", "scaleDown"), spec.Behavior.ScaleDown)
	}
}

// validateTargetGroup spares ReplicationController, the only kind with a scale that has no group.
func validateTargetGroup(f check.Field, h *hpa) {
	target := h.Spec.ScaleTargetRef
	if version, err := schema.ParseGroupVersion(target.APIVersion); err != nil || (version.Group == "" && target.Kind != "ReplicationController") {
		f.At("spec", "scaleTargetRef", "apiVersion").Invalid(target.APIVersion, "must name a group and a version, such as apps/v1")
	}
}

func validateRules(f check.Field, rules *autoscalingv2.HPAScalingRules) {
	check.Between(f.At("stabilizationWindowSeconds"), rules.StabilizationWindowSeconds, 0, 3600)
	check.OptOneOf(f.At("selectPolicy"), rules.SelectPolicy,
		autoscalingv2.DisabledPolicySelect, autoscalingv2.MaxChangePolicySelect, autoscalingv2.MinChangePolicySelect)
	check.Each(f.At("policies"), rules.Policies, func(f check.Field, policy *autoscalingv2.HPAScalingPolicy) {
		check.OneOf(f.At("type"), policy.Type, autoscalingv2.PercentScalingPolicy, autoscalingv2.PodsScalingPolicy)
		check.AtLeast(f.At("value"), &policy.Value, 1)
		check.Between(f.At("periodSeconds"), &policy.PeriodSeconds, 1, 1800)
	})
}

// targets shows each metric as its current value over its target.
func targets(h *hpa) string {
	shown := make([]string, len(h.Spec.Metrics))
	for i, metric := range h.Spec.Metrics {
		var current autoscalingv2.MetricValueStatus
		if i < len(h.Status.CurrentMetrics) {
			current = currentOf(h.Status.CurrentMetrics[i])
		}
		switch label, target := targetOf(metric); {
		case target.AverageUtilization != nil:
			shown[i] = label + percentage(current.AverageUtilization) + "/" + percentage(target.AverageUtilization)
		default:
			shown[i] = label + amount(cmp.Or(current.AverageValue, current.Value)) + "/" + amount(cmp.Or(target.AverageValue, target.Value))
		}
	}
	return strings.Join(shown, ", ")
}

func percentage(value *int32) string {
	if value == nil {
		return cell.Unknown
	}
	return fmt.Sprintf("%d%%", *value)
}

func amount(value *resource.Quantity) string {
	if value == nil {
		return cell.Unknown
	}
	return new(*value).String() // String caches into its receiver, and the object is shared.
}

// targetOf relies on validation, which lets no metric without a source be stored.
func targetOf(m autoscalingv2.MetricSpec) (label string, _ autoscalingv2.MetricTarget) {
	switch {
	case m.Resource != nil:
		return string(m.Resource.Name) + ": ", m.Resource.Target
	case m.ContainerResource != nil:
		return string(m.ContainerResource.Name) + ": ", m.ContainerResource.Target
	case m.Pods != nil:
		return "", m.Pods.Target
	case m.Object != nil:
		return "", m.Object.Target
	default:
		return "", m.External.Target
	}
}

func currentOf(m autoscalingv2.MetricStatus) autoscalingv2.MetricValueStatus {
	switch {
	case m.Resource != nil:
		return m.Resource.Current
	case m.ContainerResource != nil:
		return m.ContainerResource.Current
	case m.Pods != nil:
		return m.Pods.Current
	case m.Object != nil:
		return m.Object.Current
	default:
		return ptr.Deref(m.External, autoscalingv2.ExternalMetricStatus{}).Current
	}
}
