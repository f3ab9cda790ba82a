package compute

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
)

const (
	maxFirewallPorts  = 100
	maxFirewallRanges = 5000
	maxTargetTags     = 256
)

// firewall is an ingress rule.
type firewall struct {
	Meta
	Network           string          `json:"network"`
	Direction         string          `json:"direction"`
	Priority          *int32          `json:"priority"`
	Disabled          bool            `json:"disabled"`
	LogConfig         logConfig       `json:"logConfig"`
	SourceRanges      []string        `json:"sourceRanges,omitempty"`
	SourceTags        []string        `json:"sourceTags,omitempty"`
	DestinationRanges []string        `json:"destinationRanges,omitempty"`
	TargetTags        []string        `json:"targetTags,omitempty"`
	Allowed           []firewallEntry `json:"allowed,omitempty"`
	Denied            []firewallEntry `json:"denied,omitempty"`

	sources, destinations []netip.Prefix
	// ports holds the ports of each protocol that it allows or denies.
	ports map[string]portSet
}

type firewallEntry struct {
	IPProtocol string   `json:"IPProtocol"`
	Ports      []string `json:"ports,omitempty"`
}

func (f *firewall) quota() Quota { return Firewalls }

func (f *firewall) admit(c *call, _ resource) error {
	if len(f.SourceRanges) == 0 && len(f.SourceTags) == 0 {
		f.SourceRanges = []string{"0.0.0.0/0"}
	}
	if len(f.TargetTags) > maxTargetTags {
		return invalid("resource.targetTags", len(f.TargetTags), "At most %d tags can be specified.", maxTargetTags)
	}
	return cmp.Or(
		c.useNetwork(&f.Network),
		choose("resource.direction", &f.Direction, "INGRESS"),
		admitPriority(&f.Priority),
		checkNames("resource.sourceTags", f.SourceTags...),
		checkNames("resource.targetTags", f.TargetTags...),
		f.admitRanges(),
		f.admitEntries())
}

func (f *firewall) admitRanges() (err error) {
	if f.sources, err = parseRanges("resource.sourceRanges", f.SourceRanges); err != nil {
		return err
	}
	if f.destinations, err = parseRanges("resource.destinationRanges", f.DestinationRanges); err != nil {
		return err
	}
	ranges := slices.Concat(f.sources, f.destinations)
	for _, cidr := range ranges {
		if cidr.Addr().Is4() != ranges[0].Addr().Is4() {
			return invalid("resource.sourceRanges", cidr, "Mixture of IPv4 and IPv6 in the same rule is not allowed.")
		}
	}
	return nil
}

func parseRanges(field string, texts []string) ([]netip.Prefix, error) {
	if len(texts) > maxFirewallRanges {
		return nil, invalid(field, len(texts), "At most %d ranges can be specified.", maxFirewallRanges)
	}
	var ranges []netip.Prefix
	for _, text := range texts {
		cidr, err := netip.ParsePrefix(text)
		if ip, ipErr := netip.ParseAddr(text); ipErr == nil {
			cidr, err = ip.Prefix(ip.BitLen())
		}
		if err != nil {
			return nil, invalid(field, text, "Must be an IP address or a CIDR address range.")
		}
		ranges = append(ranges, cidr)
	}
	return ranges, nil
}

func (f *firewall) admitEntries() error {
	if (len(f.Allowed) == 0) == (len(f.Denied) == 0) {
		return invalid("resource.allowed", "", "Exactly one of allowed and denied must be specified.")
	}
	f.ports = map[string]portSet{}
	listed := 0
	for _, entry := range slices.Concat(f.Allowed, f.Denied) {
		protocol := strings.ToLower(entry.IPProtocol)
		takesPorts := slices.Contains([]string{"tcp", "udp", "sctp"}, protocol)
		if !takesPorts && (len(entry.Ports) > 0 || !slices.Contains([]string{"all", "icmp", "esp", "ah", "ipip"}, protocol)) {
			return invalid("resource.allowed.IPProtocol", entry.IPProtocol, "Must be tcp, udp or sctp; or, without ports, all, icmp, esp, ah or ipip.")
		}
		ports, err := parsePorts("resource.allowed.ports", entry.Ports...)
		if err != nil {
			return err
		}
		if listed += len(ports); listed > maxFirewallPorts {
			return invalid("resource.allowed.ports", listed, "At most %d ports and ranges can be specified.", maxFirewallPorts)
		}
		if len(ports) == 0 {
			ports = allPorts()
		}
		f.ports[protocol] = append(f.ports[protocol], ports...)
	}
	return nil
}

func (f *firewall) checkDelete(c *call) error { return c.need("networks.updatePolicy", c.Network()) }
