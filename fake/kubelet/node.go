package kubelet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// SimulatedAnnotation marks the Nodes of simulated kubelets.
const SimulatedAnnotation = "isobar-k8s.github.io/simulated"

const version = "v1.37.0"

// newNode is what a kubelet with an external cloud provider registers.
func newNode(instance sim.Instance) *v1.Node {
	hostname, _, _ := strings.Cut(instance.NodeName, ".")
	labels := map[string]string{v1.LabelHostname: hostname, v1.LabelOSStable: "linux", v1.LabelArchStable: "amd64"}
	maps.Copy(labels, instance.Labels)
	capacity := v1.ResourceList{
		v1.ResourceCPU:              resource.MustParse("8"),
		v1.ResourceMemory:           resource.MustParse("32Gi"),
		v1.ResourceEphemeralStorage: resource.MustParse("100Gi"),
		v1.ResourcePods:             resource.MustParse("110"),
	}
	uninitialized := v1.Taint{Key: cloudprovider.UninitializedTaint, Value: "true", Effect: v1.TaintEffectNoSchedule}
	taints := slices.DeleteFunc(slices.Clone(instance.Taints), func(own v1.Taint) bool { return own.MatchTaint(&uninitialized) })
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: instance.NodeName, Labels: labels, Annotations: map[string]string{SimulatedAnnotation: "true"}},
		Spec:       v1.NodeSpec{Taints: append(taints, uninitialized)},
		Status: v1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Addresses:   []v1.NodeAddress{{Type: v1.NodeHostName, Address: hostname}},
			Conditions:  conditions(instance),
			NodeInfo:    systemInfo(instance),
		},
	}
}

func systemInfo(instance sim.Instance) v1.NodeSystemInfo {
	return v1.NodeSystemInfo{
		BootID:                  fmt.Sprintf("%s-%d", instance.ID, instance.Boots),
		KubeletVersion:          version,
		OperatingSystem:         "linux",
		Architecture:            "amd64",
		OSImage:                 "Isobar",
		ContainerRuntimeVersion: "none://0",
	}
}

func conditions(instance sim.Instance) []v1.NodeCondition {
	all := []v1.NodeCondition{
		{Type: v1.NodeMemoryPressure, Status: v1.ConditionFalse, Reason: "KubeletHasSufficientMemory"},
		{Type: v1.NodeDiskPressure, Status: v1.ConditionFalse, Reason: "KubeletHasNoDiskPressure"},
		{Type: v1.NodePIDPressure, Status: v1.ConditionFalse, Reason: "KubeletHasSufficientPID"},
		{Type: v1.NodeReady, Status: v1.ConditionTrue, Reason: "KubeletReady"},
	}
	now := metav1.Now()
	for i := range all {
		condition := &all[i]
		condition.LastHeartbeatTime, condition.LastTransitionTime, condition.Message = now, now, "The instance is up"
		if !instance.Up() {
			condition.Status, condition.Reason, condition.Message = v1.ConditionUnknown, "NodeStatusUnknown", "The instance is down"
		}
	}
	return all
}
