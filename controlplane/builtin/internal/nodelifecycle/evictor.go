package nodelifecycle

import (
	"cmp"
	"context"
	"fmt"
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

// evictor deletes the Pods that a taint drives out, and ends those that no kubelet will.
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
		} else if e.concerns(now) {
			e.queue.Add(cache.MetaObjectToName(now))
		}
	})
	return e.queue
}

// concerns is false for the many Pods that nothing threatens.
func (e *evictor) concerns(pod *v1.Pod) bool {
	if pod.Spec.NodeName == "" {
		return podstate.Terminating(pod)
	}
	node, found := e.nodes.Get("", pod.Spec.NodeName)
	return !found || len(evicting(node)) > 0
}

// evicting gives the NoExecute taints of a Node.
func evicting(node *v1.Node) []v1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool { return t.Effect != v1.TaintEffectNoExecute })
}

func (e *evictor) sync(ctx context.Context, name cache.ObjectName) error {
	pod, found := e.pods.Get(name.Namespace, name.Name)
	switch {
	case !found:
		return nil
	case pod.Spec.NodeName == "" && podstate.Terminating(pod):
		return e.remove(ctx, pod, "The Pod was deleted before it had a Node.")
	case pod.Spec.NodeName == "":
		return nil
	}
	node, found := e.nodes.Get("", pod.Spec.NodeName)
	switch {
	case !found:
		return e.syncHomeless(ctx, pod)
	case pod.DeletionTimestamp != nil && outOfService(node):
		return e.remove(ctx, pod, "The Pod's Node is out of service.")
	}
	patience := tolerated(pod, evicting(node))
	if patience == forever || pod.DeletionTimestamp != nil {
		e.threatened.Forget(pod.UID)
		return nil
	}
	if !e.due(pod, "tainted", patience) {
		return nil
	}
	why := fmt.Sprintf("The Pod no longer tolerates the taints of %s.", node.Name)
	if err := e.disrupt(ctx, pod, pod.Status.Phase, "DeletionByTaintManager", why); err != nil {
		return component.IgnoreNotFound(err)
	}
	e.env.Recorder.Event(pod, v1.EventTypeNormal, "TaintManagerEviction", why)
	return component.IgnoreNotFound(e.env.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, component.Exactly(pod)))
}

// syncHomeless removes a Pod once the server confirms that its Node is gone.
func (e *evictor) syncHomeless(ctx context.Context, pod *v1.Pod) error {
	if _, deleted := e.deletedNodes.Get(pod.Spec.NodeName); !deleted && pod.DeletionTimestamp == nil && !e.due(pod, "no Node", nodeGrace) {
		return nil
	}
	if _, err := e.env.Client.CoreV1().Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return err
	}
	return e.remove(ctx, pod, "The Pod's Node no longer exists.")
}

// outOfService reports whether someone has vouched that a lost Node is shut down.
func outOfService(node *v1.Node) bool {
	return !has(node, v1.NodeReady, v1.ConditionTrue) &&
		slices.ContainsFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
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

// remove ends a Pod that no kubelet will.
func (e *evictor) remove(ctx context.Context, pod *v1.Pod, why string) error {
	err := e.disrupt(ctx, pod, v1.PodFailed, "DeletionByPodGC", why)
	if err == nil {
		err = e.env.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, component.AtOnce(pod))
	}
	return component.IgnoreNotFound(err)
}

// disrupt shows in a Pod's status why it is about to be deleted, unless it has finished.
func (e *evictor) disrupt(ctx context.Context, pod *v1.Pod, phase v1.PodPhase, reason, why string) error {
	if podstate.Finished(pod) {
		return nil
	}
	pod = pod.DeepCopy()
	pod.Status.Phase = phase
	podstate.SetCondition(&pod.Status, v1.PodCondition{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: reason, Message: why})
	_, err := e.env.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}
