// Package discovery describes the kinds of the group discovery.k8s.io.
package discovery

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	netutils "k8s.io/utils/net"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

const (
	maxEndpoints = 1000
	maxAddresses = 100
)

// EndpointSlices describes the EndpointSlice kind.
func EndpointSlices() registry.Definition {
	type slice = discoveryv1.EndpointSlice
	return registry.Resource[*slice]{
		GroupVersion: discoveryv1.SchemeGroupVersion, Plural: "endpointslices", List: &discoveryv1.EndpointSliceList{}, Namespaced: true,

		Default: func(s *slice) {
			for i := range s.Ports {
				fill.Nil(&s.Ports[i].Name, "")
				fill.Nil(&s.Ports[i].Protocol, corev1.ProtocolTCP)
			}
		},
		Generation: func(s, old *slice) bool {
			return len(check.Changed(s, old, "metadata")) > 0 || !maps.Equal(s.Labels, old.Labels)
		},
		Validate:       check.Object(validate),
		ValidateUpdate: check.Change(func(f check.Field, s, old *slice) { f.At("addressType").Immutable(s.AddressType, old.AddressType) }),

		Columns: registry.Columns(
			cell.Text("AddressType", func(s *slice) discoveryv1.AddressType { return s.AddressType }),
			cell.Text("Ports", func(s *slice) string {
				ports := cell.Map(s.Ports, func(p discoveryv1.EndpointPort) string { return cell.Or(p.Port, *p.Name) })
				return cmp.Or(cell.Few(ports), cell.Unset)
			}),
			cell.Text("Endpoints", func(s *slice) string {
				var addresses []string
				for _, endpoint := range s.Endpoints {
					addresses = append(addresses, endpoint.Addresses...)
				}
				return cmp.Or(cell.Few(addresses), cell.Unset)
			}),
		),
	}
}

func validate(f check.Field, s *discoveryv1.EndpointSlice) {
	check.NeedOneOf(f.At("addressType"), s.AddressType, discoveryv1.AddressTypeFQDN, discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6)
	f.At("endpoints").MaxItems(len(s.Endpoints), maxEndpoints)
	check.Each(f.At("endpoints"), s.Endpoints, func(f check.Field, e *discoveryv1.Endpoint) {
		f.At("addresses").Some(len(e.Addresses))
		f.At("addresses").MaxItems(len(e.Addresses), maxAddresses)
		for i, address := range e.Addresses {
			validateAddress(f.At("addresses"), i, address, s.AddressType)
		}
		f.At("hostname").IfSet(e.Hostname, content.IsDNS1123Label)
		f.At("nodeName").IfSet(e.NodeName, content.IsDNS1123Subdomain)
	})
	names := sets.New[string]()
	check.Each(f.At("ports"), s.Ports, func(f check.Field, port *discoveryv1.EndpointPort) {
		f.At("name").May(*port.Name, content.IsDNS1123Label)
		check.Unique(f.At("name"), names, *port.Name)
		f.At("protocol").Protocol(*port.Protocol)
		f.At("appProtocol").IfSet(port.AppProtocol, content.IsLabelKey)
	})
}

func validateAddress(f check.Field, i int, address string, kind discoveryv1.AddressType) {
	switch kind {
	case discoveryv1.AddressTypeFQDN:
		f.Index(i).With(address, validation.IsFullyQualifiedDomainName)
	case discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6:
		f.Index(i).ReachableIP(address)
		if netutils.ParseIPSloppy(address) != nil && strings.Contains(address, ":") != (kind == discoveryv1.AddressTypeIPv6) {
			f.Invalid(address, fmt.Sprintf("must be an %s address", kind))
		}
	}
}
