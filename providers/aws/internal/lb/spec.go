package lb

import (
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
)

// LocalPath is where a Node says whether it has pods of a Service.
const LocalPath = "/healthz"

// Spec is what a valid Service asks for.
type Spec struct {
	annotation.Values
	// Ports all have a node port, and the same Protocol.
	Ports    []v1.ServicePort
	Protocol v1.Protocol
	// Ranges are the IPv4 networks that may connect.
	Ranges []netip.Prefix
	// LocalPort is the health check node port under the traffic policy Local, else 0.
	LocalPort int32
}

// SpecOf reads a Service. Its errors are [cloudprovider.Invalid].
func SpecOf(svc *v1.Service, plan *cloudprovider.Plan) (*Spec, error) {
	values, warnings, err := annotation.Parse(svc.Annotations)
	if err != nil {
		return nil, err
	}
	for _, warning := range warnings {
		plan.Warn(warning.Reason, "%s", warning.Message)
	}
	spec := &Spec{Values: values}
	switch affinity := svc.Spec.SessionAffinity; {
	case affinity != "" && affinity != v1.ServiceAffinityNone:
		return nil, cloudprovider.Invalid("spec.sessionAffinity is %s but must be None on AWS", affinity)
	case svc.Spec.LoadBalancerIP != "":
		return nil, cloudprovider.Invalid("spec.loadBalancerIP is %s but must be empty on AWS; an NLB takes the annotation %seip-allocations",
			svc.Spec.LoadBalancerIP, annotation.Prefix)
	case values.AccessLog.Enabled && values.AccessLog.Bucket == "":
		return nil, annotation.Invalid("access-log-s3-bucket-name", "", "a bucket's name while access logs are enabled")
	}
	if svc.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal {
		spec.LocalPort = svc.Spec.HealthCheckNodePort
	}
	if err := spec.readPorts(svc, plan); err != nil {
		return nil, err
	}
	return spec, spec.readRanges(svc, plan)
}

func (s *Spec) readPorts(svc *v1.Service, plan *cloudprovider.Plan) error {
	for _, port := range svc.Spec.Ports {
		switch {
		case port.Protocol != v1.ProtocolTCP && port.Protocol != v1.ProtocolUDP:
			return cloudprovider.Invalid("port %d has the protocol %q but must have TCP or UDP", port.Port, port.Protocol)
		case port.Protocol == v1.ProtocolUDP && s.Kind == annotation.Classic:
			return cloudprovider.Invalid("port %d is UDP, which needs the annotation %stype: nlb", port.Port, annotation.Prefix)
		case s.Protocol != "" && s.Protocol != port.Protocol:
			return cloudprovider.Invalid("the ports mix TCP and UDP, but must all have one protocol")
		case port.NodePort == 0:
			plan.Warn("PortSkipped", "port %d has no node port, and gets no listener", port.Port)
		default:
			s.Ports = append(s.Ports, port)
		}
		s.Protocol = port.Protocol
	}
	if len(s.Ports) == 0 {
		return cloudprovider.Invalid("no port has a node port; spec.allocateLoadBalancerNodePorts must be true on AWS")
	}
	return nil
}

func (s *Spec) readRanges(svc *v1.Service, plan *cloudprovider.Plan) error {
	all, err := cloudprovider.SourceRanges(svc)
	if err != nil {
		return err
	}
	s.Ranges = slices.DeleteFunc(slices.Clone(all), func(prefix netip.Prefix) bool { return !prefix.Addr().Is4() })
	if len(s.Ranges) == 0 {
		return cloudprovider.Invalid("the source ranges %s are all IPv6, but the load balancer serves only IPv4", all)
	}
	if len(s.Ranges) < len(all) {
		plan.Warn("SourceRangeSkipped", "the IPv6 source ranges have no effect, because the load balancer serves only IPv4")
	}
	return nil
}

// FrontRules gives the rules of a group made for the load balancer.
func (s *Spec) FrontRules() secgroup.Rules {
	rules := secgroup.Rules{}
	for _, source := range s.Ranges {
		rules[secgroup.PathMTU(source.String())] = ""
		for _, port := range s.Ports {
			rules[secgroup.Port(string(s.Protocol), port.Port, source)] = ""
		}
	}
	return rules
}
