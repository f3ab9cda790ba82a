// Package spec says what a Service asks for, and what the parts of its load
// balancer are called. It makes no calls.
package spec

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/annotation"
)

const (
	// proxyHealthPort is where kube-proxy answers for the whole Node.
	proxyHealthPort    = 10256
	maxFirewallEntries = 100
)

// Scheme is the side of the network that a load balancer faces.
type Scheme string

// The schemes, as the API spells them.
const (
	External Scheme = "EXTERNAL"
	Internal Scheme = "INTERNAL"
)

// The values of spec.loadBalancerClass that choose a scheme.
const (
	ExternalClass = "networking.gke.io/l4-regional-external-legacy"
	InternalClass = "networking.gke.io/l4-regional-internal-legacy"
)

// Schemes gives both schemes.
func Schemes() []Scheme { return []Scheme{External, Internal} }

// Other gives the other scheme.
func (s Scheme) Other() Scheme {
	if s == Internal {
		return External
	}
	return Internal
}

// Finalizer marks a Service that may have parts of this scheme.
func (s Scheme) Finalizer() string {
	if s == Internal {
		return "gke.networking.io/l4-ilb-v1"
	}
	return "gke.networking.io/l4-netlb-v1"
}

// Affinity is a session affinity.
type Affinity string

// The affinities, as the API spells them.
const (
	NoAffinity Affinity = "NONE"
	ClientIP   Affinity = "CLIENT_IP"
)

// Listener is the ports of one protocol, which one forwarding rule serves.
type Listener struct {
	// Name names the rule.
	Name     string
	Protocol string
	Ports    Ports
}

// Spec is a valid request for a load balancer.
type Spec struct {
	// Service is "namespace/name".
	Service   string
	Scheme    Scheme
	Listeners []Listener
	// Sources are IPv4 ranges, and never empty.
	Sources []string
	// IP is empty unless a particular one is asked for.
	IP       string
	Affinity Affinity
	// Local is true if the Service has a health check of its own, on CheckPort.
	Local     bool
	CheckPort int32

	// Tier is set only for an external Service that names one.
	Tier string
	// These are set only for an internal Service.
	Subnet       string
	GlobalAccess bool
	ShareBackend bool
}

// SchemeOf gives the scheme that a Service asks for. Any class but ours is
// [cloudprovider.ErrHandledElsewhere].
func SchemeOf(svc *v1.Service) (Scheme, error) {
	switch class := svc.Spec.LoadBalancerClass; {
	case class == nil:
		internal, err := annotation.Internal(svc)
		if internal {
			return Internal, err
		}
		return External, err
	case *class == InternalClass:
		return Internal, nil
	case *class == ExternalClass:
		return External, nil
	default:
		return "", cloudprovider.ErrHandledElsewhere
	}
}

// Parse reads a Service, and warns of what it passes over. Its errors are
// [cloudprovider.Invalid].
func Parse(svc *v1.Service, scheme Scheme, warn func(reason, format string, args ...any)) (*Spec, error) {
	s := &Spec{Service: svc.Namespace + "/" + svc.Name, Scheme: scheme, Affinity: NoAffinity, CheckPort: proxyHealthPort}
	if svc.Spec.SessionAffinity == v1.ServiceAffinityClientIP {
		s.Affinity = ClientIP
	}
	if svc.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		if s.Local, s.CheckPort = true, svc.Spec.HealthCheckNodePort; s.CheckPort == 0 {
			return nil, cloudprovider.Invalid("spec.healthCheckNodePort must be set with the externalTrafficPolicy Local")
		}
	}
	for _, err := range []error{s.readPorts(svc), s.readIP(svc), s.readSources(svc, warn), s.readAnnotations(svc)} {
		if err != nil {
			return nil, err
		}
	}
	for _, warning := range annotation.Misspelt(svc) {
		warn(warning.Reason, "%s", warning.Message)
	}
	return s, nil
}

// Mixed reports whether two rules share the IP.
func (s *Spec) Mixed() bool { return len(s.Listeners) > 1 }

func (s *Spec) readPorts(svc *v1.Service) error {
	var tcp, udp Ports
	for _, port := range svc.Spec.Ports {
		switch port.Protocol {
		case v1.ProtocolTCP, "":
			tcp = append(tcp, port.Port)
		case v1.ProtocolUDP:
			udp = append(udp, port.Port)
		default:
			return cloudprovider.Invalid("spec.ports: port %d has the protocol %s; GCE allows TCP and UDP", port.Port, port.Protocol)
		}
	}
	names := Names{LB: cloudprovider.LoadBalancerName(svc)}.Rules()
	entries := 0
	for _, listener := range []Listener{{Protocol: "TCP", Ports: tcp}, {Protocol: "UDP", Ports: udp}} {
		if len(listener.Ports) > 0 {
			slices.Sort(listener.Ports)
			listener.Name, listener.Ports = names[len(s.Listeners)], slices.Compact(listener.Ports)
			s.Listeners = append(s.Listeners, listener)
			entries += len(Merge(listener.Ports.List()))
		}
	}
	if entries == 0 || entries > maxFirewallEntries {
		return cloudprovider.Invalid("spec.ports has %d separate ports or runs of ports; a GCE firewall takes 1 to %d", entries, maxFirewallEntries)
	}
	return nil
}

func (s *Spec) readIP(svc *v1.Service) error {
	if families := svc.Spec.IPFamilies; len(families) > 0 && !slices.Contains(families, v1.IPv4Protocol) {
		return cloudprovider.Invalid("spec.ipFamilies is %v; these load balancers serve only IPv4", families)
	}
	if s.IP = strings.TrimSpace(svc.Spec.LoadBalancerIP); s.IP == "" {
		return nil
	}
	if ip, err := netip.ParseAddr(s.IP); err != nil || !ip.Is4() {
		return cloudprovider.Invalid("spec.loadBalancerIP: %q is not an IPv4 address such as 203.0.113.7", svc.Spec.LoadBalancerIP)
	}
	return nil
}

func (s *Spec) readSources(svc *v1.Service, warn func(reason, format string, args ...any)) error {
	ranges, err := cloudprovider.SourceRanges(svc)
	if err != nil {
		return err
	}
	for _, source := range ranges {
		if source.Addr().Is4() {
			s.Sources = append(s.Sources, source.String())
		} else {
			warn("SourceRangeIgnored", "source range %s has no effect, because the load balancer serves only IPv4", source)
		}
	}
	if len(s.Sources) == 0 {
		// GCE would read a firewall without sources as open to all.
		return cloudprovider.Invalid("the source ranges %v hold no IPv4 range; these load balancers serve only IPv4", ranges)
	}
	return nil
}

func (s *Spec) readAnnotations(svc *v1.Service) error {
	var errs [3]error
	if s.Scheme == External {
		s.Tier, errs[0] = annotation.Tier(svc)
		return errs[0]
	}
	s.Subnet, errs[0] = annotation.Subnet(svc)
	s.GlobalAccess, errs[1] = annotation.GlobalAccess(svc)
	s.ShareBackend, errs[2] = annotation.ShareBackend(svc)
	s.ShareBackend = s.ShareBackend && !s.Local
	return cmp.Or(errs[:]...)
}
