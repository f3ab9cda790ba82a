package job

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// tracked reports whether the Pod is held until its Job has counted it.
func tracked(pod *v1.Pod) bool { return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer) }

func untrack(pod *v1.Pod) {
	pod.Finalizers = component.Without(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

// newSweeper returns a controller that lets go the Pods that no Job will count.
func (c *controller) newSweeper() loop.Controller {
	queue := component.NewQueue(c.Env, "job-pods", c.sweep)
	c.pods.OnChange(func(_, pod *v1.Pod) {
		if pod != nil && tracked(pod) {
			queue.Add(cache.MetaObjectToName(pod))
		}
	})
	c.Owners.OnChange(func(old, now *batchv1.Job) {
		if old != nil && (now == nil || now.DeletionTimestamp != nil) {
			for _, pod := range c.pods.Of(old) {
				queue.Add(cache.MetaObjectToName(pod))
			}
		}
	})
	return queue
}

func (c *controller) sweep(ctx context.Context, name cache.ObjectName) error {
	pod, found := c.pods.Get(name.Namespace, name.Name)
	if !found || !tracked(pod) {
		return nil
	}
	if ref := metav1.GetControllerOfNoCopy(pod); ref != nil {
		job, found := c.Owners.Get(pod.Namespace, ref.Name)
		if ref.Kind != "Job" || (found && job.UID == ref.UID && job.DeletionTimestamp == nil && !finished(job)) {
			return nil
		}
	}
	return component.IgnoreNotFound(c.pods.EditAll(ctx, []*v1.Pod{pod}, untrack))
}
