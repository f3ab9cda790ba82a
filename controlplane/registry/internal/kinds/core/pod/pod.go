// Package pod describes the Pod kind, its subresources, and the admission that shapes a new Pod.
package pod

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// Pods describes the Pod kind.
func Pods() registry.Definition {
	return registry.Resource[*corev1.Pod]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "pods", List: &corev1.PodList{},
		ShortNames: []string{"po"}, Categories: []string{"all"}, Namespaced: true, ReturnDeleted: true,

		Default:        setDefaults,
		PrepareCreate:  prepareCreate,
		Generation:     registry.SpecChanged[*corev1.Pod],
		Validate:       check.Object(validate),
		ValidateCreate: check.Object(validateNew),
		ValidateUpdate: check.Change(validateChange),
		GracefulDelete: chooseGracePeriod,
		Status:         &registry.Status[*corev1.Pod]{Prepare: prepareStatus, Validate: check.Change(validateStatus)},
		Parts:          []registry.Part[*corev1.Pod]{ephemeralContainers(), resize()},
		Setup:          setUpAdmission,

		Columns: columns(),
		Fields: map[string]func(*corev1.Pod) string{
			"spec.nodeName":            func(p *corev1.Pod) string { return p.Spec.NodeName },
			"spec.restartPolicy":       func(p *corev1.Pod) string { return string(p.Spec.RestartPolicy) },
			"spec.schedulerName":       func(p *corev1.Pod) string { return p.Spec.SchedulerName },
			"spec.serviceAccountName":  func(p *corev1.Pod) string { return p.Spec.ServiceAccountName },
			"spec.hostNetwork":         func(p *corev1.Pod) string { return strconv.FormatBool(p.Spec.HostNetwork) },
			"status.phase":             func(p *corev1.Pod) string { return string(p.Status.Phase) },
			"status.podIP":             func(p *corev1.Pod) string { return p.Status.PodIP },
			"status.nominatedNodeName": func(p *corev1.Pod) string { return p.Status.NominatedNodeName },
		},
		FieldAliases: map[string]string{"spec.host": "spec.nodeName"},
	}
}

// Streams describes the subresources that would reach into a container.
func Streams() []registry.Definition {
	refuse := func(name, what string, methods ...string) registry.Definition {
		return registry.Refusal[*corev1.Pod]{
			GroupVersion: corev1.SchemeGroupVersion, Path: "pods/" + name, Methods: methods,
			Reason: "Isobar simulates Pods and runs no container, so there is " + what,
		}
	}
	return []registry.Definition{
		refuse("log", "no log to read", http.MethodGet),
		refuse("exec", "nowhere to run a command", http.MethodGet, http.MethodPost),
		refuse("attach", "no process to attach to", http.MethodGet, http.MethodPost),
		refuse("portforward", "no port to forward to", http.MethodGet, http.MethodPost),
	}
}

func setDefaults(p *corev1.Pod) {
	podspec.Default(&p.Spec)
	fill.Nil(&p.Spec.EnableServiceLinks, corev1.DefaultEnableServiceLinks)
	if *p.Spec.TerminationGracePeriodSeconds < 0 {
		p.Spec.TerminationGracePeriodSeconds = new(int64(1))
	}
	for c := range podspec.Containers(&p.Spec) {
		fill.Keys(&c.Resources.Requests, c.Resources.Limits.DeepCopy())
		for i, port := range c.Ports {
			if p.Spec.HostNetwork {
				fill.Zero(&c.Ports[i].HostPort, port.ContainerPort)
			}
		}
	}
	if whole := p.Spec.Resources; whole != nil && len(whole.Limits) > 0 {
		asked := resourcehelper.AggregateContainerRequests(p, resourcehelper.PodResourcesOptions{})
		maps.DeleteFunc(asked, func(name corev1.ResourceName, _ resource.Quantity) bool {
			return !resourcehelper.IsSupportedPodLevelResource(name)
		})
		fill.Keys(&whole.Requests, asked)
		fill.Keys(&whole.Requests, whole.Limits.DeepCopy())
	}

	ips := podIPs(&p.Status)
	fill.Alias(&p.Status.PodIP, &ips)
	p.Status.PodIPs = nil
	for _, ip := range ips {
		p.Status.PodIPs = append(p.Status.PodIPs, corev1.PodIP{IP: ip})
	}
}

func podIPs(status *corev1.PodStatus) []string {
	return cell.Map(status.PodIPs, func(ip corev1.PodIP) string { return ip.IP })
}

func prepareCreate(_ context.Context, p *corev1.Pod) {
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qosClass(&p.Spec)}
	if len(p.Spec.SchedulingGates) > 0 {
		podstate.SetCondition(&p.Status, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
			Reason: corev1.PodReasonSchedulingGated, Message: "The Pod waits for its scheduling gates to be removed",
		})
	}
	for _, spread := range p.Spec.TopologySpreadConstraints {
		narrow(spread.LabelSelector, metav1.LabelSelectorOpIn, spread.MatchLabelKeys, p.Labels)
	}
	if affinity := p.Spec.Affinity; affinity != nil {
		narrowTerms(affinity.PodAffinity, p.Labels)
		narrowTerms((*corev1.PodAffinity)(affinity.PodAntiAffinity), p.Labels)
	}
}

func narrowTerms(affinity *corev1.PodAffinity, own map[string]string) {
	if affinity == nil {
		return
	}
	terms := slices.Clone(affinity.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, weighted := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, weighted.PodAffinityTerm)
	}
	for _, term := range terms {
		narrow(term.LabelSelector, metav1.LabelSelectorOpIn, term.MatchLabelKeys, own)
		narrow(term.LabelSelector, metav1.LabelSelectorOpNotIn, term.MismatchLabelKeys, own)
	}
}

// narrow adds the Pod's own values of some labels to a selector, so that a scheduler need not.
func narrow(selector *metav1.LabelSelector, operator metav1.LabelSelectorOperator, keys []string, own map[string]string) {
	for _, key := range keys {
		if value, ok := own[key]; ok && selector != nil {
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
}

func qosClass(spec *corev1.PodSpec) corev1.PodQOSClass {
	var asks []corev1.ResourceRequirements
	if spec.Resources != nil && len(spec.Resources.Limits)+len(spec.Resources.Requests) > 0 {
		asks = append(asks, *spec.Resources)
	} else {
		for c := range podspec.Containers(spec) {
			asks = append(asks, c.Resources)
		}
	}
	something, exact := false, true
	for _, ask := range asks {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
			asked, limit := ask.Requests[name], ask.Limits[name]
			something = something || asked.Sign() > 0 || limit.Sign() > 0
			exact = exact && limit.Sign() > 0 && asked.Cmp(limit) == 0
		}
	}
	switch {
	case !something:
		return corev1.PodQOSBestEffort
	case exact:
		return corev1.PodQOSGuaranteed
	default:
		return corev1.PodQOSBurstable
	}
}

// chooseGracePeriod gives a Pod time to stop, unless no kubelet is running it.
func chooseGracePeriod(p *corev1.Pod, options *metav1.DeleteOptions) bool {
	seconds := ptr.Deref(cmp.Or(options.GracePeriodSeconds, p.Spec.TerminationGracePeriodSeconds), 0)
	if p.Spec.NodeName == "" || podstate.Finished(p) {
		seconds = 0
	}
	options.GracePeriodSeconds = &seconds
	return true
}
