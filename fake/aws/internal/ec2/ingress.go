package ec2

import (
	"cmp"
	"slices"

	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

type ingressInput struct {
	groupInput
	Permissions []permission `xml:"IpPermissions"`
	singleRule
}

// singleRule is the short form of a request for one IPv4 rule.
type singleRule struct {
	Protocol string `xml:"IpProtocol"`
	From     *int32 `xml:"FromPort"`
	To       *int32 `xml:"ToPort"`
	CIDR     string `xml:"CidrIp"`
}

func (in *ingressInput) permissions() ([]permission, error) {
	switch {
	case len(in.Permissions) > 0 && in.singleRule != singleRule{}:
		return nil, query.Errorf("InvalidParameterCombination", "IpPermissions cannot be used with IpProtocol, FromPort, ToPort or CidrIp")
	case len(in.Permissions) > 0:
		return in.Permissions, nil
	case in.Protocol == "" || in.CIDR == "":
		return nil, query.Errorf("MissingParameter", "The request must contain either IpPermissions, or IpProtocol and CidrIp")
	}
	return []permission{{Protocol: in.Protocol, From: in.From, To: in.To, IPv4: []ipv4Range{{CIDR: in.CIDR}}}}, nil
}

func (s *Service) authorizeIngress(in *ingressInput) (done, error) {
	group, added, err := s.parseIngress(in)
	if err != nil {
		return done{}, err
	}
	held := matches(group.rules)
	for _, rule := range added {
		if rule.Group != "" {
			if _, err := s.groupKind().get(rule.Group); err != nil {
				return done{}, err
			}
		}
		if held[rule.Match] {
			return done{}, query.Errorf("InvalidPermission.Duplicate", "the specified rule %q already exists", rule.Match)
		}
	}
	rules := slices.Concat(group.rules, added)
	if quotaUse(rules) > s.account.Quotas.RulesPerSecurityGroup {
		return done{}, query.Errorf("RulesPerSecurityGroupLimitExceeded", "The maximum number of rules per security group has been reached.")
	}
	group.rules = rules
	return succeeded()
}

// quotaUse counts each address family apart. A rule that names a group counts in both.
func quotaUse(rules []Rule) int {
	var v4, v6 int
	for _, rule := range rules {
		if !rule.CIDR.Addr().Is6() {
			v4++
		}
		if !rule.CIDR.Addr().Is4() {
			v6++
		}
	}
	return max(v4, v6)
}

func (s *Service) revokeIngress(in *ingressInput) (done, error) {
	group, revoked, err := s.parseIngress(in)
	if err != nil {
		return done{}, err
	}
	held := matches(group.rules)
	if slices.ContainsFunc(revoked, func(rule Rule) bool { return !held[rule.Match] }) {
		return done{}, query.Errorf("InvalidPermission.NotFound", "The specified rule does not exist in this security group.")
	}
	gone := matches(revoked)
	group.rules = slices.DeleteFunc(group.rules, func(rule Rule) bool { return gone[rule.Match] })
	return succeeded()
}

func matches(rules []Rule) map[Match]bool {
	set := make(map[Match]bool, len(rules))
	for _, rule := range rules {
		set[rule.Match] = true
	}
	return set
}

func (s *Service) parseIngress(in *ingressInput) (*Group, []Rule, error) {
	sent, sentErr := in.permissions()
	group, err := s.groupKind().get(in.ID)
	if err = cmp.Or(sentErr, err); err != nil {
		return nil, nil, err
	}
	var rules []Rule
	for _, p := range sent {
		parsed, err := p.rules()
		if err != nil {
			return nil, nil, err
		}
		rules = append(rules, parsed...)
	}
	if len(matches(rules)) < len(rules) {
		return nil, nil, invalid("The same permission must not appear multiple times")
	}
	return group, rules, nil
}
