package nodelifecycle

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

const (
	// nodeGrace is how long a Pod may name a Node that has never been seen.
	nodeGrace = 40 * time.Second
	forever   = time.Duration(math.MaxInt64)
)

// evictor deletes the Pods that a taint drives out, and those without a Node.
type evictor struct {
	env   component.Env
	queue *loop.Queue[cache.ObjectName]
	nodes *component.Cache[*v1.Node]
	pods  *component.Cache[*v1.Pod]
	// deletedNodes has the names of the Nodes that went last.
	deletedNodes *lru.Cache
	threatened   *component.Stopwatch[types.UID]
}

func newEvictor(env component.Env) loop.Controller {
	e := &evictor{env: env, nodes: env.Nodes(), pods: env.Pods(), deletedNodes: lru.New(10_000), threatened: component.NewStopwatch[types.UID](env.Clock)}
	e.queue = component.NewQueue(env, "eviction", e.sync)
	podsOn := component.PodsByNode(e.pods)
	e.nodes.OnChange(func(old, now *v1.Node) {
		if now == nil {
			e.deletedNodes.Add(old.Name, nil)
		} else if old != nil && len(evicting(old))+len(evicting(now)) == 0 {
			return
		}
		for _, pod := range podsOn(cmp.Or(now, old).Name) {
			e.queue.Add(cache.MetaObjectToName(pod))
		}
	})
	e.pods.OnChange(func(old, now *v1.Pod) {
		if now == nil {
			e.threatened.Forget(old.UID)
		} else if node, found := e.nodes.Get("", now.Spec.NodeName); now.Spec.NodeName != "" && (!found || len(evicting(node)) > 0) {
			e.queue.Add(cache.MetaObjectToName(now))
		}
	})
	return e.queue
}

// evicting gives the NoExecute taints of a Node.
func evicting(node *v1.Node) []v1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Effect != v1.TaintEffectNoExecute })
}

func (e *evictor) sync(ctx context.Context, name cache.ObjectName) error {
	pod, found := e.pods.Get(name.Namespace, name.Name)
	if !found || pod.Spec.NodeName == "" {
		return nil
	}
	node, found := e.nodes.Get("", pod.Spec.NodeName)
	if !found {
		if _, deleted := e.deletedNodes.Get(pod.Spec.NodeName); deleted || pod.DeletionTimestamp != nil || e.due(pod, "no Node", nodeGrace) {
			return e.remove(ctx, pod)
		}
		return nil
	}
	patience := tolerated(pod, evicting(node))
	if patience == forever || pod.DeletionTimestamp != nil {
		e.threatened.Forget(pod.UID)
		return nil
	}
	if !e.due(pod, "tainted", patience) {
		return nil
	}
	e.env.Recorder.Eventf(pod, v1.EventTypeNormal, "TaintManagerEviction", "Evicting the Pod, which no longer tolerates the taints of %s", node.Name)
	return component.IgnoreNotFound(e.env.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, component.Exactly(pod)))
}

func (e *evictor) due(pod *v1.Pod, threat string, delay time.Duration) bool {
	left := delay - e.threatened.Elapsed(pod.UID, threat)
	if left > 0 {
		e.queue.AddAfter(cache.MetaObjectToName(pod), left)
	}
	return left <= 0
}

// tolerated gives for how long a Pod may stay under the taints.
func tolerated(pod *v1.Pod, taints []v1.Taint) time.Duration {
	patience := forever
	for _, taint := range taints {
		i := slices.IndexFunc(pod.Spec.Tolerations, func(t v1.Toleration) bool { return podstate.Tolerates([]v1.Toleration{t}, &taint) })
		if i < 0 {
			return 0
		}
		if seconds := pod.Spec.Tolerations[i].TolerationSeconds; seconds != nil {
			patience = min(patience, component.Seconds(*seconds))
		}
	}
	return patience
}

// remove ends a Pod whose Node is gone, since no kubelet will.
func (e *evictor) remove(ctx context.Context, pod *v1.Pod) error {
	if _, err := e.env.Client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	pods := e.env.Client.CoreV1().Pods(pod.Namespace)
	if !podstate.Finished(pod) {
		pod = pod.DeepCopy()
		pod.Status.Phase = v1.PodFailed
		podstate.SetCondition(&pod.Status, v1.PodCondition{
			Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: "DeletionByPodGC", Message: "The Pod's Node no longer exists.",
		})
		if _, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{}); err != nil {
			return component.IgnoreNotFound(err)
		}
	}
	return component.IgnoreNotFound(pods.Delete(ctx, pod.Name, component.AtOnce(pod)))
}
