package core

import (
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

//nolint:staticcheck // The kind is deprecated, and clients still use it.
type (
	endpoints      = corev1.Endpoints
	endpointSubset = corev1.EndpointSubset
)

// Endpoints describes the Endpoints kind.
func Endpoints() registry.Definition {
	return registry.Resource[*endpoints]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "endpoints", List: &corev1.EndpointsList{},
		ShortNames: []string{"ep"}, Namespaced: true, CreateOnUpdate: true,

		Default: func(e *endpoints) {
			for _, subset := range e.Subsets {
				for i := range subset.Ports {
					fill.Zero(&subset.Ports[i].Protocol, corev1.ProtocolTCP)
				}
			}
		},
		Validate: check.Object(func(f check.Field, e *endpoints) { check.Each(f.At("subsets"), e.Subsets, validateSubset) }),
		Columns:  registry.Columns(cell.Text("Endpoints", readyEndpoints)),
	}
}

func validateSubset(f check.Field, subset *endpointSubset) {
	f.Some(len(subset.Addresses) + len(subset.NotReadyAddresses))
	check.Each(f.At("addresses"), subset.Addresses, validateEndpointAddress)
	check.Each(f.At("notReadyAddresses"), subset.NotReadyAddresses, validateEndpointAddress)
	check.Each(f.At("ports"), subset.Ports, func(f check.Field, port *corev1.EndpointPort) {
		f.At("name").May(port.Name, content.IsDNS1123Label)
		if len(subset.Ports) > 1 {
			f.At("name").Need(port.Name)
		}
		f.At("port").Port(port.Port)
		f.At("protocol").Protocol(port.Protocol)
		f.At("appProtocol").IfSet(port.AppProtocol, content.IsLabelKey)
	})
}

func validateEndpointAddress(f check.Field, address *corev1.EndpointAddress) {
	f.At("ip").ReachableIP(address.IP)
	f.At("hostname").May(address.Hostname, content.IsDNS1123Label)
	f.At("nodeName").IfSet(address.NodeName, content.IsDNS1123Subdomain)
}

func readyEndpoints(e *endpoints) string {
	if len(e.Subsets) == 0 {
		return cell.None
	}
	var targets []string
	for _, subset := range e.Subsets {
		ips := cell.Map(subset.Addresses, func(a corev1.EndpointAddress) string { return a.IP })
		if len(subset.Ports) == 0 {
			targets = append(targets, ips...)
		}
		for _, port := range subset.Ports {
			targets = append(targets, cell.Map(ips, func(ip string) string { return net.JoinHostPort(ip, strconv.Itoa(int(port.Port))) })...)
		}
	}
	return cell.Few(targets)
}
