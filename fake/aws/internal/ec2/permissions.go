package ec2

import (
	"net/netip"
	"strconv"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

// permission is the wire form of the rules that share a protocol and ports.
type permission struct {
	Protocol string       `xml:"ipProtocol" query:"required"`
	From     *int32       `xml:"fromPort"`
	To       *int32       `xml:"toPort"`
	Groups   []groupRange `xml:"groups>item"`
	IPv4     []ipv4Range  `xml:"ipRanges>item"`
	IPv6     []ipv6Range  `xml:"ipv6Ranges>item"`
}

type groupRange struct {
	Owner       string `xml:"userId"`
	ID          string `xml:"groupId" query:"required"`
	Description string `xml:"description,omitempty"`
}

type ipv4Range struct {
	CIDR        string `xml:"cidrIp" query:"required"`
	Description string `xml:"description,omitempty"`
}

type ipv6Range struct {
	CIDR        string `xml:"cidrIpv6" query:"required"`
	Description string `xml:"description,omitempty"`
}

func hasPorts(protocol string) bool {
	return protocol == "tcp" || protocol == "udp" || protocol == "icmp" || protocol == "icmpv6"
}

// permissions merges rules as EC2's reads do.
func permissions(rules []Rule) []permission {
	var merged []permission
	index := map[Match]int{}
	for _, rule := range rules {
		ports := Match{Protocol: rule.Protocol, From: rule.From, To: rule.To}
		if _, seen := index[ports]; !seen {
			index[ports] = len(merged)
			merged = append(merged, permission{Protocol: rule.Protocol})
		}
		p := &merged[index[ports]]
		if hasPorts(rule.Protocol) {
			p.From, p.To = &ports.From, &ports.To
		}
		switch {
		case rule.Group != "":
			p.Groups = append(p.Groups, groupRange{account.ID, rule.Group, rule.Description})
		case rule.CIDR.Addr().Is4():
			p.IPv4 = append(p.IPv4, ipv4Range{rule.CIDR.String(), rule.Description})
		default:
			p.IPv6 = append(p.IPv6, ipv6Range{rule.CIDR.String(), rule.Description})
		}
	}
	return merged
}

// rules gives one rule for each source.
func (p permission) rules() ([]Rule, error) {
	ports, err := p.ports()
	if err != nil {
		return nil, err
	}
	var rules []Rule
	add := func(cidr netip.Prefix, group, description string) {
		ports.CIDR, ports.Group = cidr.Masked(), group
		rules = append(rules, Rule{ports, description})
	}
	for _, source := range p.Groups {
		add(netip.Prefix{}, source.ID, source.Description)
	}
	for _, source := range p.IPv4 {
		cidr, err := netip.ParsePrefix(source.CIDR)
		if err != nil || !cidr.Addr().Is4() {
			return nil, invalid("CIDR block %s is malformed", source.CIDR)
		}
		add(cidr, "", source.Description)
	}
	for _, source := range p.IPv6 {
		cidr, err := netip.ParsePrefix(source.CIDR)
		if err != nil || !cidr.Addr().Is6() {
			return nil, invalid("CIDR block %s is malformed", source.CIDR)
		}
		add(cidr, "", source.Description)
	}
	for _, rule := range rules {
		if !groupText.MatchString(rule.Description) {
			return nil, invalid("Invalid rule description. It must match %s", groupText)
		}
	}
	return rules, nil
}

func (p permission) ports() (Match, error) {
	protocol, err := protocolName(p.Protocol)
	if err != nil || !hasPorts(protocol) {
		return Match{Protocol: protocol}, err
	}
	if p.From == nil || p.To == nil {
		return Match{}, invalid("Invalid value for portRange. Must specify both from and to ports with %s.", protocol)
	}
	from, to := *p.From, *p.To
	valid := 0 <= from && from <= to && to <= 65535
	if protocol == "icmp" || protocol == "icmpv6" {
		valid = min(from, to) >= -1 && max(from, to) <= 255
	}
	if !valid {
		return Match{}, query.Errorf("InvalidPermission.Malformed", "The range %d to %d is not valid for %s", from, to, protocol)
	}
	return Match{Protocol: protocol, From: from, To: to}, nil
}

// protocolName gives the form in which EC2 reports a protocol.
func protocolName(text string) (string, error) {
	switch name := strings.ToLower(text); name {
	case "tcp", "6":
		return "tcp", nil
	case "udp", "17":
		return "udp", nil
	case "icmp", "1":
		return "icmp", nil
	case "icmpv6", "58":
		return "icmpv6", nil
	default:
		if number, err := strconv.Atoi(name); err != nil || number < -1 || number > 255 {
			return "", invalid("Invalid value '%s' for IP protocol. Unknown protocol.", text)
		}
		return name, nil
	}
}
