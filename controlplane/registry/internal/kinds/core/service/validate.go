package service

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

const maxAffinitySeconds = 24 * 60 * 60

func validate(root check.Field, s *corev1.Service) {
	f, spec := root.At("spec"), &s.Spec
	check.OneOf(f.At("type"), spec.Type,
		corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName, corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort)
	if !hasClusterIP(spec) {
		validateExternalName(f, spec)
	}
	if isHeadless(spec) && mayHaveNodePorts(spec) {
		f.At("clusterIPs").Index(0).Invalid(spec.ClusterIP, fmt.Sprintf("a %s Service cannot be headless", spec.Type))
	}
	validatePorts(f.At("ports"), spec)
	f.At("selector").Labels(spec.Selector)
	for i, ip := range spec.ExternalIPs {
		f.At("externalIPs").Index(i).ReachableIP(ip)
	}
	check.OneOf(f.At("sessionAffinity"), spec.SessionAffinity, corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	if spec.SessionAffinity == corev1.ServiceAffinityClientIP {
		timeout := spec.SessionAffinityConfig.ClientIP.TimeoutSeconds
		check.Between(f.At("sessionAffinityConfig", "clientIP", "timeoutSeconds"), timeout, 1, maxAffinitySeconds)
	}
	validateLoadBalancer(f, spec)
	validateSourceRanges(root, s)
	validateTrafficPolicies(f, spec)
}

func validateExternalName(f check.Field, spec *corev1.ServiceSpec) {
	const why = "an ExternalName Service has no cluster IP"
	f.At("externalName").Need(strings.TrimSuffix(spec.ExternalName, "."), content.IsDNS1123Subdomain)
	f.At("clusterIPs").Frozen(len(spec.ClusterIPs), 0, why)
	f.At("ipFamilies").Frozen(len(spec.IPFamilies), 0, why)
	if spec.IPFamilyPolicy != nil {
		f.At("ipFamilyPolicy").Forbidden(why)
	}
}

func validatePorts(f check.Field, spec *corev1.ServiceSpec) {
	if hasClusterIP(spec) && !isHeadless(spec) {
		f.Some(len(spec.Ports))
	}
	names, ports, nodePorts := sets.New[string](), sets.New[string](), sets.New[string]()
	check.Each(f, spec.Ports, func(f check.Field, port *corev1.ServicePort) {
		if port.Name != "" {
			f.At("name").Is(port.Name, content.IsDNS1123Label)
			check.Unique(f.At("name"), names, port.Name)
		} else if len(spec.Ports) > 1 {
			f.At("name").Required("a Service with several ports must name them")
		}
		f.At("port").Port(port.Port)
		f.At("protocol").Protocol(port.Protocol)
		f.At("targetPort").PortOrName(port.TargetPort)
		f.At("appProtocol").IfSet(port.AppProtocol, content.IsLabelKey)
		check.Unique(f, ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
		if port.NodePort == 0 {
			return
		}
		check.Unique(f.At("nodePort"), nodePorts, fmt.Sprintf("%d/%s", port.NodePort, port.Protocol))
		if spec.Type == corev1.ServiceTypeClusterIP {
			f.At("nodePort").Forbidden("a ClusterIP Service has no node ports")
		}
	})
}

const onlyLoadBalancers = "only a LoadBalancer Service can have this"

func validateLoadBalancer(f check.Field, spec *corev1.ServiceSpec) {
	if isLoadBalancer(spec) {
		f.At("loadBalancerClass").IfSet(spec.LoadBalancerClass, content.IsLabelKey)
		return
	}
	if spec.LoadBalancerClass != nil {
		f.At("loadBalancerClass").Forbidden(onlyLoadBalancers)
	}
	if spec.AllocateLoadBalancerNodePorts != nil {
		f.At("allocateLoadBalancerNodePorts").Forbidden(onlyLoadBalancers)
	}
}

// validateSourceRanges checks the field or, in its absence, the annotation. Both may be padded with spaces.
func validateSourceRanges(root check.Field, s *corev1.Service) {
	const key = corev1.AnnotationLoadBalancerSourceRangesKey
	var f check.Field
	if ranges := s.Spec.LoadBalancerSourceRanges; len(ranges) > 0 {
		f = root.At("spec", "LoadBalancerSourceRanges") // kube-apiserver's spelling.
		for i, cidr := range ranges {
			f.Index(i).CIDR(strings.TrimSpace(cidr))
		}
	} else if list, annotated := s.Annotations[key]; annotated {
		f = root.At("metadata", "annotations").Key(key)
		for cidr := range strings.SplitSeq(list, ",") {
			if strings.TrimSpace(list) != "" {
				f.CIDR(strings.TrimSpace(cidr))
			}
		}
	} else {
		return
	}
	if !isLoadBalancer(&s.Spec) {
		f.Forbidden(onlyLoadBalancers)
	}
}

func validateTrafficPolicies(f check.Field, spec *corev1.ServiceSpec) {
	if isExposed(spec) {
		check.OneOf(f.At("externalTrafficPolicy"), spec.ExternalTrafficPolicy,
			corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal)
	} else if spec.ExternalTrafficPolicy != "" {
		f.At("externalTrafficPolicy").Invalid(spec.ExternalTrafficPolicy, "no external traffic reaches this Service")
	}
	if spec.HealthCheckNodePort != 0 && !hasHealthCheck(spec) {
		f.At("healthCheckNodePort").Invalid(spec.HealthCheckNodePort, "needs type LoadBalancer and externalTrafficPolicy Local")
	}
	check.OptOneOf(f.At("internalTrafficPolicy"), spec.InternalTrafficPolicy,
		corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal)
	check.OptOneOf(f.At("trafficDistribution"), spec.TrafficDistribution,
		"PreferClose", corev1.ServiceTrafficDistributionPreferSameZone, corev1.ServiceTrafficDistributionPreferSameNode)
}

func validateChange(f check.Field, s, oldService *corev1.Service) {
	f, spec, old := f.At("spec"), &s.Spec, &oldService.Spec
	if hasClusterIP(spec) && hasClusterIP(old) {
		f.At("clusterIPs").Index(0).Immutable(spec.ClusterIP, old.ClusterIP)
		if !isHeadless(spec) && len(old.IPFamilies) > 0 {
			f.At("ipFamilies").Index(0).Immutable(spec.IPFamilies[0], old.IPFamilies[0])
		}
	}
	if isLoadBalancer(spec) && isLoadBalancer(old) {
		f.At("loadBalancerClass").Immutable(spec.LoadBalancerClass, old.LoadBalancerClass)
	}
	if hasHealthCheck(spec) && hasHealthCheck(old) {
		f.At("healthCheckNodePort").Frozen(spec.HealthCheckNodePort, old.HealthCheckNodePort, apivalidation.FieldImmutableErrorMsg)
	}
}

func validateStatus(f check.Field, s *corev1.Service) {
	f = f.At("status", "loadBalancer", "ingress")
	if len(s.Status.LoadBalancer.Ingress) > 0 && !isLoadBalancer(&s.Spec) {
		f.Forbidden(onlyLoadBalancers)
		return
	}
	check.Each(f, s.Status.LoadBalancer.Ingress, func(f check.Field, ingress *corev1.LoadBalancerIngress) {
		f.At("hostname").May(ingress.Hostname, content.IsDNS1123Subdomain, check.NotIP)
		if ingress.IP != "" {
			f.At("ip").IP(ingress.IP)
			check.OptOneOf(f.At("ipMode"), ingress.IPMode, corev1.LoadBalancerIPModeProxy, corev1.LoadBalancerIPModeVIP)
		} else if ingress.IPMode != nil {
			f.At("ipMode").Forbidden("needs ip to be set")
		}
	})
}
