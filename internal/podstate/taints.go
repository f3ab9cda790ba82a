package podstate

import (
	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
)

// Tolerates reports whether one of the tolerations matches the taint.
func Tolerates(tolerations []v1.Toleration, taint *v1.Taint) bool {
	return corehelpers.TolerationsTolerateTaint(klog.Logger{}, tolerations, taint, true)
}

// Repelling gives the first of a Node's taints that keeps off a new Pod with
// these tolerations, or nil.
func Repelling(taints []v1.Taint, tolerations []v1.Toleration) *v1.Taint {
	for i := range taints {
		if taint := &taints[i]; taint.Effect != v1.TaintEffectPreferNoSchedule && !Tolerates(tolerations, taint) {
			return taint
		}
	}
	return nil
}
