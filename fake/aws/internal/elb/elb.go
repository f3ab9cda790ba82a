// Package elb simulates Classic Load Balancers. Everything in it needs the account's lock.
package elb

import (
	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

// Service is the state of the classic API.
type Service struct {
	*balancing.Region
	balancers account.Table[*balancer]
}

type balancer struct {
	balancing.Balancer
	listeners       []listenerDescription
	instances       []*ec2.Instance
	healthCheck     healthCheck
	attributes      attributes
	policies        []policy
	backendPolicies []backendDescription
}

// New returns a service with no load balancers.
func New(region *balancing.Region) *Service { return &Service{Region: region} }

// API gives the service's actions.
func (s *Service) API() query.API {
	return query.API{
		Name: "elb", Service: balancing.Service, Version: "2012-06-01", TagAction: "AddTags", Cost: balancing.Costs(),
		Actions: []query.Action{
			query.Define(s, "CreateLoadBalancer", (*Service).create),
			query.Define(s, "DeleteLoadBalancer", (*Service).delete),
			query.Define(s, "DescribeLoadBalancers", (*Service).describe),
			query.Define(s, "AddTags", (*Service).addTags),
			query.Define(s, "DescribeTags", (*Service).describeTags),
			on(s, "AttachLoadBalancerToSubnets", (*Service).attachSubnets),
			on(s, "DetachLoadBalancerFromSubnets", (*Service).detachSubnets),
			on(s, "ApplySecurityGroupsToLoadBalancer", (*Service).applyGroups),
			on(s, "DescribeLoadBalancerAttributes", (*Service).describeAttributes),
			on(s, "ModifyLoadBalancerAttributes", (*Service).modifyAttributes),
			on(s, "CreateLoadBalancerListeners", (*Service).createListeners),
			on(s, "DeleteLoadBalancerListeners", (*Service).deleteListeners),
			on(s, "SetLoadBalancerListenerSSLCertificate", (*Service).setCertificate),
			on(s, "CreateLoadBalancerPolicy", (*Service).createPolicy),
			on(s, "DescribeLoadBalancerPolicies", (*Service).describePolicies),
			on(s, "SetLoadBalancerPoliciesOfListener", (*Service).setListenerPolicies),
			on(s, "SetLoadBalancerPoliciesForBackendServer", (*Service).setBackendPolicies),
			on(s, "ConfigureHealthCheck", (*Service).configureHealthCheck),
			on(s, "RegisterInstancesWithLoadBalancer", (*Service).register),
			on(s, "DeregisterInstancesFromLoadBalancer", (*Service).deregister),
			on(s, "DescribeInstanceHealth", (*Service).describeHealth),
		},
	}
}

// named is the input of an action on one load balancer.
type named struct {
	Name string `xml:"LoadBalancerName" query:"required"`
}

func (in named) name() string { return in.Name }

func (in named) Scope(s *Service) query.Scope {
	return query.Scope{Resources: []iam.Resource{s.resource(in.Name)}}
}

// on defines an action on a load balancer that must exist.
func on[In interface{ name() string }, Out any](s *Service, action string, handle func(*Service, *balancer, *In) (Out, error)) query.Action {
	return query.Define(s, action, func(s *Service, in *In) (out Out, err error) {
		b, found := s.balancers.Get((*in).name())
		if !found {
			return out, notFound((*in).name())
		}
		return handle(s, b, in)
	})
}

func (s *Service) resource(name string) iam.Resource {
	resource := iam.Resource{ARN: s.Account.ARN(balancing.Service, "loadbalancer/"+name)}
	if b, found := s.balancers.Get(name); found {
		resource.Tags = b.Tags
	}
	return resource
}

func notFound(name string) error {
	return query.Errorf("LoadBalancerNotFound", "There is no ACTIVE Load Balancer named '%s'", name)
}
