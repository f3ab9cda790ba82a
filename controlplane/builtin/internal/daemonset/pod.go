package daemonset

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// daemonTolerations adds those that keep a daemon on a Node in trouble.
func daemonTolerations(spec *v1.PodSpec) []v1.Toleration {
	tolerations := slices.Clone(spec.Tolerations)
	add := func(effect v1.TaintEffect, keys ...string) {
		for _, key := range keys {
			forever := v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: effect}
			tolerations = append(slices.DeleteFunc(tolerations, func(t v1.Toleration) bool { return t.MatchToleration(&forever) }), forever)
		}
	}
	add(v1.TaintEffectNoExecute, v1.TaintNodeNotReady, v1.TaintNodeUnreachable)
	add(v1.TaintEffectNoSchedule, v1.TaintNodeDiskPressure, v1.TaintNodeMemoryPressure, v1.TaintNodePIDPressure, v1.TaintNodeUnschedulable)
	if spec.HostNetwork {
		add(v1.TaintEffectNoSchedule, v1.TaintNodeNetworkUnavailable)
	}
	return tolerations
}

// pinned leaves the scheduler one Node to choose for the Pod.
func pinned(pod *v1.Pod, nodeName string) *v1.Pod {
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &v1.Affinity{}
	}
	pod.Spec.Affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{
		NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchFields: []v1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{nodeName}},
		}}},
	}}
	return pod
}
