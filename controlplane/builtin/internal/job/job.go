// Package job runs Jobs to completion, and deletes them when their time is up.
package job

import (
	"context"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

type controller struct {
	*owned.Controller[*batchv1.Job]
	pods *owned.Pods[*batchv1.Job]
	// inPhase measures how long a Job has been running, suspended or finished,
	// and sinceFailure how long ago its last Pod failed.
	inPhase, sinceFailure *component.Stopwatch[types.UID]
}

// New returns the controller of Jobs.
func New(env component.Env) loop.Controller {
	c := &controller{inPhase: component.NewStopwatch[types.UID](env.Clock), sinceFailure: component.NewStopwatch[types.UID](env.Clock)}
	c.Controller = owned.NewController(env, owned.Kind[*batchv1.Job]{
		GroupVersionKind: batchv1.SchemeGroupVersion.WithKind("Job"),
		Informer:         env.Informers.Batch().V1().Jobs().TypedInformer(),
		Client:           func(ns string) owned.OwnerClient[*batchv1.Job] { return env.Client.BatchV1().Jobs(ns) },
		Selector:         func(job *batchv1.Job) labels.Selector { return component.Selector(job.Spec.Selector) },
	}, c.sync)
	c.pods = owned.NewPods(c.Controller)
	c.Owners.OnChange(func(old, now *batchv1.Job) {
		if now == nil {
			c.inPhase.Forget(old.UID)
			c.sinceFailure.Forget(old.UID)
		}
	})
	return loop.Group{c, c.newSweeper()}
}

func managed(job *batchv1.Job) bool {
	return ptr.Deref(job.Spec.ManagedBy, batchv1.JobControllerName) == batchv1.JobControllerName
}

func finished(job *batchv1.Job) bool {
	return holds(job, batchv1.JobComplete) != nil || holds(job, batchv1.JobFailed) != nil
}

func (c *controller) sync(ctx context.Context, job *batchv1.Job) error {
	switch {
	case job.DeletionTimestamp != nil:
		return nil
	case finished(job):
		return c.expire(ctx, job)
	case !managed(job):
		return nil
	}
	pods, err := c.pods.Claim(ctx, job)
	if err != nil {
		return err
	}
	r := newRun(job, pods)
	recorded := r.account()
	r.followSuspension()
	c.judge(r)
	if len(recorded) > 0 {
		// A Pod may go only once the stored status has it.
		if err := c.SaveStatus(ctx, job, r.Job); err != nil {
			return err
		}
		return c.pods.EditAll(ctx, recorded, untrack)
	}
	err = c.staff(ctx, r)
	r.pods = c.pods.Of(job)
	r.countPods()
	ending := r.conclude()
	if err := c.SaveStatus(ctx, job, r.Job); err != nil {
		return err
	}
	if ending != nil && ending.Type == batchv1.JobFailureTarget {
		c.Recorder.Event(job, v1.EventTypeWarning, ending.Reason, ending.Message)
	} else if ending != nil {
		c.Recorder.Event(job, v1.EventTypeNormal, "Completed", ending.Message)
	}
	return err
}

// judge decides, once, whether the Job has failed or succeeded.
func (c *controller) judge(r *run) {
	if r.verdict() != nil {
		return
	}
	limit := ptr.Deref(r.Spec.BackoffLimit, 6)
	switch restarts := r.restarts(); {
	case r.unsupported() != "":
		r.set(batchv1.JobFailureTarget, v1.ConditionTrue, "NotSimulated", "Isobar does not simulate spec."+r.unsupported()+"; remove the field.")
	case r.failed() > limit || (restarts > 0 && restarts >= limit):
		r.set(batchv1.JobFailureTarget, v1.ConditionTrue, batchv1.JobReasonBackoffLimitExceeded, "The Job's Pods failed more often than its backoff limit allows.")
	case r.fulfilled():
		r.set(batchv1.JobSuccessCriteriaMet, v1.ConditionTrue, batchv1.JobReasonCompletionsReached, "Enough of the Job's Pods have succeeded.")
	case r.suspended():
		c.inPhase.Forget(r.UID)
	case r.Spec.ActiveDeadlineSeconds != nil && c.due(r.Job, c.inPhase, "running", component.Seconds(*r.Spec.ActiveDeadlineSeconds)):
		r.set(batchv1.JobFailureTarget, v1.ConditionTrue, batchv1.JobReasonDeadlineExceeded, "The Job ran for longer than its deadline.")
	}
}

// due reports whether a Job has been in a state for the delay, and otherwise
// has it synced when it will have been.
func (c *controller) due(job *batchv1.Job, watch *component.Stopwatch[types.UID], state string, delay time.Duration) bool {
	left := delay - watch.Elapsed(job.UID, state)
	if left > 0 {
		c.After(job, left)
	}
	return left <= 0
}

// staff starts and stops Pods until as many run as should.
func (c *controller) staff(ctx context.Context, r *run) error {
	active := podstate.Where(r.pods, podstate.Active)
	if surplus := r.surplus(active); len(surplus) > 0 {
		surplus = surplus[:min(len(surplus), owned.MaxBurst)]
		if r.verdict() == nil {
			// These are stopped through no fault of theirs, and must not count.
			if err := c.pods.EditAll(ctx, surplus, untrack); err != nil {
				return err
			}
		}
		return c.pods.DeleteAll(ctx, r.Job, surplus)
	}
	taken := podstate.Count(r.pods, func(pod *v1.Pod) bool { return !r.over(pod) })
	missing := min(r.wanted(len(active))-int(taken), owned.MaxBurst)
	if missing <= 0 || (r.failed() > 0 && !c.due(r.Job, c.sinceFailure, fmt.Sprint(r.failed()), podstate.Backoff(r.failed()))) {
		return nil
	}
	fresh := make([]*v1.Pod, missing)
	for i := range fresh {
		fresh[i] = c.pods.New(r.Job, &r.Spec.Template)
		fresh[i].Finalizers = append(fresh[i].Finalizers, batchv1.JobTrackingFinalizer)
	}
	return c.pods.CreateAll(ctx, r.Job, r.assignIndexes(fresh))
}

// expire deletes a finished Job, with its Pods, after its time to live.
func (c *controller) expire(ctx context.Context, job *batchv1.Job) error {
	ttl := job.Spec.TTLSecondsAfterFinished
	if ttl == nil || !c.due(job, c.inPhase, "finished", component.Seconds(*ttl)) {
		return nil
	}
	return component.IgnoreNotFound(c.Client.BatchV1().Jobs(job.Namespace).Delete(ctx, job.Name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationForeground),
		Preconditions:     &metav1.Preconditions{UID: &job.UID, ResourceVersion: &job.ResourceVersion},
	}))
}
