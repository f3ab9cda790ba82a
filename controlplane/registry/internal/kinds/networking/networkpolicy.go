package networking

import (
	"bytes"
	"math"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	netutils "k8s.io/utils/net"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// NetworkPolicies describes the NetworkPolicy kind.
func NetworkPolicies() registry.Definition {
	type policy = networkingv1.NetworkPolicy
	return registry.Resource[*policy]{
		GroupVersion: networkingv1.SchemeGroupVersion, Plural: "networkpolicies", List: &networkingv1.NetworkPolicyList{},
		ShortNames: []string{"netpol"}, Namespaced: true,

		Default:    defaultPolicy,
		Generation: registry.SpecChanged[*policy],
		Validate:   check.Object(validatePolicy),
		Columns:    registry.Columns(cell.Text("Pod-Selector", func(p *policy) string { return metav1.FormatLabelSelector(&p.Spec.PodSelector) })),
	}
}

func defaultPolicy(p *networkingv1.NetworkPolicy) {
	defaultPorts := func(ports []networkingv1.NetworkPolicyPort) {
		for i := range ports {
			fill.Nil(&ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	for _, rule := range p.Spec.Ingress {
		defaultPorts(rule.Ports)
	}
	for _, rule := range p.Spec.Egress {
		defaultPorts(rule.Ports)
		fill.Empty(&p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
	}
	fill.Empty(&p.Spec.PolicyTypes, networkingv1.PolicyTypeIngress)
}

func validatePolicy(f check.Field, p *networkingv1.NetworkPolicy) {
	f = f.At("spec")
	f.At("podSelector").Selector(&p.Spec.PodSelector)
	check.Each(f.At("ingress"), p.Spec.Ingress, func(f check.Field, rule *networkingv1.NetworkPolicyIngressRule) {
		check.Each(f.At("ports"), rule.Ports, validatePolicyPort)
		check.Each(f.At("from"), rule.From, validatePeer)
	})
	check.Each(f.At("egress"), p.Spec.Egress, func(f check.Field, rule *networkingv1.NetworkPolicyEgressRule) {
		check.Each(f.At("ports"), rule.Ports, validatePolicyPort)
		check.Each(f.At("to"), rule.To, validatePeer)
	})
	for i, direction := range p.Spec.PolicyTypes {
		check.OneOf(f.At("policyTypes").Index(i), direction, networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress)
	}
}

func validatePolicyPort(f check.Field, port *networkingv1.NetworkPolicyPort) {
	f.At("protocol").Protocol(*port.Protocol)
	if port.Port != nil {
		f.At("port").PortOrName(*port.Port)
	}
	switch {
	case port.EndPort == nil:
	case port.Port == nil || port.Port.Type == intstr.String:
		f.At("endPort").Invalid(*port.EndPort, "needs a numbered port to start from")
	default:
		check.Between(f.At("endPort"), port.EndPort, port.Port.IntVal, math.MaxUint16)
	}
}

func validatePeer(f check.Field, peer *networkingv1.NetworkPolicyPeer) {
	f.At("podSelector").Selector(peer.PodSelector)
	f.At("namespaceSelector").Selector(peer.NamespaceSelector)
	check.Opt(f.At("ipBlock"), peer.IPBlock, validateBlock)
	switch members := len(check.Members(peer)); {
	case members == 0:
		f.Required("needs a selector or an ipBlock")
	case members > 1 && peer.IPBlock != nil:
		f.Forbidden("an ipBlock cannot be combined with a selector")
	}
}

func validateBlock(f check.Field, block *networkingv1.IPBlock) {
	if f.At("cidr").Need(block.CIDR); block.CIDR == "" || !f.At("cidr").CIDR(block.CIDR) {
		return
	}
	// The errors of parsing are reported by CIDR.
	_, whole, _ := netutils.ParseCIDRSloppy(block.CIDR)
	for i, except := range block.Except {
		f := f.At("except").Index(i)
		_, part, _ := netutils.ParseCIDRSloppy(except)
		if f.CIDR(except) && (!whole.Contains(part.IP) || bytes.Compare(part.Mask, whole.Mask) <= 0) {
			f.Invalid(except, "must lie inside cidr, and be smaller")
		}
	}
}
