package autoscaling

import (
	"errors"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

func TestAnEditAsV1KeepsWhatOnlyV2CanSay(t *testing.T) {
	queue := autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: &autoscalingv2.PodsMetricSource{
		Metric: autoscalingv2.MetricIdentifier{Name: "queue"},
	}}
	for name, edit := range map[string]struct {
		percent *int32
		want    []autoscalingv2.MetricSpec
	}{
		"changed": {new(int32(70)), []autoscalingv2.MetricSpec{cpuTarget(70), queue}},
		"removed": {nil, []autoscalingv2.MetricSpec{queue}},
	} {
		t.Run(name, func(t *testing.T) {
			stored := &hpa{Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
				Metrics: []autoscalingv2.MetricSpec{cpuTarget(50), queue}, Behavior: &autoscalingv2.HorizontalPodAutoscalerBehavior{},
			}}
			setDefaults(stored)
			want := stored.DeepCopy()
			want.Spec.Metrics = edit.want

			var seen hpaV1
			var got hpa
			err := toV1(stored, &seen)
			seen.Spec.TargetCPUUtilizationPercentage = edit.percent
			if err := errors.Join(err, fromV1(&seen, &got)); err != nil {
				t.Fatal(err)
			}
			if !check.Equal(&got, want) {
				t.Errorf("got %v, want %v", &got, want)
			}
		})
	}
}
