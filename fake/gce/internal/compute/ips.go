package compute

import "net/netip"

// assignable leaves out the first two and the last two addresses of a range.
func assignable(cidr netip.Prefix, ip netip.Addr) bool {
	return cidr.Contains(ip.Prev().Prev()) && cidr.Contains(ip.Next().Next())
}

// allocate gives a free address of a range. It goes round the whole range
// before it gives one again, so a client that lets go of an IP has lost it.
func (c *Cloud) allocate(cidr netip.Prefix) (string, error) {
	ip := c.lastIP[cidr]
	for range 1 << (32 - cidr.Bits()) {
		if ip = ip.Next(); !cidr.Contains(ip) {
			ip = cidr.Addr()
		}
		if assignable(cidr, ip) && c.holders[ip.String()] == nil {
			c.lastIP[cidr] = ip
			return ip.String(), nil
		}
	}
	return "", Errorf(Invalid, "The IP space of '%s' is exhausted.", cidr)
}

func (c *Cloud) allocateExternal() (string, error) {
	return c.allocate(netip.MustParsePrefix(externalRange))
}

// internalIP checks the IP that a field asks for, or fills in a free one.
func (c *Cloud) internalIP(field string, ip *string, cidr netip.Prefix) (err error) {
	if *ip == "" {
		*ip, err = c.allocate(cidr)
		return err
	}
	if parsed, err := netip.ParseAddr(*ip); err != nil || !assignable(cidr, parsed) {
		return invalid(field, *ip, "Requested internal IP address is outside the subnetwork CIDR range.")
	}
	return nil
}
