// Package service describes the Service kind, and hands out its cluster IPs and node ports.
package service

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

// Services describes the Service kind. A server that has it needs [Claims] too.
func Services() registry.Definition {
	serviceType := func(s *corev1.Service) string { return string(s.Spec.Type) }
	return registry.Resource[*corev1.Service]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "services", List: &corev1.ServiceList{},
		ShortNames: []string{"svc"}, Categories: []string{"all"}, Namespaced: true, CreateOnUpdate: true, ReturnDeleted: true,

		ValidName: apivalidation.NameIsDNS1035Label,
		Default:   setDefaults,
		PrepareUpdate: func(_ context.Context, s, _ *corev1.Service) {
			if !isLoadBalancer(&s.Spec) {
				s.Status.LoadBalancer = corev1.LoadBalancerStatus{}
			}
		},
		Validate:       check.Object(validate),
		ValidateUpdate: check.Change(validateChange),
		Warnings:       warnings,
		Status:         &registry.Status[*corev1.Service]{Validate: check.Anew(validateStatus)},
		Setup:          setUp,

		Columns: registry.Columns(
			cell.Text("Type", serviceType),
			cell.Text("Cluster-IP", func(s *corev1.Service) string { return cmp.Or(s.Spec.ClusterIP, cell.None) }),
			cell.Text("External-IP", externalAddresses),
			cell.Text("Port(s)", func(s *corev1.Service) string { return cmp.Or(cell.Join(s.Spec.Ports, formatPort), cell.None) }),
			cell.Wide("Selector", func(s *corev1.Service) string { return labels.FormatLabels(s.Spec.Selector) }),
		),
		Fields: map[string]func(*corev1.Service) string{
			"spec.clusterIP": func(s *corev1.Service) string { return s.Spec.ClusterIP },
			"spec.type":      serviceType,
		},
	}
}

func setUp(env *registry.Env, store *registry.Store[*corev1.Service]) error {
	allocator, err := newAllocator(env, store)
	if err != nil {
		return err
	}
	store.REST = allocatingREST{store.REST, allocator}
	store.Generic.BeginCreate = allocator.beginCreate
	store.Generic.BeginUpdate = allocator.beginUpdate
	store.Generic.AfterDelete = allocator.afterDelete
	if env.SharedStorage {
		env.OnStart(allocator.adopt)
	}
	keepKubernetesService(env, store)
	return nil
}

func isLoadBalancer(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeLoadBalancer
}

func isHeadless(spec *corev1.ServiceSpec) bool { return spec.ClusterIP == corev1.ClusterIPNone }

func hasClusterIP(spec *corev1.ServiceSpec) bool { return spec.Type != corev1.ServiceTypeExternalName }

// mayHaveNodePorts says whether a Service can ask for node ports.
func mayHaveNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || isLoadBalancer(spec)
}

// getsNodePorts says whether a Service is given node ports without asking.
func getsNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || isLoadBalancer(spec) && ptr.Deref(spec.AllocateLoadBalancerNodePorts, true)
}

func hasHealthCheck(spec *corev1.ServiceSpec) bool {
	return isLoadBalancer(spec) && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// isExposed says whether traffic from outside the cluster can reach a Service.
func isExposed(spec *corev1.ServiceSpec) bool {
	return mayHaveNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
}

func nodePortsOf(spec *corev1.ServiceSpec) sets.Set[int32] {
	ports := sets.New[int32]()
	for _, port := range spec.Ports {
		ports.Insert(port.NodePort)
	}
	return ports.Delete(0)
}

func externalAddresses(s *corev1.Service) string {
	switch s.Spec.Type {
	case corev1.ServiceTypeExternalName:
		return s.Spec.ExternalName
	case corev1.ServiceTypeLoadBalancer:
		given := sets.New[string]()
		for _, ingress := range s.Status.LoadBalancer.Ingress {
			given.Insert(cmp.Or(ingress.IP, ingress.Hostname))
		}
		return cmp.Or(strings.Join(append(sets.List(given.Delete("")), s.Spec.ExternalIPs...), ","), "<pending>")
	default:
		return cmp.Or(strings.Join(s.Spec.ExternalIPs, ","), cell.None)
	}
}

func formatPort(port corev1.ServicePort) string {
	if port.NodePort == 0 {
		return fmt.Sprintf("%d/%s", port.Port, port.Protocol)
	}
	return fmt.Sprintf("%d:%d/%s", port.Port, port.NodePort, port.Protocol)
}

func warnings(s *corev1.Service) []string {
	var found []string
	spec := field.NewPath("spec")
	for i, ip := range s.Spec.ExternalIPs {
		found = append(found, validation.GetWarningsForIP(spec.Child("externalIPs").Index(i), ip)...)
	}
	for i, cidr := range s.Spec.LoadBalancerSourceRanges {
		found = append(found, validation.GetWarningsForCIDR(spec.Child("loadBalancerSourceRanges").Index(i), strings.TrimSpace(cidr))...)
	}
	if s.Spec.ExternalName != "" && hasClusterIP(&s.Spec) {
		found = append(found, "spec.externalName has no effect unless spec.type is ExternalName")
	}
	if len(s.Spec.ExternalIPs) > 0 && (isHeadless(&s.Spec) || !hasClusterIP(&s.Spec)) {
		found = append(found, "spec.externalIPs has no effect on a Service without a cluster IP")
	}
	return found
}
