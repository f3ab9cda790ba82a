package classic

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
)

const (
	proxyPolicy     = "k8s-proxyprotocol-enabled"
	tlsPolicyPrefix = "k8s-SSLNegotiationPolicy-"
)

// planTLSPolicy sets the policy again on each listener that the plan writes.
func (p *planner) planTLSPolicy(listeners map[int32]listener, written map[int32]*cloudprovider.Change) {
	if p.spec.TLSPolicy == "" {
		return
	}
	name := tlsPolicyPrefix + p.spec.TLSPolicy
	policy := p.policy(name, "SSLNegotiationPolicyType", "Reference-Security-Policy", p.spec.TLSPolicy)
	for _, port := range slices.Sorted(maps.Keys(listeners)) {
		if listeners[port].certificate == "" || (written[port] == nil && slices.Contains(p.have.listenerPolicies[port], name)) {
			continue
		}
		names := []string{name}
		p.update(fmt.Sprintf("TLS policy %s on port %d", p.spec.TLSPolicy, port), func(ctx context.Context) error {
			_, err := p.ELB.SetLoadBalancerPoliciesOfListener(ctx,
				&elb.SetLoadBalancerPoliciesOfListenerInput{LoadBalancerName: &p.req.Name, LoadBalancerPort: port, PolicyNames: names})
			return err
		}, func(b *balancer) { b.listenerPolicies = with(b.listenerPolicies, port, names) }, policy(), written[port])
	}
}

// planProxyPolicy keeps the other policies that a node port has.
func (p *planner) planProxyPolicy(listeners map[int32]listener, written map[int32]*cloudprovider.Change) {
	policy := p.policy(proxyPolicy, "ProxyProtocolPolicyType", "ProxyProtocol", "true")
	proxied := map[int32]bool{}
	for _, port := range slices.Sorted(maps.Keys(listeners)) {
		nodePort := listeners[port].nodePort
		have := p.have.backendPolicies[nodePort]
		if proxied[nodePort] = p.spec.ProxyProtocol != ""; proxied[nodePort] && !slices.Contains(have, proxyPolicy) {
			p.planBackendPolicies("start", nodePort, append(slices.Clone(have), proxyPolicy), policy(), written[port])
		}
	}
	for _, nodePort := range slices.Sorted(maps.Keys(p.have.backendPolicies)) {
		if have := p.have.backendPolicies[nodePort]; !proxied[nodePort] && slices.Contains(have, proxyPolicy) {
			p.planBackendPolicies("stop", nodePort, slices.DeleteFunc(slices.Clone(have), func(name string) bool { return name == proxyPolicy }))
		}
	}
}

func (p *planner) planBackendPolicies(verb string, nodePort int32, names []string, after ...*cloudprovider.Change) {
	p.update(fmt.Sprintf("%s the PROXY protocol on node port %d", verb, nodePort), func(ctx context.Context) error {
		_, err := p.ELB.SetLoadBalancerPoliciesForBackendServer(ctx,
			&elb.SetLoadBalancerPoliciesForBackendServerInput{LoadBalancerName: &p.req.Name, InstancePort: &nodePort, PolicyNames: names})
		return err
	}, func(b *balancer) { b.backendPolicies = with(b.backendPolicies, nodePort, names) }, after...)
}

// policy gives a function that plans the policy's creation on its first call,
// unless the CLB has it.
func (p *planner) policy(name, kind, attribute, value string) func() *cloudprovider.Change {
	return sync.OnceValue(func() *cloudprovider.Change {
		if slices.Contains(p.have.policies, name) {
			return nil
		}
		return p.update("add the policy "+name, func(ctx context.Context) error {
			_, err := p.ELB.CreateLoadBalancerPolicy(ctx, &elb.CreateLoadBalancerPolicyInput{
				LoadBalancerName: &p.req.Name, PolicyName: &name, PolicyTypeName: &kind,
				PolicyAttributes: []elbtypes.PolicyAttribute{{AttributeName: &attribute, AttributeValue: &value}},
			})
			return api.Ignore(err, "DuplicatePolicyName")
		}, func(b *balancer) { b.policies = append(slices.Clone(b.policies), name) })
	})
}
