package deployment

import (
	"fmt"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/internal/component"
)

// Clients tell the state of a rollout by these reasons.
const (
	reasonComplete = "NewReplicaSetAvailable"
	reasonTimedOut = "ProgressDeadlineExceeded"
)

// status describes a rollout, whose last step ended with stepErr.
func (c *controller) status(r rollout, stepErr error) appsv1.DeploymentStatus {
	status := appsv1.DeploymentStatus{ObservedGeneration: r.Generation, TerminatingReplicas: new(int32(0))}
	if stepErr != nil {
		// Until the step is taken, the counts may look like a finished rollout.
		status.ObservedGeneration = r.Status.ObservedGeneration
	}
	var failure []appsv1.DeploymentCondition
	for _, set := range r.all() {
		status.Replicas += set.Status.Replicas
		status.ReadyReplicas += set.Status.ReadyReplicas
		status.AvailableReplicas += set.Status.AvailableReplicas
		*status.TerminatingReplicas += ptr.Deref(set.Status.TerminatingReplicas, 0)
		for _, cause := range set.Status.Conditions {
			failure = []appsv1.DeploymentCondition{condition(appsv1.DeploymentReplicaFailure, cause.Status, cause.Reason, cause.Message)}
		}
	}
	if r.current != nil {
		status.UpdatedReplicas = r.current.Status.Replicas
	}
	status.UnavailableReplicas = max(0, sum(r.all(), desired)-status.AvailableReplicas)
	status.Conditions = append([]appsv1.DeploymentCondition{r.availability(status), c.progress(r, status)}, failure...)
	for i, now := range status.Conditions {
		status.Conditions[i] = dated(now, r.condition(now.Type))
	}
	return status
}

func complete(d *appsv1.Deployment, status appsv1.DeploymentStatus) bool {
	want := ptr.Deref(d.Spec.Replicas, 1)
	return status.UpdatedReplicas == want && status.Replicas == want && status.AvailableReplicas == want
}

func (r rollout) availability(status appsv1.DeploymentStatus) appsv1.DeploymentCondition {
	if _, unavailable := r.slack(); status.AvailableReplicas < r.replicas()-unavailable {
		return condition(appsv1.DeploymentAvailable, v1.ConditionFalse, "MinimumReplicasUnavailable", "Too few replicas are available.")
	}
	return condition(appsv1.DeploymentAvailable, v1.ConditionTrue, "MinimumReplicasAvailable", "Enough replicas are available.")
}

func (c *controller) progress(r rollout, status appsv1.DeploymentStatus) appsv1.DeploymentCondition {
	subject := "The new ReplicaSet"
	if r.current != nil {
		subject = fmt.Sprintf("ReplicaSet %q", r.current.Name)
	}
	before := r.condition(appsv1.DeploymentProgressing)
	done := condition(appsv1.DeploymentProgressing, v1.ConditionTrue, reasonComplete, subject+" has rolled out.")
	switch {
	case r.Spec.Paused:
		c.stalled.Forget(r.UID)
		return condition(appsv1.DeploymentProgressing, v1.ConditionUnknown, "DeploymentPaused", "The Deployment is paused.")
	// A Pod that is lost after a rollout does not start another.
	case complete(r.Deployment, status), before.Message == done.Message && status.Replicas == status.UpdatedReplicas:
		c.stalled.Forget(r.UID)
		return done
	}
	if deadline := ptr.Deref(r.Spec.ProgressDeadlineSeconds, math.MaxInt32); deadline != math.MaxInt32 {
		state := fmt.Sprint(subject, status.Replicas, status.UpdatedReplicas, status.ReadyReplicas, status.AvailableReplicas)
		left := component.Seconds(deadline) - c.stalled.Elapsed(r.UID, state)
		if left <= 0 {
			return condition(appsv1.DeploymentProgressing, v1.ConditionFalse, reasonTimedOut, fmt.Sprintf("%s made no progress for %d seconds.", subject, deadline))
		}
		c.After(r.Deployment, left)
	}
	return condition(appsv1.DeploymentProgressing, v1.ConditionTrue, "ReplicaSetUpdated", subject+" is rolling out.")
}

func condition(kind appsv1.DeploymentConditionType, status v1.ConditionStatus, reason, message string) appsv1.DeploymentCondition {
	return appsv1.DeploymentCondition{Type: kind, Status: status, Reason: reason, Message: message}
}

func (r rollout) condition(kind appsv1.DeploymentConditionType) appsv1.DeploymentCondition {
	if i := slices.IndexFunc(r.Status.Conditions, func(c appsv1.DeploymentCondition) bool { return c.Type == kind }); i >= 0 {
		return r.Status.Conditions[i]
	}
	return appsv1.DeploymentCondition{}
}

// dated gives a condition the times of its last changes.
func dated(now, before appsv1.DeploymentCondition) appsv1.DeploymentCondition {
	now.LastUpdateTime, now.LastTransitionTime = before.LastUpdateTime, before.LastTransitionTime
	if now != before {
		now.LastUpdateTime = metav1.Now()
	}
	if now.Status != before.Status {
		now.LastTransitionTime = now.LastUpdateTime
	}
	return now
}
