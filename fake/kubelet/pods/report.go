package pods

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/internal/podstate"
)

// sigterm is the exit code of a process that was told to stop before its end.
const sigterm = 143

// report writes the status of a Pod.
type report struct {
	pod    *v1.Pod
	script script
	// boot is part of each container's ID, so that a reboot counts as a restart.
	boot string
}

func (r report) accept(hostIP netip.Addr) {
	status := &r.pod.Status
	status.ObservedGeneration = r.pod.Generation
	status.HostIP, status.HostIPs = hostIP.String(), []v1.HostIP{{IP: hostIP.String()}}
	status.StartTime = cmp.Or(status.StartTime, new(metav1.Now()))
	r.setCondition(v1.PodScheduled, true, "")
}

// play shows the Pod as it is at an age, and gives the time until that changes.
func (r report) play(age time.Duration) time.Duration {
	s, policy := r.script, r.pod.Spec.RestartPolicy
	if age < s.start {
		r.wait("ContainerCreating", "")
		return s.start - age
	}
	age -= s.start
	switch {
	case s.exitCode == 0 && policy == v1.RestartPolicyAlways:
		r.show(v1.PodRunning, running(), 0)
		return 0
	case age < s.run:
		r.show(v1.PodRunning, running(), 0)
		return s.run - age
	case s.exitCode == 0 || policy == v1.RestartPolicyNever:
		r.exit(s.exitCode)
		return 0
	}
	restarts, next := crashes(age - s.run)
	r.show(v1.PodRunning, waiting("CrashLoopBackOff", fmt.Sprintf("The container exits with %d, as the annotation %s asks.", s.exitCode, Annotation)), restarts)
	return next
}

// crashes gives the restarts since a first crash, and the time until the next.
func crashes(since time.Duration) (restarts int32, next time.Duration) {
	for since >= podstate.Backoff(restarts+1) {
		restarts++
		since -= podstate.Backoff(restarts)
	}
	return restarts, podstate.Backoff(restarts+1) - since
}

// wait keeps the containers from starting. A Pod never goes back to Pending.
func (r report) wait(reason, message string) {
	r.show(cmp.Or(r.pod.Status.Phase, v1.PodPending), waiting(reason, message), 0)
}

// kill ends a deleted Pod. A server stops cleanly, and a task is cut short.
func (r report) kill() {
	if r.pod.Spec.RestartPolicy == v1.RestartPolicyAlways && r.pod.Status.Phase == v1.PodRunning {
		r.exit(r.script.exitCode)
	} else {
		r.exit(sigterm)
	}
}

func (r report) exit(code int32) {
	if code == 0 {
		r.show(v1.PodSucceeded, exited(code), 0)
	} else {
		r.show(v1.PodFailed, exited(code), 0)
	}
}

// show puts the Pod in a phase, and its containers in a state.
func (r report) show(phase v1.PodPhase, state v1.ContainerState, restarts int32) {
	spec, status := &r.pod.Spec, &r.pod.Status
	ready := state.Running != nil && !r.script.unready
	initialized := phase != v1.PodPending || len(spec.InitContainers) == 0
	status.Phase = phase
	status.InitContainerStatuses = r.containers(spec.InitContainers, status.InitContainerStatuses, 0, func(c *v1.Container) (v1.ContainerState, bool) {
		switch {
		case !initialized:
			return state, false
		case podstate.Sidecar(c) && phase == v1.PodRunning:
			return running(), true
		}
		return exited(0), true
	})
	status.ContainerStatuses = r.containers(spec.Containers, status.ContainerStatuses, restarts, func(*v1.Container) (v1.ContainerState, bool) {
		if !initialized {
			return waiting("PodInitializing", state.Waiting.Message), false
		}
		return state, ready
	})
	unready := "ContainersNotReady"
	if state.Terminated != nil {
		unready = "PodCompleted"
	}
	r.setCondition(v1.PodReadyToStartContainers, status.PodIP != "" && state.Terminated == nil, "")
	r.setCondition(v1.PodInitialized, initialized, "ContainersNotInitialized")
	r.setCondition(v1.ContainersReady, ready, unready)
	if ready && slices.ContainsFunc(spec.ReadinessGates, func(gate v1.PodReadinessGate) bool {
		return podstate.Condition(status, gate.ConditionType).Status != v1.ConditionTrue
	}) {
		ready, unready = false, "ReadinessGatesNotReady"
	}
	r.setCondition(v1.PodReady, ready, unready)
}

func (r report) containers(specs []v1.Container, before []v1.ContainerStatus, restarts int32, stateOf func(*v1.Container) (v1.ContainerState, bool)) []v1.ContainerStatus {
	statuses := make([]v1.ContainerStatus, len(specs))
	for i := range specs {
		spec, old := &specs[i], v1.ContainerStatus{}
		if i < len(before) {
			old = before[i]
		}
		now := v1.ContainerStatus{Name: spec.Name, Image: spec.Image, RestartCount: max(old.RestartCount, restarts)}
		now.State, now.Ready = stateOf(spec)
		now.Started = new(now.State.Running != nil)
		if now.State.Waiting == nil {
			now.ImageID, now.ContainerID = spec.Image, fmt.Sprintf("isobar://%s-%s-%s", r.pod.UID, spec.Name, r.boot)
		}
		statuses[i] = continued(old, now)
	}
	return statuses
}

// continued keeps the times of a container that has not changed its state.
func continued(old, now v1.ContainerStatus) v1.ContainerStatus {
	switch {
	case old.State.Terminated != nil && now.State.Terminated != nil:
		return old
	case old.State.Running == nil:
	case now.State.Terminated != nil:
		now.State.Terminated.StartedAt = old.State.Running.StartedAt
	case old.ContainerID == now.ContainerID && old.Image == now.Image:
		now.State = old.State
	case now.State.Running != nil:
		now.RestartCount++
	}
	return now
}

func (r report) setCondition(kind v1.PodConditionType, holds bool, reasonIfNot string) {
	condition := v1.PodCondition{Type: kind, Status: v1.ConditionTrue}
	if !holds {
		condition.Status, condition.Reason = v1.ConditionFalse, reasonIfNot
	}
	podstate.SetCondition(&r.pod.Status, condition)
}

func waiting(reason, message string) v1.ContainerState {
	return v1.ContainerState{Waiting: &v1.ContainerStateWaiting{Reason: reason, Message: message}}
}

func running() v1.ContainerState {
	return v1.ContainerState{Running: &v1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

func exited(code int32) v1.ContainerState {
	reason := "Completed"
	if code != 0 {
		reason = "Error"
	}
	return v1.ContainerState{Terminated: &v1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: metav1.Now(), FinishedAt: metav1.Now()}}
}
