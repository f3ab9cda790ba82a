// Package nodelifecycle keeps a Node's taints in step with its conditions, and
// evicts or removes the Pods of Nodes that are lost.
package nodelifecycle

import (
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	nodeutil "k8s.io/component-helpers/node/util"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

type tainter struct {
	env    component.Env
	nodes  *component.Cache[*v1.Node]
	podsOn func(nodeName string) []*v1.Pod
}

// New returns the node lifecycle controller.
func New(env component.Env) loop.Controller {
	t := &tainter{env: env, nodes: env.Nodes(), podsOn: component.PodsByNode(env.Pods())}
	queue := component.NewQueue(env, "nodelifecycle", t.sync)
	t.nodes.OnChange(func(_, node *v1.Node) {
		if node != nil {
			queue.Add(node.Name)
		}
	})
	return loop.Group{queue, newEvictor(env)}
}

func (t *tainter) sync(ctx context.Context, name string) error {
	node, found := t.nodes.Get("", name)
	if !found {
		return nil
	}
	changed := *node
	changed.Spec.Taints = taintsFor(node)
	var errs []error
	if !slices.Equal(changed.Spec.Taints, node.Spec.Taints) {
		_, err := t.env.Client.CoreV1().Nodes().Update(ctx, &changed, metav1.UpdateOptions{})
		errs = append(errs, component.IgnoreNotFound(err))
	}
	if has(node, v1.NodeReady, v1.ConditionFalse) || has(node, v1.NodeReady, v1.ConditionUnknown) {
		for _, pod := range podstate.Where(t.podsOn(name), podstate.Ready) {
			errs = append(errs, t.markUnready(ctx, pod))
		}
	}
	return errors.Join(errs...)
}

// markUnready speaks for a kubelet that cannot, so that traffic avoids the Pod.
func (t *tainter) markUnready(ctx context.Context, pod *v1.Pod) error {
	pod = pod.DeepCopy()
	podstate.SetCondition(&pod.Status, v1.PodCondition{Type: v1.PodReady, Status: v1.ConditionFalse, Reason: "NodeNotReady"})
	_, err := t.env.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return component.IgnoreNotFound(err)
}

func has(node *v1.Node, kind v1.NodeConditionType, status v1.ConditionStatus) bool {
	_, condition := nodeutil.GetNodeCondition(&node.Status, kind)
	return condition != nil && condition.Status == status
}

// taintsFor gives a Node's taints, with those that follow from its state put right.
func taintsFor(node *v1.Node) []v1.Taint {
	taints := slices.Clone(node.Spec.Taints)
	set := func(key string, wanted bool, effect v1.TaintEffect) {
		taint := v1.Taint{Key: key, Effect: effect}
		if effect == v1.TaintEffectNoExecute {
			taint.TimeAdded = new(metav1.Now())
		}
		switch i := slices.IndexFunc(taints, func(t v1.Taint) bool { return t.MatchTaint(&taint) }); {
		case wanted && i < 0:
			taints = append(taints, taint)
		case !wanted && i >= 0:
			taints = slices.Delete(taints, i, i+1)
		}
	}
	for _, effect := range []v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute} {
		set(v1.TaintNodeNotReady, has(node, v1.NodeReady, v1.ConditionFalse), effect)
		set(v1.TaintNodeUnreachable, has(node, v1.NodeReady, v1.ConditionUnknown), effect)
	}
	set(v1.TaintNodeUnschedulable, node.Spec.Unschedulable, v1.TaintEffectNoSchedule)
	set(v1.TaintNodeNetworkUnavailable, has(node, v1.NodeNetworkUnavailable, v1.ConditionTrue), v1.TaintEffectNoSchedule)
	set(v1.TaintNodeMemoryPressure, has(node, v1.NodeMemoryPressure, v1.ConditionTrue), v1.TaintEffectNoSchedule)
	set(v1.TaintNodeDiskPressure, has(node, v1.NodeDiskPressure, v1.ConditionTrue), v1.TaintEffectNoSchedule)
	set(v1.TaintNodePIDPressure, has(node, v1.NodePIDPressure, v1.ConditionTrue), v1.TaintEffectNoSchedule)
	return taints
}
