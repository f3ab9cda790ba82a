// Package podstate reads and sets the state of Pods.
package podstate

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
)

// Finished reports whether the Pod has succeeded or failed, which is for good.
func Finished(pod *v1.Pod) bool {
	return pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed
}

// Active reports whether the Pod has neither finished nor been deleted.
func Active(pod *v1.Pod) bool { return !Finished(pod) && pod.DeletionTimestamp == nil }

// Terminating reports whether the Pod has been deleted and has yet to finish.
func Terminating(pod *v1.Pod) bool { return !Finished(pod) && pod.DeletionTimestamp != nil }

// Ready reports whether the Pod's Ready condition is true.
func Ready(pod *v1.Pod) bool { return Condition(&pod.Status, v1.PodReady).Status == v1.ConditionTrue }

// Condition gives the condition of that type, or the zero value.
func Condition(status *v1.PodStatus, kind v1.PodConditionType) v1.PodCondition {
	for i := range status.Conditions {
		if status.Conditions[i].Type == kind {
			return status.Conditions[i]
		}
	}
	return v1.PodCondition{}
}

// SetCondition stores a condition with the time of its last change of status,
// and reports whether it differs from the one before.
func SetCondition(status *v1.PodStatus, condition v1.PodCondition) bool {
	condition.LastTransitionTime = metav1.Now()
	i := slices.IndexFunc(status.Conditions, func(c v1.PodCondition) bool { return c.Type == condition.Type })
	if i < 0 {
		status.Conditions = append(status.Conditions, condition)
		return true
	}
	old := status.Conditions[i]
	if old.Status == condition.Status {
		condition.LastTransitionTime = old.LastTransitionTime
	}
	status.Conditions[i] = condition
	return old != condition
}

// Claims gives the names of the PersistentVolumeClaims that the Pod mounts.
func Claims(pod *v1.Pod) []string {
	var names []string
	for i := range pod.Spec.Volumes {
		switch volume := &pod.Spec.Volumes[i]; {
		case volume.PersistentVolumeClaim != nil:
			names = append(names, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil:
			names = append(names, ephemeral.VolumeClaimName(pod, volume))
		}
	}
	return names
}

// Where gives those of the Pods that pass the test.
func Where(pods []*v1.Pod, test func(*v1.Pod) bool) []*v1.Pod {
	var passed []*v1.Pod
	for _, pod := range pods {
		if test(pod) {
			passed = append(passed, pod)
		}
	}
	return passed
}

// Count gives the number of Pods that pass the test.
func Count(pods []*v1.Pod, test func(*v1.Pod) bool) int32 { return int32(len(Where(pods, test))) }

// Sidecar reports whether an init container runs on beside the others.
func Sidecar(container *v1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == v1.ContainerRestartPolicyAlways
}

// RequiredNodes gives the required part of the Pod's node affinity, or nil.
func RequiredNodes(pod *v1.Pod) *v1.NodeSelector {
	if affinity := pod.Spec.Affinity; affinity != nil && affinity.NodeAffinity != nil {
		return affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

// Destination gives the Node that the Pod is bound to or that its affinity
// names as the only one, as that of a DaemonSet's Pod does. Else it gives "".
func Destination(pod *v1.Pod) string {
	required := RequiredNodes(pod)
	if pod.Spec.NodeName != "" || required == nil || len(required.NodeSelectorTerms) != 1 {
		return pod.Spec.NodeName
	}
	for _, field := range required.NodeSelectorTerms[0].MatchFields {
		if field.Key == metav1.ObjectNameField && field.Operator == v1.NodeSelectorOpIn && len(field.Values) == 1 {
			return field.Values[0]
		}
	}
	return ""
}

// Backoff gives the wait after so many failures of a container or a Job's Pods.
func Backoff(failures int32) time.Duration {
	return min(10*time.Second<<min(max(failures-1, 0), 5), 5*time.Minute)
}

// Ports gives the ports of the Pod's containers and sidecars.
func Ports(pod *v1.Pod) []v1.ContainerPort {
	var ports []v1.ContainerPort
	for i := range pod.Spec.Containers {
		ports = append(ports, pod.Spec.Containers[i].Ports...)
	}
	for i := range pod.Spec.InitContainers {
		if container := &pod.Spec.InitContainers[i]; Sidecar(container) {
			ports = append(ports, container.Ports...)
		}
	}
	return ports
}
