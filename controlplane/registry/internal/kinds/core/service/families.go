package service

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

func familyOf(ip string) corev1.IPFamily {
	if strings.Contains(ip, ":") {
		return corev1.IPv6Protocol
	}
	return corev1.IPv4Protocol
}

// chooseFamilies fills in the IP families of a Service, in a cluster that has just one.
func chooseFamilies(f check.Field, spec *corev1.ServiceSpec, cluster corev1.IPFamily) {
	// With neither an IP nor a selector, nothing ties a Service to the cluster's network.
	detached := isHeadless(spec) && len(spec.Selector) == 0
	if detached {
		fill.Nil(&spec.IPFamilyPolicy, corev1.IPFamilyPolicyRequireDualStack)
	}
	fill.Nil(&spec.IPFamilyPolicy, corev1.IPFamilyPolicySingleStack)
	policy := *spec.IPFamilyPolicy
	if policy == corev1.IPFamilyPolicySingleStack && max(len(spec.ClusterIPs), len(spec.IPFamilies)) > 1 {
		f.At("ipFamilyPolicy").Invalid(policy, "allows only one IP family")
	}
	foreign := fmt.Sprintf("this cluster has only %s", cluster)
	for i, ip := range spec.ClusterIPs {
		if i >= len(spec.IPFamilies) && !isHeadless(spec) && familyOf(ip) != cluster {
			f.At("clusterIPs").Index(i).Invalid(ip, foreign)
		}
	}
	fill.Empty(&spec.IPFamilies, cluster)

	if detached {
		if policy != corev1.IPFamilyPolicySingleStack && len(spec.IPFamilies) == 1 {
			other := sets.New(corev1.IPv4Protocol, corev1.IPv6Protocol).Delete(spec.IPFamilies[0])
			spec.IPFamilies = append(spec.IPFamilies, sets.List(other)...)
		}
		return
	}
	if f.Failed() {
		return
	}
	if policy == corev1.IPFamilyPolicyRequireDualStack {
		f.At("ipFamilyPolicy").Invalid(policy, foreign)
	}
	for i, family := range spec.IPFamilies {
		if family != cluster {
			f.At("ipFamilies").Index(i).Invalid(family, foreign)
		}
	}
}

// validateAddressing checks the cluster IPs and families that a client gave. It runs before allocation.
func validateAddressing(f check.Field, spec *corev1.ServiceSpec) {
	switch ips := f.At("clusterIPs"); {
	case len(spec.ClusterIPs) == 0:
	case spec.ClusterIP == "":
		ips.Invalid(spec.ClusterIPs, "needs clusterIP to be set too")
	case spec.ClusterIP != spec.ClusterIPs[0]:
		ips.Invalid(spec.ClusterIPs, "must start with clusterIP")
	}
	check.OptOneOf(f.At("ipFamilyPolicy"), spec.IPFamilyPolicy,
		corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack, corev1.IPFamilyPolicySingleStack)
	seen := sets.New[corev1.IPFamily]()
	for i, family := range spec.IPFamilies {
		check.OneOf(f.At("ipFamilies").Index(i), family, corev1.IPv4Protocol, corev1.IPv6Protocol)
		check.Unique(f.At("ipFamilies").Index(i), seen, family)
	}

	f = f.At("clusterIPs")
	if len(spec.ClusterIPs) > 0 && spec.ClusterIPs[0] == corev1.ClusterIPNone {
		if len(spec.ClusterIPs) > 1 {
			f.Invalid(spec.ClusterIPs, "None must stand alone")
		}
		return
	}
	f.OnePerFamily(spec.ClusterIPs)
	for i, ip := range spec.ClusterIPs {
		if f.Index(i).IP(ip) && i < len(spec.IPFamilies) && familyOf(ip) != spec.IPFamilies[i] {
			f.Index(i).Invalid(ip, fmt.Sprintf("is not of the family in ipFamilies[%d]", i))
		}
	}
}
