package job

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/internal/podstate"
)

// run is a copy of a Job whose status is being brought up to date.
type run struct {
	*batchv1.Job
	pods []*v1.Pod
	// completed are the indexes of an indexed Job that have succeeded.
	completed sets.Set[int]
}

func newRun(job *batchv1.Job, pods []*v1.Pod) *run {
	r := &run{Job: job.DeepCopy(), pods: pods}
	r.Status.UncountedTerminatedPods = cmp.Or(r.Status.UncountedTerminatedPods, &batchv1.UncountedTerminatedPods{})
	if r.indexed() {
		r.completed = parseIndexes(r.Status.CompletedIndexes, int(*r.Spec.Completions))
	}
	return r
}

// over reports whether a Pod has given up its place. Unless the Job waits for
// its Pods to stop, one that is deleted has failed from then on.
func (r *run) over(pod *v1.Pod) bool {
	return podstate.Finished(pod) || (pod.DeletionTimestamp != nil && ptr.Deref(r.Spec.PodReplacementPolicy, "") != batchv1.Failed)
}

// account counts each finished Pod exactly once, even if it is deleted. A Pod is
// first listed in the status, then loses its finalizer, and then is counted.
// It gives the Pods that are due for the second step.
func (r *run) account() []*v1.Pod {
	recorded := podstate.Where(r.pods, func(pod *v1.Pod) bool { return tracked(pod) && r.over(pod) })
	succeeded, failed := sets.New[types.UID](), sets.New[types.UID]()
	uncounted := r.Status.UncountedTerminatedPods
	listedAsFailed := sets.New(uncounted.Failed...)
	for _, pod := range recorded {
		switch {
		case pod.Status.Phase != v1.PodSucceeded, listedAsFailed.Has(pod.UID):
			failed.Insert(pod.UID)
		case !r.indexed():
			succeeded.Insert(pod.UID)
		default:
			if index, valid := r.indexOf(pod); valid {
				r.completed.Insert(index)
			}
		}
	}
	r.Status.Succeeded += int32(sets.New(uncounted.Succeeded...).Difference(succeeded).Len())
	r.Status.Failed += int32(listedAsFailed.Difference(failed).Len())
	uncounted.Succeeded, uncounted.Failed = sets.List(succeeded), sets.List(failed)
	if r.indexed() {
		r.Status.Succeeded, r.Status.CompletedIndexes = int32(r.completed.Len()), formatIndexes(r.completed)
	}
	r.countPods()
	return recorded
}

func (r *run) countPods() {
	active := podstate.Where(r.pods, podstate.Active)
	r.Status.Active = int32(len(active))
	r.Status.Ready = new(podstate.Count(active, podstate.Ready))
	r.Status.Terminating = new(podstate.Count(r.pods, podstate.Terminating))
}

func (r *run) succeeded() int32 {
	return r.Status.Succeeded + int32(len(r.Status.UncountedTerminatedPods.Succeeded))
}

func (r *run) failed() int32 {
	return r.Status.Failed + int32(len(r.Status.UncountedTerminatedPods.Failed))
}

func (r *run) restarts() int32 {
	var restarts int32
	for _, pod := range podstate.Where(r.pods, podstate.Active) {
		for _, container := range pod.Status.ContainerStatuses {
			restarts += container.RestartCount
		}
	}
	return restarts
}

func (r *run) suspended() bool { return ptr.Deref(r.Spec.Suspend, false) }

// fulfilled is true for a Job without completions once any Pod has succeeded.
func (r *run) fulfilled() bool {
	return r.Status.Active == 0 && r.succeeded() >= ptr.Deref(r.Spec.Completions, 1)
}

// unsupported names a field that would change the outcome if it were honoured.
// Without failures, the policies for them change nothing.
func (r *run) unsupported() string {
	switch {
	case r.Spec.PodFailurePolicy != nil && r.failed() > 0:
		return "podFailurePolicy"
	case r.Spec.BackoffLimitPerIndex != nil && r.failed() > 0:
		return "backoffLimitPerIndex"
	}
	return ""
}

// wanted gives the number of Pods that should be active.
func (r *run) wanted(active int) int {
	parallelism := ptr.Deref(r.Spec.Parallelism, 1)
	switch {
	case r.suspended() || r.verdict() != nil:
		return 0
	case r.Spec.Completions != nil:
		return int(max(0, min(parallelism, *r.Spec.Completions-r.succeeded())))
	case r.succeeded() > 0:
		return active
	}
	return int(parallelism)
}

func (r *run) followSuspension() {
	switch was := holds(r.Job, batchv1.JobSuspended) != nil; {
	case r.suspended() && !was:
		r.set(batchv1.JobSuspended, v1.ConditionTrue, "JobSuspended", "The Job is suspended.")
	case !r.suspended() && was:
		r.set(batchv1.JobSuspended, v1.ConditionFalse, "JobResumed", "The Job has been resumed.")
		r.Status.StartTime = new(metav1.Now())
	case !r.suspended() && r.Status.StartTime == nil:
		r.Status.StartTime = new(metav1.Now())
	}
}

func (r *run) verdict() *batchv1.JobCondition {
	return cmp.Or(holds(r.Job, batchv1.JobFailureTarget), holds(r.Job, batchv1.JobSuccessCriteriaMet))
}

// conclude makes the verdict final, and gives it, once every Pod is counted.
func (r *run) conclude() *batchv1.JobCondition {
	verdict := r.verdict()
	if verdict == nil || slices.ContainsFunc(r.pods, func(pod *v1.Pod) bool { return tracked(pod) || !podstate.Finished(pod) }) {
		return nil
	}
	if verdict.Type == batchv1.JobFailureTarget {
		r.set(batchv1.JobFailed, v1.ConditionTrue, verdict.Reason, verdict.Message)
	} else {
		r.set(batchv1.JobComplete, v1.ConditionTrue, verdict.Reason, verdict.Message)
		r.Status.CompletionTime = new(metav1.Now())
	}
	return verdict
}

func (r *run) set(kind batchv1.JobConditionType, status v1.ConditionStatus, reason, message string) {
	now := metav1.Now()
	r.Status.Conditions = append(
		slices.DeleteFunc(r.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }),
		batchv1.JobCondition{Type: kind, Status: status, Reason: reason, Message: message, LastProbeTime: now, LastTransitionTime: now})
}

// holds gives the condition of that type if it is true, and otherwise nil.
func holds(job *batchv1.Job, kind batchv1.JobConditionType) *batchv1.JobCondition {
	for _, condition := range job.Status.Conditions {
		if condition.Type == kind && condition.Status == v1.ConditionTrue {
			return &condition
		}
	}
	return nil
}
