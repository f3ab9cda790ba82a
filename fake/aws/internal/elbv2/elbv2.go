// Package elbv2 simulates Network Load Balancers with instance targets.
// Everything in it needs the account's lock.
package elbv2

import (
	"cmp"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

// Service is the state of the second load balancing API.
type Service struct {
	*balancing.Region
	balancers      registry[*balancer]
	targetGroups   registry[*targetGroup]
	listeners      registry[*listener]
	balancerByName map[string]*balancer
	groupByName    map[string]*targetGroup
}

// New returns a service with no load balancers.
func New(region *balancing.Region) *Service {
	return &Service{
		Region:         region,
		balancers:      registry[*balancer]{noun: "load balancer", segment: ":loadbalancer/", code: "LoadBalancerNotFound"},
		targetGroups:   registry[*targetGroup]{noun: "target group", segment: ":targetgroup/", code: "TargetGroupNotFound"},
		listeners:      registry[*listener]{noun: "listener", segment: ":listener/", code: "ListenerNotFound"},
		balancerByName: map[string]*balancer{},
		groupByName:    map[string]*targetGroup{},
	}
}

// API gives the service's actions.
func (s *Service) API() query.API {
	return query.API{
		Name: "elbv2", Service: balancing.Service, Version: "2015-12-01", TagAction: "AddTags", Cost: balancing.Costs(),
		Actions: []query.Action{
			query.Define(s, "CreateLoadBalancer", (*Service).createBalancer),
			query.Define(s, "DeleteLoadBalancer", (*Service).deleteBalancer),
			query.Define(s, "DescribeLoadBalancers", (*Service).describeBalancers),
			on(s, &s.balancers, "SetSecurityGroups", (*Service).setGroups),
			on(s, &s.balancers, "DescribeLoadBalancerAttributes", (*Service).describeBalancerAttributes),
			on(s, &s.balancers, "ModifyLoadBalancerAttributes", (*Service).modifyBalancerAttributes),
			on(s, &s.balancers, "CreateListener", (*Service).createListener),
			on(s, &s.listeners, "ModifyListener", (*Service).modifyListener),
			on(s, &s.listeners, "DeleteListener", (*Service).deleteListener),
			query.Define(s, "DescribeListeners", (*Service).describeListeners),
			query.Define(s, "CreateTargetGroup", (*Service).createGroup),
			query.Define(s, "DeleteTargetGroup", (*Service).deleteGroup),
			query.Define(s, "DescribeTargetGroups", (*Service).describeGroups),
			on(s, &s.targetGroups, "ModifyTargetGroup", (*Service).modifyGroup),
			on(s, &s.targetGroups, "DescribeTargetGroupAttributes", (*Service).describeGroupAttributes),
			on(s, &s.targetGroups, "ModifyTargetGroupAttributes", (*Service).modifyGroupAttributes),
			on(s, &s.targetGroups, "RegisterTargets", (*Service).registerTargets),
			on(s, &s.targetGroups, "DeregisterTargets", (*Service).deregisterTargets),
			on(s, &s.targetGroups, "DescribeTargetHealth", (*Service).describeHealth),
			query.Define(s, "AddTags", (*Service).addTags),
			query.Define(s, "DescribeTags", (*Service).describeTags),
		},
	}
}

// registry holds one kind of resource by ARN.
type registry[T account.Resource] struct {
	account.Table[T]
	noun, segment, code string
}

func (r *registry[T]) checkARN(arn string) error {
	if !strings.HasPrefix(arn, "arn:aws:"+balancing.Service+":") || !strings.Contains(arn, r.segment) {
		return balancing.Invalid("'%s' is not a valid %s ARN", arn, r.noun)
	}
	return nil
}

func (r *registry[T]) notFound(key string) error {
	return query.Errorf(r.code, "The %s '%s' was not found", r.noun, key)
}

func (r *registry[T]) find(arn string) (T, error) {
	resource, found := r.Get(arn)
	if found {
		return resource, nil
	}
	return resource, cmp.Or(r.checkARN(arn), r.notFound(arn))
}

// pick serves a read by ARNs.
func (r *registry[T]) pick(s *Service, arns []string) ([]T, error) {
	return balancing.Pick(s.Account, arns, r.Get, func(arn string) error { return cmp.Or(r.checkARN(arn), r.notFound(arn)) })
}

// pickNames serves a read by names.
func (r *registry[T]) pickNames(s *Service, names []string, byName map[string]T) ([]T, error) {
	return balancing.Pick(s.Account, names, func(name string) (T, bool) {
		resource, found := byName[name]
		return resource, found
	}, func(name string) error { return cmp.Or(balancing.CheckName(name), r.notFound(name)) })
}

// on defines an action on a resource that must exist.
func on[T account.Resource, In interface{ arn() string }, Out any](s *Service, in *registry[T], action string, handle func(*Service, T, *In) (Out, error)) query.Action {
	return query.Define(s, action, func(s *Service, input *In) (out Out, err error) {
		resource, err := in.find((*input).arn())
		if err != nil {
			return out, err
		}
		return handle(s, resource, input)
	})
}

// lookup finds a resource of any kind.
func (s *Service) lookup(arn string) (account.Resource, error) {
	switch {
	case strings.Contains(arn, s.targetGroups.segment):
		return s.targetGroups.find(arn)
	case strings.Contains(arn, s.listeners.segment):
		return s.listeners.find(arn)
	default:
		return s.balancers.find(arn)
	}
}

func (s *Service) scope(arns ...string) query.Scope {
	return query.Scope{Resources: account.Map(arns, func(arn string) iam.Resource {
		if resource, err := s.lookup(arn); err == nil {
			return iam.Resource{ARN: arn, Tags: resource.Metadata().Tags}
		}
		return iam.Resource{ARN: arn}
	})}
}

// oneSelector refuses a read that picks its resources in several ways.
func oneSelector(sizes ...int) error {
	if len(slices.DeleteFunc(sizes, func(size int) bool { return size == 0 })) > 1 {
		return balancing.Invalid("A request can select by only one of a load balancer, names and ARNs")
	}
	return nil
}
