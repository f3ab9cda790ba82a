package pod

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

func columns() []registry.Column[*corev1.Pod] {
	return registry.Columns(
		cell.Text("Ready", readyContainers),
		cell.Text("Status", summary),
		cell.Text("Restarts", restarts),
		cell.Wide("IP", func(p *corev1.Pod) string { return cmp.Or(p.Status.PodIP, cell.None) }),
		cell.Wide("Node", func(p *corev1.Pod) string { return cmp.Or(p.Spec.NodeName, cell.None) }),
		cell.Wide("Nominated Node", func(p *corev1.Pod) string { return cmp.Or(p.Status.NominatedNodeName, cell.None) }),
		cell.Wide("Readiness Gates", readinessGates),
	)
}

func isSidecar(p *corev1.Pod, name string) bool {
	return slices.ContainsFunc(p.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == name && podstate.Sidecar(&c) })
}

// lasting gives the statuses of the containers that run for the life of the Pod.
func lasting(p *corev1.Pod) []corev1.ContainerStatus {
	sidecars := slices.DeleteFunc(slices.Clone(p.Status.InitContainerStatuses), func(c corev1.ContainerStatus) bool { return !isSidecar(p, c.Name) })
	return append(sidecars, p.Status.ContainerStatuses...)
}

func readyContainers(p *corev1.Pod) string {
	ready, total := 0, len(p.Spec.Containers)
	for i := range p.Spec.InitContainers {
		if podstate.Sidecar(&p.Spec.InitContainers[i]) {
			total++
		}
	}
	for _, c := range lasting(p) {
		if c.Ready && c.State.Running != nil {
			ready++
		}
	}
	return cell.Ratio(ready, total)
}

func restarts(p *corev1.Pod) string {
	statuses := lasting(p)
	if initSummary(p) != "" && !holds(p, corev1.PodInitialized) {
		statuses = p.Status.InitContainerStatuses
	}
	var count int32
	var last time.Time
	for _, c := range statuses {
		count += c.RestartCount
		if end := c.LastTerminationState.Terminated; end != nil && end.FinishedAt.After(last) {
			last = end.FinishedAt.Time
		}
	}
	if count == 0 || last.IsZero() {
		return strconv.Itoa(int(count))
	}
	return fmt.Sprintf("%d (%s ago)", count, registry.Since(last))
}

// summary is the one word that says most about a Pod.
func summary(p *corev1.Pod) string {
	switch {
	case p.DeletionTimestamp != nil && p.Status.Reason == "NodeLost":
		return "Unknown"
	case p.DeletionTimestamp != nil && !podstate.Finished(p):
		return "Terminating"
	case podstate.Condition(&p.Status, corev1.PodScheduled).Reason == corev1.PodReasonSchedulingGated:
		return corev1.PodReasonSchedulingGated
	default:
		return cmp.Or(initSummary(p), containerSummary(p), p.Status.Reason, string(p.Status.Phase))
	}
}

// initSummary describes the init container that holds the Pod up, if one does.
func initSummary(p *corev1.Pod) string {
	for i, c := range p.Status.InitContainerStatuses {
		succeeded := c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
		if succeeded || isSidecar(p, c.Name) && ptr.Deref(c.Started, false) {
			continue
		}
		if why := whyNotRunning(c.State); why != "" && why != "PodInitializing" {
			return "Init:" + why
		}
		return "Init:" + cell.Ratio(i, len(p.Spec.InitContainers))
	}
	return ""
}

// containerSummary describes the first container that is not running, if there is one.
func containerSummary(p *corev1.Pod) string {
	why, serving := "", false
	for _, c := range p.Status.ContainerStatuses {
		why = cmp.Or(why, whyNotRunning(c.State))
		serving = serving || c.Ready && c.State.Running != nil
	}
	switch {
	case why != "Completed" || !serving:
		return why
	case podstate.Ready(p):
		return "Running"
	default:
		return "NotReady"
	}
}

func whyNotRunning(state corev1.ContainerState) string {
	switch end := state.Terminated; {
	case state.Waiting != nil:
		return state.Waiting.Reason
	case end == nil:
		return ""
	case end.Signal != 0:
		return cmp.Or(end.Reason, fmt.Sprintf("Signal:%d", end.Signal))
	default:
		return cmp.Or(end.Reason, fmt.Sprintf("ExitCode:%d", end.ExitCode))
	}
}

func readinessGates(p *corev1.Pod) string {
	if len(p.Spec.ReadinessGates) == 0 {
		return cell.None
	}
	open := 0
	for _, gate := range p.Spec.ReadinessGates {
		if holds(p, gate.ConditionType) {
			open++
		}
	}
	return cell.Ratio(open, len(p.Spec.ReadinessGates))
}

func holds(p *corev1.Pod, kind corev1.PodConditionType) bool {
	return podstate.Condition(&p.Status, kind).Status == corev1.ConditionTrue
}
