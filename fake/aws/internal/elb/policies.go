package elb

import (
	"cmp"
	"slices"

	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

const (
	tlsPolicyType   = "SSLNegotiationPolicyType"
	proxyPolicyType = "ProxyProtocolPolicyType"
	referencePolicy = "Reference-Security-Policy"
)

type policy struct {
	Name       string            `xml:"PolicyName"`
	Type       string            `xml:"PolicyTypeName"`
	Attributes []policyAttribute `xml:"PolicyAttributeDescriptions>member"`
}

type policyAttribute struct {
	Name  string `xml:"AttributeName"`
	Value string `xml:"AttributeValue"`
}

type backendDescription struct {
	InstancePort int32    `query:"required"`
	Policies     []string `xml:"PolicyNames>member"`
}

func (b *balancer) policy(name string) *policy {
	if at := slices.IndexFunc(b.policies, func(p policy) bool { return p.Name == name }); at >= 0 {
		return &b.policies[at]
	}
	return nil
}

// namedPolicies gives policies that all exist and, unless it is empty, have the type.
func (b *balancer) namedPolicies(names []string, policyType string) ([]policy, error) {
	var policies []policy
	for _, name := range names {
		p := b.policy(name)
		if p == nil {
			return nil, query.Errorf("PolicyNotFound", "There is no policy with name %s for load balancer %s", name, b.Name)
		}
		if policyType != "" && p.Type != policyType {
			return nil, balancing.Conflict("The policy %s of type %s cannot be set here", name, p.Type)
		}
		policies = append(policies, *p)
	}
	return policies, nil
}

type createPolicyInput struct {
	named
	PolicyName string            `query:"required"`
	Type       string            `xml:"PolicyTypeName" query:"required"`
	Attributes []policyAttribute `xml:"PolicyAttributes>member"`
}

func (s *Service) createPolicy(b *balancer, in *createPolicyInput) (query.Empty, error) {
	if in.Type != tlsPolicyType && in.Type != proxyPolicyType {
		return query.Empty{}, query.Errorf("PolicyTypeNotFound", "The policy type %s does not exist, or is not simulated", in.Type)
	}
	for _, attribute := range in.Attributes {
		if attribute.Name == referencePolicy && !balancing.IsTLSPolicy(attribute.Value) {
			return query.Empty{}, balancing.Conflict("The %s '%s' does not exist", referencePolicy, attribute.Value)
		}
	}
	switch held := b.policy(in.PolicyName); {
	case held == nil:
		b.policies = append(b.policies, policy{in.PolicyName, in.Type, in.Attributes})
	case held.Type != in.Type || !slices.Equal(held.Attributes, in.Attributes):
		return query.Empty{}, query.Errorf("DuplicatePolicyName", "A policy named %s with other attributes already exists", in.PolicyName)
	}
	return query.Empty{}, nil
}

type describePoliciesInput struct {
	named
	Policies []string `xml:"PolicyNames>member"`
}

type describePoliciesOutput struct {
	Policies []policy `xml:"PolicyDescriptions>member"`
}

func (s *Service) describePolicies(b *balancer, in *describePoliciesInput) (describePoliciesOutput, error) {
	if len(in.Policies) == 0 {
		return describePoliciesOutput{b.policies}, nil
	}
	policies, err := b.namedPolicies(in.Policies, "")
	return describePoliciesOutput{policies}, err
}

type listenerPoliciesInput struct {
	named
	Port     int32    `xml:"LoadBalancerPort" query:"required"`
	Policies []string `xml:"PolicyNames>member"`
}

func (s *Service) setListenerPolicies(b *balancer, in *listenerPoliciesInput) (query.Empty, error) {
	found, listenerErr := b.listener(in.Port)
	_, policiesErr := b.namedPolicies(in.Policies, tlsPolicyType)
	if err := cmp.Or(listenerErr, policiesErr); err != nil {
		return query.Empty{}, err
	}
	if len(in.Policies) > 0 && !found.Listener.secure() {
		return query.Empty{}, balancing.Conflict("An SSL negotiation policy needs an HTTPS or SSL listener")
	}
	found.Policies = in.Policies
	return query.Empty{}, nil
}

type backendPoliciesInput struct {
	named
	backendDescription
}

func (s *Service) setBackendPolicies(b *balancer, in *backendPoliciesInput) (query.Empty, error) {
	_, err := b.namedPolicies(in.Policies, proxyPolicyType)
	if err = cmp.Or(err, balancing.CheckPort("instancePort", &in.InstancePort)); err != nil {
		return query.Empty{}, err
	}
	b.backendPolicies = slices.DeleteFunc(b.backendPolicies, func(d backendDescription) bool { return d.InstancePort == in.InstancePort })
	if len(in.Policies) > 0 {
		b.backendPolicies = append(b.backendPolicies, in.backendDescription)
	}
	return query.Empty{}, nil
}
