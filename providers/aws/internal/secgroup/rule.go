package secgroup

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/isobar-k8s/isobar/providers/internal/optional"
)

const allProtocols = "-1"

// Rule is the identity of an ingress rule, of which its description is no part.
type Rule struct {
	Protocol string
	From, To int32
	// Source is a CIDR, or the ID of a security group or of a prefix list.
	Source string
}

// Rules maps each rule to its description.
type Rules map[Rule]string

// Port admits one TCP or UDP port.
func Port(protocol string, port int32, source netip.Prefix) Rule {
	return Rule{strings.ToLower(protocol), port, port, source.String()}
}

// PathMTU admits the ICMP message "fragmentation needed".
func PathMTU(source string) Rule {
	const unreachable, fragmentationNeeded = 3, 4
	return Rule{"icmp", unreachable, fragmentationNeeded, source}
}

// AllFrom admits everything from the members of a group.
func AllFrom(groupID string) Rule { return Rule{Protocol: allProtocols, Source: groupID} }

// String describes the rule in a few words.
func (r Rule) String() string {
	source := r.Source
	if source == "" {
		source = "the new group"
	}
	switch {
	case r.Protocol == allProtocols:
		return "all traffic from " + source
	case r.From == r.To:
		return fmt.Sprintf("%s %d from %s", r.Protocol, r.From, source)
	}
	return fmt.Sprintf("%s %d-%d from %s", r.Protocol, r.From, r.To, source)
}

// String lists the rules in order.
func (r Rules) String() string {
	var texts []string
	for rule := range r {
		texts = append(texts, rule.String())
	}
	slices.Sort(texts)
	return strings.Join(texts, ", ")
}

// without gives the rules that are not among others.
func (r Rules) without(others Rules) Rules {
	rest := Rules{}
	for rule, description := range r {
		if _, found := others[rule]; !found {
			rest[rule] = description
		}
	}
	return rest
}

// with adds others, but keeps the descriptions of the rules that it has.
func (r Rules) with(others Rules) Rules {
	all := Rules{}
	maps.Copy(all, others)
	maps.Copy(all, r)
	return all
}

func rulesOf(permissions []ec2types.IpPermission) Rules {
	rules := Rules{}
	for _, p := range permissions {
		add := func(source, description *string) {
			rule := Rule{Protocol: aws.ToString(p.IpProtocol), Source: aws.ToString(source)}
			if rule.Protocol != allProtocols {
				rule.From, rule.To = aws.ToInt32(p.FromPort), aws.ToInt32(p.ToPort)
			}
			rules[rule] = aws.ToString(description)
		}
		for _, source := range p.IpRanges {
			add(source.CidrIp, source.Description)
		}
		for _, source := range p.Ipv6Ranges {
			add(source.CidrIpv6, source.Description)
		}
		for _, source := range p.UserIdGroupPairs {
			add(source.GroupId, source.Description)
		}
		for _, source := range p.PrefixListIds {
			add(source.PrefixListId, source.Description)
		}
	}
	return rules
}

func (r Rules) permissions() []ec2types.IpPermission {
	var permissions []ec2types.IpPermission
	for rule, text := range r {
		p := ec2types.IpPermission{IpProtocol: &rule.Protocol}
		if rule.Protocol != allProtocols {
			p.FromPort, p.ToPort = &rule.From, &rule.To
		}
		switch source, description := &rule.Source, optional.Of(text); {
		case strings.HasPrefix(*source, "sg-"):
			p.UserIdGroupPairs = []ec2types.UserIdGroupPair{{GroupId: source, Description: description}}
		case strings.HasPrefix(*source, "pl-"):
			p.PrefixListIds = []ec2types.PrefixListId{{PrefixListId: source, Description: description}}
		case strings.Contains(*source, ":"):
			p.Ipv6Ranges = []ec2types.Ipv6Range{{CidrIpv6: source, Description: description}}
		default:
			p.IpRanges = []ec2types.IpRange{{CidrIp: source, Description: description}}
		}
		permissions = append(permissions, p)
	}
	return permissions
}
