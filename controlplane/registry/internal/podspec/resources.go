package podspec

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// isExtended says whether a resource is a vendor's, such as nvidia.com/gpu.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// isCounted says whether a resource comes only in whole units.
func isCounted(name corev1.ResourceName) bool {
	return isExtended(name) || slices.Contains([]corev1.ResourceName{
		corev1.ResourcePods, corev1.ResourceQuotas, corev1.ResourceServices, corev1.ResourceReplicationControllers,
		corev1.ResourceSecrets, corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims,
		corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers,
	}, name)
}

// ValidateQuantity checks an amount of a named resource.
func ValidateQuantity(f check.Field, name corev1.ResourceName, q resource.Quantity) {
	f.Quantity(q)
	if isCounted(name) && q.MilliValue()%1000 != 0 {
		f.Invalid(q.String(), "must be a whole number")
	}
}

// IsContainerResource is the [check.Format] of a resource that a container can ask for.
func IsContainerResource(name string) []string {
	if strings.Contains(name, "/") {
		return content.IsLabelKey(name)
	}
	switch name := corev1.ResourceName(name); {
	case name == corev1.ResourceCPU, name == corev1.ResourceMemory, name == corev1.ResourceEphemeralStorage, isHugePages(name):
		return nil
	default:
		return []string{"must be cpu, memory, ephemeral-storage, hugepages-SIZE or a name with a domain"}
	}
}

// ValidateResourceList checks the names and amounts of what a container can ask for.
func ValidateResourceList(f check.Field, list corev1.ResourceList) {
	for name, quantity := range check.Sorted(list) {
		f := f.Key(string(name))
		f.Is(string(name), IsContainerResource)
		ValidateQuantity(f, name, quantity)
	}
}

func validateRequirements(f check.Field, r *corev1.ResourceRequirements, claims []corev1.PodResourceClaim) {
	ValidateResourceList(f.At("limits"), r.Limits)
	ValidateResourceList(f.At("requests"), r.Requests)
	for name, request := range check.Sorted(r.Requests) {
		limit, limited := r.Limits[name]
		exclusive := isExtended(name) || isHugePages(name)
		switch {
		case exclusive && !limited:
			f.At("limits").Required(fmt.Sprintf("%s cannot be overcommitted, so it needs a limit", name))
		case exclusive && request.Cmp(limit) != 0:
			f.At("requests").Invalid(request.String(), fmt.Sprintf("must equal the %s limit, %s", name, &limit))
		case limited && request.Cmp(limit) > 0:
			f.At("requests").Invalid(request.String(), fmt.Sprintf("exceeds the %s limit, %s", name, &limit))
		}
	}
	asked := sets.KeySet(r.Limits).Union(sets.KeySet(r.Requests))
	if slices.ContainsFunc(asked.UnsortedList(), isHugePages) && !asked.HasAny(corev1.ResourceCPU, corev1.ResourceMemory) {
		f.Forbidden("huge pages need cpu or memory beside them")
	}
	for i, claim := range r.Claims {
		if !slices.ContainsFunc(claims, func(c corev1.PodResourceClaim) bool { return c.Name == claim.Name }) {
			f.At("claims").Index(i).NotFound(claim.Name)
		}
	}
}

func validatePodResources(f check.Field, spec *corev1.PodSpec) {
	ValidateResourceList(f.At("overhead", "limits"), spec.Overhead)
	if spec.Resources != nil {
		validateRequirements(f.At("resources"), spec.Resources, nil)
	}
}
