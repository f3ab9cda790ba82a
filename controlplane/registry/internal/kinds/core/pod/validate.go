package pod

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

func validate(f check.Field, p *corev1.Pod) {
	podspec.ValidateAnnotations(f.At("metadata", "annotations"), p.Annotations, &p.Spec)
	podspec.Validate(f.At("spec"), &p.Spec)
	// A template may hold a blank image, for a tool to fill in.
	trimmed := func(f check.Field, c *corev1.Container) {
		if strings.TrimSpace(c.Image) != c.Image {
			f.At("image").Invalid(c.Image, "must not start or end with a space")
		}
	}
	check.Each(f.At("spec", "containers"), p.Spec.Containers, trimmed)
	check.Each(f.At("spec", "initContainers"), p.Spec.InitContainers, trimmed)
}

func validateNew(f check.Field, p *corev1.Pod) {
	if len(p.Spec.EphemeralContainers) > 0 {
		f.At("spec", "ephemeralContainers").Forbidden("can only be added to an existing Pod")
	}
	if p.Spec.NodeName != "" && len(p.Spec.SchedulingGates) > 0 {
		f.At("spec", "nodeName").Forbidden("cannot be set while the Pod has scheduling gates")
	}
}

func isMirror(p *corev1.Pod) bool {
	return metav1.HasAnnotation(p.ObjectMeta, corev1.MirrorPodAnnotationKey)
}

func validateMirrorUnchanged(f check.Field, p, old *corev1.Pod) {
	const key = corev1.MirrorPodAnnotationKey
	if isMirror(p) != isMirror(old) || p.Annotations[key] != old.Annotations[key] {
		f.At("metadata", "annotations").Key(key).Forbidden("cannot be added, changed or removed")
	}
}

// validateChange checks each field that may change, then undoes those changes in a copy: no other may remain.
func validateChange(f check.Field, p, oldPod *corev1.Pod) {
	validateMirrorUnchanged(f, p, oldPod)
	f = f.At("spec")
	spec, old := p.Spec.DeepCopy(), &oldPod.Spec
	if !undoImages(f.At("containers"), spec.Containers, old.Containers) ||
		!undoImages(f.At("initContainers"), spec.InitContainers, old.InitContainers) {
		return
	}
	if limit := old.ActiveDeadlineSeconds; limit != nil && ptr.Deref(spec.ActiveDeadlineSeconds, math.MaxInt64) > *limit {
		f.At("activeDeadlineSeconds").Invalid(spec.ActiveDeadlineSeconds, "can only be lowered once set")
	}
	for _, before := range old.Tolerations {
		if !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&before) }) {
			f.At("tolerations").Forbidden("a toleration stays, and only its tolerationSeconds can change")
			break
		}
	}
	for i, gate := range spec.SchedulingGates {
		if !slices.Contains(old.SchedulingGates, gate) {
			f.At("schedulingGates").Index(i).At("name").Forbidden("gates can only be removed")
		}
	}
	spec.ActiveDeadlineSeconds, spec.Tolerations, spec.SchedulingGates = old.ActiveDeadlineSeconds, old.Tolerations, old.SchedulingGates
	if len(old.SchedulingGates) > 0 {
		undoNarrowing(f, spec, old)
	}
	if changed := check.Changed(spec, old); len(changed) > 0 {
		f.Forbidden(fmt.Sprintf("cannot change %s: an update can change only images, activeDeadlineSeconds, tolerations and schedulingGates",
			strings.Join(changed, ", ")))
	}
}

func undoImages(f check.Field, containers, old []corev1.Container) bool {
	if len(containers) != len(old) {
		f.Forbidden("containers cannot be added or removed")
		return false
	}
	for i := range containers {
		containers[i].Image = old[i].Image
	}
	return true
}

// undoNarrowing lets a Pod that waits at a gate narrow its choice of Nodes.
func undoNarrowing(f check.Field, spec, old *corev1.PodSpec) {
	if !labels.SelectorFromSet(old.NodeSelector).Matches(labels.Set(spec.NodeSelector)) {
		f.At("nodeSelector").Invalid(spec.NodeSelector, "labels can only be added")
	}
	spec.NodeSelector = old.NodeSelector

	now, before := ptr.Deref(spec.Affinity, corev1.Affinity{}), ptr.Deref(old.Affinity, corev1.Affinity{})
	terms, oldTerms := requiredTerms(now.NodeAffinity), requiredTerms(before.NodeAffinity)
	f = f.At("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
	if len(oldTerms) > 0 && len(terms) != len(oldTerms) {
		f.Invalid(terms, "terms cannot be added or removed")
		oldTerms = nil
	}
	for i, term := range oldTerms {
		if !extends(terms[i].MatchExpressions, term.MatchExpressions) || !extends(terms[i].MatchFields, term.MatchFields) {
			f.Index(i).Invalid(terms[i], "requirements can only be appended")
		}
	}
	if now.NodeAffinity = before.NodeAffinity; check.Equal(now, before) {
		spec.Affinity = old.Affinity
	}
}

func requiredTerms(affinity *corev1.NodeAffinity) []corev1.NodeSelectorTerm {
	if affinity == nil || affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	return affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

func extends[T any](list, prefix []T) bool {
	return len(list) >= len(prefix) && check.Equal(list[:len(prefix)], prefix)
}

func prepareStatus(_ context.Context, p, old *corev1.Pod) {
	p.OwnerReferences = old.OwnerReferences
	fill.Zero(&p.Status.QOSClass, old.Status.QOSClass)
	fill.Zero(&p.Status.ObservedGeneration, old.Status.ObservedGeneration)
}

func validateStatus(f check.Field, p, old *corev1.Pod) {
	validateMirrorUnchanged(f, p, old)
	f = f.At("status")
	f.At("qosClass").Immutable(p.Status.QOSClass, old.Status.QOSClass)
	f.At("nominatedNodeName").May(p.Status.NominatedNodeName, content.IsDNS1123Subdomain)
	check.AtLeast(f.At("observedGeneration"), &p.Status.ObservedGeneration, 0)
	for i, c := range p.Status.Conditions {
		f.At("conditions").Index(i).At("type").Is(string(c.Type), content.IsLabelKey)
	}
	hostIPs := cell.Map(p.Status.HostIPs, func(ip corev1.HostIP) string { return ip.IP })
	validateIPs(f.At("podIPs"), podIPs(&p.Status))
	validateIPs(f.At("hostIPs"), hostIPs)
	if len(hostIPs) > 0 && hostIPs[0] != p.Status.HostIP {
		f.At("hostIPs").Index(0).At("ip").Invalid(hostIPs[0], "must equal hostIP")
	}
	check.Each(f.At("containerStatuses"), p.Status.ContainerStatuses, func(f check.Field, c *corev1.ContainerStatus) {
		if c.State.Terminated == nil && endedForGood(old, c.Name) {
			f.At("state").Forbidden("the restart policy does not let this container start again")
		}
	})
}

func validateIPs(f check.Field, ips []string) {
	for i, ip := range ips {
		f.Index(i).IP(ip)
	}
	f.OnePerFamily(ips)
}

func endedForGood(p *corev1.Pod, container string) bool {
	for _, c := range p.Status.ContainerStatuses {
		if end := c.State.Terminated; c.Name == container && end != nil {
			policy := p.Spec.RestartPolicy
			return policy == corev1.RestartPolicyNever || policy == corev1.RestartPolicyOnFailure && end.ExitCode == 0
		}
	}
	return false
}
