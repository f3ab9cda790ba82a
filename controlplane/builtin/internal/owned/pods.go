package owned

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// Pods are the Pods that a controller's owners have.
type Pods[O component.Object] struct {
	*Children[O, *v1.Pod]
	ready *component.Stopwatch[types.UID]
}

// NewPods has the controller follow its owners' Pods.
func NewPods[O component.Object](controller *Controller[O]) *Pods[O] {
	p := &Pods[O]{
		Children: NewChildren(controller, "Pod", controller.Pods(), controller.Client.CoreV1().Pods),
		ready:    component.NewStopwatch[types.UID](controller.Clock),
	}
	p.OnChange(func(old, now *v1.Pod) {
		if old != nil && podstate.Ready(old) && (now == nil || !podstate.Ready(now)) {
			p.ready.Forget(old.UID)
		}
	})
	return p
}

// New gives a Pod for an owner, yet to be created.
func (p *Pods[O]) New(owner O, template *v1.PodTemplateSpec) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       owner.GetNamespace(),
			GenerateName:    owner.GetName() + "-",
			Labels:          maps.Clone(template.Labels),
			Annotations:     maps.Clone(template.Annotations),
			Finalizers:      slices.Clone(template.Finalizers),
			OwnerReferences: p.controller.Refs(owner),
		},
		Spec: *template.Spec.DeepCopy(),
	}
}

// Available gives the test of whether a Pod has been ready for long enough. The
// owner is synced again when one that fails it would pass.
func (p *Pods[O]) Available(owner O, minReadySeconds int32) func(*v1.Pod) bool {
	return func(pod *v1.Pod) bool {
		if !podstate.Active(pod) || !podstate.Ready(pod) {
			return false
		}
		if minReadySeconds == 0 {
			return true
		}
		left := component.Seconds(minReadySeconds) - p.ready.Elapsed(pod.UID, "")
		if left > 0 {
			p.controller.After(owner, left)
		}
		return left <= 0
	}
}

// Surplus gives the n Pods that would be missed the least.
func Surplus(pods []*v1.Pod, n int) []*v1.Pod {
	progress := func(pod *v1.Pod) int {
		switch {
		case pod.Spec.NodeName == "":
			return 0
		case pod.Status.Phase != v1.PodRunning:
			return 1
		case !podstate.Ready(pod):
			return 2
		}
		return 3
	}
	cost := func(pod *v1.Pod) int {
		n, _ := strconv.Atoi(cmp.Or(pod.Annotations[v1.PodDeletionCost], "0")) // The server validates it.
		return n
	}
	// crowd counts the older Pods on the same Node, so that those left are spread.
	pods = slices.SortedFunc(slices.Values(pods), OldestFirst)
	crowd, onNode := map[*v1.Pod]int{}, map[string]int{}
	for _, pod := range pods {
		crowd[pod] = onNode[pod.Spec.NodeName]
		onNode[pod.Spec.NodeName]++
	}
	slices.SortFunc(pods, func(a, b *v1.Pod) int {
		return cmp.Or(progress(a)-progress(b), cost(a)-cost(b), crowd[b]-crowd[a], OldestFirst(b, a))
	})
	return pods[:min(n, len(pods))]
}

// OldestFirst orders objects by their age, and then by name.
func OldestFirst[T metav1.Object](a, b T) int {
	return cmp.Or(a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
}
