package pod

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// specPart describes a subresource that takes some of the spec from the request, and nothing else.
func specPart(name string, take func(into, from *corev1.PodSpec), rules func(f check.Field, spec, old *corev1.PodSpec)) registry.Part[*corev1.Pod] {
	return registry.Part[*corev1.Pod]{
		Name: name, Ignored: []string{"status"},
		Prepare: func(_ context.Context, p, old *corev1.Pod) {
			next := old.DeepCopy()
			next.ManagedFields = p.ManagedFields
			take(&next.Spec, &p.Spec)
			if registry.SpecChanged(next, old) {
				next.Generation++
			}
			*p = *next
		},
		Validate: check.Change(func(f check.Field, p, old *corev1.Pod) {
			if isMirror(old) {
				f.At("").Forbidden("a mirror Pod follows its manifest on the Node")
				return
			}
			validate(f, p)
			rules(f.At("spec"), &p.Spec, &old.Spec)
		}),
	}
}

func ephemeralContainers() registry.Part[*corev1.Pod] {
	take := func(into, from *corev1.PodSpec) { into.EphemeralContainers = from.EphemeralContainers }
	return specPart("ephemeralcontainers", take, func(f check.Field, spec, old *corev1.PodSpec) {
		for _, before := range old.EphemeralContainers {
			if !slices.ContainsFunc(spec.EphemeralContainers, func(c corev1.EphemeralContainer) bool { return check.Equal(c, before) }) {
				f.At("ephemeralContainers").Forbidden(fmt.Sprintf("%q cannot be changed or removed", before.Name))
			}
		}
	})
}

func resize() registry.Part[*corev1.Pod] {
	take := func(into, from *corev1.PodSpec) {
		for c := range podspec.Containers(into) {
			for asked := range podspec.Containers(from) {
				if asked.Name == c.Name {
					c.Resources, c.ResizePolicy = asked.Resources, asked.ResizePolicy
				}
			}
		}
	}
	return specPart("resize", take, func(f check.Field, spec, old *corev1.PodSpec) {
		if qosClass(spec) != qosClass(old) {
			f.Invalid(qosClass(spec), "a resize cannot change the Pod's QoS class")
		}
		before := slices.Collect(podspec.Containers(old))
		for i, c := range slices.Collect(podspec.Containers(spec)) {
			if !resizable(c.Resources.Requests, before[i].Resources.Requests) || !resizable(c.Resources.Limits, before[i].Resources.Limits) {
				f.Forbidden("a resize can change only cpu and memory, and cannot remove them")
			}
		}
	})
}

func resizable(list, old corev1.ResourceList) bool {
	for name := range sets.KeySet(list).Union(sets.KeySet(old)) {
		quantity, kept := list[name]
		if !kept || name != corev1.ResourceCPU && name != corev1.ResourceMemory && !quantity.Equal(old[name]) {
			return false
		}
	}
	return true
}
