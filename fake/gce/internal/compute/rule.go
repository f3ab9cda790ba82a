package compute

import (
	"cmp"
	"net/netip"
)

const (
	maxRulePorts          = 5
	maxInternalRulesPerIP = 10
)

type forwardingRule struct {
	Meta
	IPAddress           string   `json:"IPAddress"`
	IPProtocol          string   `json:"IPProtocol"`
	IPVersion           string   `json:"ipVersion,omitempty"`
	LoadBalancingScheme string   `json:"loadBalancingScheme"`
	NetworkTier         string   `json:"networkTier"`
	PortRange           string   `json:"portRange,omitempty"`
	Ports               []string `json:"ports,omitempty"`
	AllPorts            bool     `json:"allPorts,omitempty"`
	Target              string   `json:"target,omitempty"`
	BackendService      string   `json:"backendService,omitempty"`
	Network             string   `json:"network,omitempty"`
	Subnetwork          string   `json:"subnetwork,omitempty"`
	AllowGlobalAccess   bool     `json:"allowGlobalAccess,omitempty"`

	ports portSet
}

func (r *forwardingRule) holds() []string { return []string{r.IPAddress, r.Target, r.BackendService} }
func (r *forwardingRule) quota() Quota    { return ForwardingRules }

func (r *forwardingRule) admit(c *call, _ resource) error {
	if err := cmp.Or(
		choose("resource.loadBalancingScheme", &r.LoadBalancingScheme, external, internal),
		choose("resource.IPProtocol", &r.IPProtocol, "TCP", "UDP"),
		choose("resource.networkTier", &r.NetworkTier, premiumTier, standardTier),
		checkIPv4(r.IPVersion),
		r.admitBackend(c),
		r.admitPorts(),
	); err != nil {
		return err
	}
	reserved, err := c.useAddress(&r.IPAddress, r.LoadBalancingScheme)
	if err != nil {
		return err
	}
	if r.LoadBalancingScheme == internal {
		return cmp.Or(r.admitInternalIP(c), r.checkSharing(c, reserved))
	}
	return cmp.Or(r.admitExternalIP(c, reserved), r.checkSharing(c, reserved))
}

func (r *forwardingRule) admitBackend(c *call) error {
	if r.LoadBalancingScheme == external && r.BackendService == "" {
		_, err := use[*targetPool](c, "resource.target", &r.Target, "targetPools", "targetPools.use")
		return err
	}
	if r.Target != "" {
		return invalid("resource.target", r.Target, "Only an external rule without a backend service has a target.")
	}
	service, err := use[*backendService](c, "resource.backendService", &r.BackendService, "backendServices", "regionBackendServices.use")
	if err != nil {
		return err
	}
	return service.checkServes(r)
}

func (r *forwardingRule) admitPorts() (err error) {
	switch listed, ranged := len(r.Ports) > 0, r.PortRange != ""; {
	case listed && ranged, r.AllPorts && (listed || ranged):
		return invalid("resource.ports", r.Ports, "The fields ports, portRange and allPorts are mutually exclusive.")
	case r.Target != "" && (listed || r.AllPorts):
		return invalid("resource.ports", r.Ports, "A rule with a target pool takes only portRange.")
	case r.LoadBalancingScheme == internal && !listed && !r.AllPorts:
		return invalid("resource.portRange", r.PortRange, "An internal rule needs ports or allPorts.")
	case len(r.Ports) > maxRulePorts:
		return invalid("resource.ports", r.Ports, "At most %d ports can be specified.", maxRulePorts)
	case listed:
		r.ports, err = parsePorts("resource.ports", r.Ports...)
	case r.AllPorts:
		r.ports = allPorts()
	default:
		if r.ports, err = parsePorts("resource.portRange", cmp.Or(r.PortRange, "1-65535")); err == nil {
			r.PortRange = r.ports[0].String()
		}
	}
	return err
}

func (r *forwardingRule) admitExternalIP(c *call, reserved *address) (err error) {
	switch {
	case r.Network != "" || r.Subnetwork != "" || r.AllowGlobalAccess:
		return invalid("resource.loadBalancingScheme", external, "Only an internal rule has a network, a subnetwork or global access.")
	case r.IPAddress == "":
		r.IPAddress, err = c.allocateExternal()
	case reserved == nil && c.holders[r.IPAddress] == nil:
		return invalid("resource.IPAddress", r.IPAddress, "The specified external IP address was not found in region '%s'.", c.Path.Location)
	case reserved != nil && reserved.NetworkTier != r.NetworkTier:
		return invalid("resource.networkTier", r.NetworkTier, "The network tier of the specified IP address is %s.", reserved.NetworkTier)
	}
	return err
}

func (r *forwardingRule) admitInternalIP(c *call) error {
	if r.Network != "" {
		if _, err := use[*network](c, "resource.network", &r.Network, "networks", "networks.use"); err != nil {
			return err
		}
	}
	cidr := netip.MustParsePrefix(NodeRange)
	if !c.config.LegacyNetwork || r.Subnetwork != "" {
		subnet, err := c.useSubnetwork(&r.Subnetwork)
		if err != nil {
			return err
		}
		cidr = subnet.IPCIDRRange
	} else if r.AllowGlobalAccess {
		return invalid("resource.allowGlobalAccess", true, "A legacy network has no global access.")
	}
	r.Network = c.Link(c.Network())
	return cmp.Or(
		choose("resource.networkTier", &r.NetworkTier, premiumTier),
		c.internalIP("resource.IPAddress", &r.IPAddress, cidr))
}

// checkSharing lets rules share an IP if it is reserved, an internal one for
// that purpose, and no packet could match two of them.
func (r *forwardingRule) checkSharing(c *call, reserved *address) error {
	shareable := reserved != nil && (reserved.AddressType == external || reserved.Purpose == sharedVIP)
	rules := 0
	for _, holder := range holdersOf[resource](&c.store, r.IPAddress) {
		if holder == reserved {
			continue
		}
		other, isRule := holder.(*forwardingRule)
		if !isRule || !shareable || other.IPProtocol == r.IPProtocol && other.ports.overlaps(r.ports) {
			return invalid("resource.IPAddress", r.IPAddress, "Specified IP address is in-use by '%s' and would result in a conflict.", holder.meta().path)
		}
		rules++
	}
	if r.LoadBalancingScheme == internal && rules >= maxInternalRulesPerIP {
		return invalid("resource.IPAddress", r.IPAddress, "At most %d internal rules can share an IP address.", maxInternalRulesPerIP)
	}
	return nil
}
