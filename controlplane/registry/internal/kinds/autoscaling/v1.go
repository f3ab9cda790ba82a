package autoscaling

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// v2Annotation carries what v1 has no fields for, so that an update through v1 loses nothing.
const v2Annotation = "isobar-k8s.github.io/autoscaling-v2"

type hpaV1 = autoscalingv1.HorizontalPodAutoscaler

// v2Fields is the content of v2Annotation.
type v2Fields struct {
	Metrics        []autoscalingv2.MetricSpec                       `json:"metrics,omitempty"`
	Behavior       *autoscalingv2.HorizontalPodAutoscalerBehavior   `json:"behavior,omitempty"`
	CurrentMetrics []autoscalingv2.MetricStatus                     `json:"currentMetrics,omitempty"`
	Conditions     []autoscalingv2.HorizontalPodAutoscalerCondition `json:"conditions,omitempty"`
}

func v1View() registry.View[*hpa] {
	return registry.ViewAs(registry.Conversion[*hpa, *hpaV1]{
		GroupVersion: autoscalingv1.SchemeGroupVersion, List: &autoscalingv1.HorizontalPodAutoscalerList{}, ShortNames: []string{"hpa"},
		Default:  func(h *hpaV1) { fill.Nil(&h.Spec.MinReplicas, 1) },
		ToStored: fromV1, FromStored: toV1,
	})
}

func isCPUTarget(m autoscalingv2.MetricSpec) bool {
	return m.Resource != nil && m.Resource.Name == corev1.ResourceCPU && m.Resource.Target.AverageUtilization != nil
}

func isCPUReading(m autoscalingv2.MetricStatus) bool {
	return m.Resource != nil && m.Resource.Name == corev1.ResourceCPU && m.Resource.Current.AverageUtilization != nil
}

func cpuReading(percent int32) autoscalingv2.MetricStatus {
	return autoscalingv2.MetricStatus{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricStatus{
		Name: corev1.ResourceCPU, Current: autoscalingv2.MetricValueStatus{AverageUtilization: &percent},
	}}
}

func toV1(in *hpa, out *hpaV1) error {
	out.ObjectMeta = in.ObjectMeta
	out.Spec = autoscalingv1.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv1.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
		MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas,
	}
	out.Status = autoscalingv1.HorizontalPodAutoscalerStatus{
		ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
		CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas,
	}
	extra := v2Fields{in.Spec.Metrics, in.Spec.Behavior, in.Status.CurrentMetrics, in.Status.Conditions}
	if i := slices.IndexFunc(extra.Metrics, isCPUTarget); i >= 0 {
		percent := extra.Metrics[i].Resource.Target.AverageUtilization
		out.Spec.TargetCPUUtilizationPercentage = percent
		if len(extra.Metrics) == 1 && check.Equal(extra.Metrics[0], cpuTarget(*percent)) {
			extra.Metrics = nil
		}
	}
	if i := slices.IndexFunc(extra.CurrentMetrics, isCPUReading); i >= 0 {
		out.Status.CurrentCPUUtilizationPercentage = extra.CurrentMetrics[i].Resource.Current.AverageUtilization
	}
	if check.Equal(extra, v2Fields{}) {
		return nil
	}
	encoded, err := json.Marshal(extra)
	out.Annotations = maps.Clone(in.Annotations)
	metav1.SetMetaDataAnnotation(&out.ObjectMeta, v2Annotation, string(encoded))
	return err
}

func fromV1(in *hpaV1, out *hpa) error {
	out.ObjectMeta = in.ObjectMeta
	var extra v2Fields
	if encoded, ok := in.Annotations[v2Annotation]; ok {
		if err := json.Unmarshal([]byte(encoded), &extra); err != nil {
			return fmt.Errorf("reading the annotation %s: %w", v2Annotation, err)
		}
		out.Annotations = maps.Clone(in.Annotations)
		delete(out.Annotations, v2Annotation)
	}
	out.Spec = autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference(in.Spec.ScaleTargetRef),
		MinReplicas:    in.Spec.MinReplicas, MaxReplicas: in.Spec.MaxReplicas, Behavior: extra.Behavior,
		Metrics: withCPU(extra.Metrics, in.Spec.TargetCPUUtilizationPercentage, isCPUTarget, cpuTarget,
			func(m autoscalingv2.MetricSpec) *int32 { return m.Resource.Target.AverageUtilization }),
	}
	out.Status = autoscalingv2.HorizontalPodAutoscalerStatus{
		ObservedGeneration: in.Status.ObservedGeneration, LastScaleTime: in.Status.LastScaleTime,
		CurrentReplicas: in.Status.CurrentReplicas, DesiredReplicas: in.Status.DesiredReplicas, Conditions: extra.Conditions,
		CurrentMetrics: withCPU(extra.CurrentMetrics, in.Status.CurrentCPUUtilizationPercentage, isCPUReading, cpuReading,
			func(m autoscalingv2.MetricStatus) *int32 { return m.Resource.Current.AverageUtilization }),
	}
	return nil
}

// withCPU makes a list of metrics agree with v1's one field for the CPU, which wins over the annotation.
func withCPU[M any](metrics []M, percent *int32, isCPU func(M) bool, newCPU func(int32) M, percentOf func(M) *int32) []M {
	if percent == nil {
		return slices.DeleteFunc(metrics, isCPU)
	}
	i := slices.IndexFunc(metrics, isCPU)
	if i < 0 {
		return append(metrics, newCPU(*percent))
	}
	*percentOf(metrics[i]) = *percent
	return metrics
}
