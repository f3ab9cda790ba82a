package service

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

func setDefaults(s *corev1.Service) {
	spec := &s.Spec
	fill.Zero(&spec.Type, corev1.ServiceTypeClusterIP)
	fill.Zero(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch spec.SessionAffinity {
	case corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case corev1.ServiceAffinityClientIP:
		fill.Nil(&spec.SessionAffinityConfig, corev1.SessionAffinityConfig{})
		fill.Nil(&spec.SessionAffinityConfig.ClientIP, corev1.ClientIPConfig{})
		fill.Nil(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, corev1.DefaultClientIPServiceAffinitySeconds)
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		fill.Zero(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if isExposed(spec) {
		fill.Zero(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if hasClusterIP(spec) {
		fill.Nil(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if !isLoadBalancer(spec) {
		return
	}
	fill.Nil(&spec.AllocateLoadBalancerNodePorts, true)
	for i, ingress := range s.Status.LoadBalancer.Ingress {
		if ingress.IP != "" {
			fill.Nil(&s.Status.LoadBalancer.Ingress[i].IPMode, corev1.LoadBalancerIPModeVIP)
		}
	}
}

// inherit keeps what was allocated to a Service when an update leaves it out, as a manifest does.
func inherit(spec, old *corev1.ServiceSpec) {
	if hasClusterIP(spec) && hasClusterIP(old) {
		fill.Zero(&spec.ClusterIP, old.ClusterIP)
		fill.Empty(&spec.ClusterIPs, slices.Clone(old.ClusterIPs)...)
		fill.Zero(&spec.IPFamilyPolicy, old.IPFamilyPolicy)
	}
	if spec.ClusterIP != old.ClusterIP && slices.Equal(spec.ClusterIPs, old.ClusterIPs) {
		spec.ClusterIPs = nil // The client knows only the single field.
	}
	if hasHealthCheck(spec) && hasHealthCheck(old) {
		fill.Zero(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
	if !getsNodePorts(spec) || !getsNodePorts(old) {
		return
	}
	asked, unclaimed := nodePortsOf(spec), map[string]int32{}
	for _, port := range old.Ports {
		if !asked.Has(port.NodePort) {
			unclaimed[port.Name] = port.NodePort
		}
	}
	for i, port := range spec.Ports {
		fill.Zero(&spec.Ports[i].NodePort, unclaimed[port.Name])
	}
}

// shed drops the fields that a new type or policy has no use for. One that the update changes stays, to be refused.
func shed(spec, old *corev1.ServiceSpec) {
	lost := func(has func(*corev1.ServiceSpec) bool) bool { return has(old) && !has(spec) }
	if !hasClusterIP(spec) {
		spec.InternalTrafficPolicy = nil
	}
	if ptr.Deref(spec.IPFamilyPolicy, "") == corev1.IPFamilyPolicySingleStack && len(old.IPFamilies) > 1 && slices.Equal(spec.IPFamilies, old.IPFamilies) {
		spec.IPFamilies = spec.IPFamilies[:1]
	}
	if lost(hasClusterIP) {
		if slices.Equal(spec.ClusterIPs, old.ClusterIPs) {
			spec.ClusterIP, spec.ClusterIPs = "", nil
		}
		clearUnchanged(&spec.IPFamilies, old.IPFamilies)
		clearUnchanged(&spec.IPFamilyPolicy, old.IPFamilyPolicy)
	}
	if lost(mayHaveNodePorts) && nodePortsOf(old).IsSuperset(nodePortsOf(spec)) {
		for i := range spec.Ports {
			spec.Ports[i].NodePort = 0
		}
	}
	if lost(hasHealthCheck) {
		clearUnchanged(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
	if lost(isLoadBalancer) {
		clearUnchanged(&spec.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts)
		clearUnchanged(&spec.LoadBalancerClass, old.LoadBalancerClass)
	}
	if lost(isExposed) {
		clearUnchanged(&spec.ExternalTrafficPolicy, old.ExternalTrafficPolicy)
	}
}

func clearUnchanged[T any](value *T, old T) {
	if check.Equal(*value, old) {
		var zero T
		*value = zero
	}
}
