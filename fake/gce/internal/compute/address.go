package compute

import (
	"cmp"
	"net/netip"
)

// Values of an address's type and of a load balancing scheme.
const (
	external = "EXTERNAL"
	internal = "INTERNAL"
)

const (
	premiumTier  = "PREMIUM"
	standardTier = "STANDARD"
	sharedVIP    = "SHARED_LOADBALANCER_VIP"
)

type address struct {
	Meta
	Address     string   `json:"address"`
	AddressType string   `json:"addressType"`
	IPVersion   string   `json:"ipVersion,omitempty"`
	NetworkTier string   `json:"networkTier"`
	Purpose     string   `json:"purpose,omitempty"`
	Subnetwork  string   `json:"subnetwork,omitempty"`
	Status      string   `json:"status"`
	Users       []string `json:"users,omitempty"`
}

func (a *address) holds() []string { return []string{a.Address} }

func (a *address) quota() Quota {
	if a.AddressType == internal {
		return InternalAddresses
	}
	return StaticAddresses
}

func (a *address) admit(c *call, _ resource) error {
	if err := cmp.Or(choose("resource.addressType", &a.AddressType, external, internal), checkIPv4(a.IPVersion)); err != nil {
		return err
	}
	if a.AddressType == internal {
		return a.admitInternal(c)
	}
	return a.admitExternal(c)
}

func (a *address) admitInternal(c *call) error {
	subnet, err := c.useSubnetwork(&a.Subnetwork)
	if err != nil {
		return err
	}
	if c.reservation(a.Address) != nil {
		return Errorf(AlreadyExists, "IP '%s' is already being used by another resource.", a.Address)
	}
	return cmp.Or(
		choose("resource.networkTier", &a.NetworkTier, premiumTier),
		choose("resource.purpose", &a.Purpose, "GCE_ENDPOINT", sharedVIP),
		c.internalIP("resource.address", &a.Address, subnet.IPCIDRRange))
}

// admitExternal takes a new IP, or promotes the ephemeral IP of a rule.
func (a *address) admitExternal(c *call) (err error) {
	if a.Subnetwork != "" || a.Purpose != "" {
		return invalid("resource.addressType", a.AddressType, "Only an internal address has a subnetwork or a purpose.")
	}
	if err := choose("resource.networkTier", &a.NetworkTier, premiumTier, standardTier); err != nil {
		return err
	}
	if a.Address == "" {
		a.Address, err = c.allocateExternal()
		return err
	}
	switch rules := holdersOf[*forwardingRule](&c.store, a.Address); {
	case c.reservation(a.Address) != nil:
		return invalid("resource.address", a.Address, "Specified IP address is already reserved.")
	case len(rules) == 0 || rules[0].LoadBalancingScheme != external || rules[0].Region != a.Region:
		return invalid("resource.address", a.Address, "Specified IP address is not allocated to the project or does not belong to the specified scope.")
	case rules[0].NetworkTier != a.NetworkTier:
		return invalid("resource.networkTier", a.NetworkTier, "The IP address is in the network tier %s.", rules[0].NetworkTier)
	}
	return nil
}

// checkDelete lets one rule keep the IP as an ephemeral one. Several cannot.
func (a *address) checkDelete(c *call) error {
	if rules := holdersOf[*forwardingRule](&c.store, a.Address); len(rules) > 1 {
		return inUse(a, rules[0])
	}
	return nil
}

func (a *address) compute(c *Cloud) resource {
	shown := *a
	shown.Status, shown.Users = "RESERVED", nil
	for _, user := range holdersOf[resource](&c.store, a.Address) {
		if user != a {
			shown.Status, shown.Users = "IN_USE", append(shown.Users, user.meta().SelfLink)
		}
	}
	if c.operations.busy[a.SelfLink] == creating {
		shown.Status = "RESERVING"
	}
	return &shown
}

// reservation gives the address resource of an IP, or nil.
func (c *Cloud) reservation(ip string) *address {
	if found := holdersOf[*address](&c.store, ip); len(found) > 0 {
		return found[0]
	}
	return nil
}

// useAddress resolves a rule's IP address, which is a number or the name or URL
// of an address resource, to the number. It gives nil if that is not reserved.
func (c *call) useAddress(ip *string, scheme string) (*address, error) {
	link := *ip
	if _, err := netip.ParseAddr(*ip); err == nil || *ip == "" {
		reserved := c.reservation(*ip)
		if reserved == nil {
			return nil, nil
		}
		link = reserved.SelfLink
	} else if validName.MatchString(*ip) {
		link = "regions/" + c.Path.Location + "/addresses/" + *ip
	}
	permission := "addresses.use"
	if scheme == internal {
		permission = "addresses.useInternal"
	}
	reserved, err := use[*address](c, "resource.IPAddress", &link, "addresses", permission)
	if err != nil {
		return nil, err
	}
	if reserved.AddressType != scheme {
		return nil, invalid("resource.IPAddress", *ip, "The address is %s, and the load balancing scheme %s.", reserved.AddressType, scheme)
	}
	*ip = reserved.Address
	return reserved, nil
}

// concernsInternalAddress looks at the address that a write makes or deletes.
// For one that is missing or malformed, the write itself gives the error.
func (c *call) concernsInternalAddress() bool {
	if stored, err := target[*address](c); err == nil {
		return stored.AddressType == internal
	}
	var sent address
	return decode(c.Body, &sent) == nil && sent.AddressType == internal
}

func checkIPv4(version string) error { return choose("resource.ipVersion", &version, "IPV4") }
