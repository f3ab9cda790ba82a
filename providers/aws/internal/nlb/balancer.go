package nlb

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/subnet"
)

func (p *planner) tagList() []elbtypes.Tag { return elbTags(p.ResourceTags(p.req, p.spec)) }

func elbTags(tags cluster.Tags) []elbtypes.Tag {
	return cluster.Convert(tags, func(key, value *string) elbtypes.Tag { return elbtypes.Tag{Key: key, Value: value} })
}

// planBalancer plans the NLB itself with its security groups, and gives its subnets.
func (p *planner) planBalancer(ctx context.Context) ([]subnet.Subnet, error) {
	groups, err := p.planFrontGroups(ctx)
	if err != nil {
		return nil, err
	}
	if !p.exists {
		return p.planCreate(ctx, groups)
	}
	p.planSetGroups(groups)
	p.req.CheckScheme(p.spec, p.have.internal)
	if len(p.spec.Subnets) > 0 {
		named, err := p.Subnets.Named(ctx, time.Time{}, p.spec.Subnets)
		if err == nil && !sets.New(subnet.IDs(named)...).Equal(sets.New(p.have.subnets...)) {
			p.req.WarnFixed("subnets", fmt.Sprintf("the load balancer is in %s", sets.List(sets.New(p.have.subnets...))))
		}
	}
	// A subnet's range never changes, so any read that shows it will do.
	return p.Subnets.Named(ctx, time.Time{}, p.have.subnets)
}

func (p *planner) planCreate(ctx context.Context, groups frontGroups) ([]subnet.Subnet, error) {
	subnets, err := p.Subnets.Choose(ctx, p.req.Since, p.spec.Subnets, p.spec.Internal)
	if err != nil {
		return nil, err
	}
	input := &elbv2.CreateLoadBalancerInput{
		Name: &p.req.Name, Type: elbtypes.LoadBalancerTypeEnumNetwork, Scheme: elbtypes.LoadBalancerSchemeEnumInternetFacing, Tags: p.tagList(),
	}
	if p.spec.Internal {
		input.Scheme = elbtypes.LoadBalancerSchemeEnumInternal
	}
	if input.SubnetMappings, err = p.mappings(subnets); err != nil {
		return nil, err
	}
	detail := fmt.Sprintf("%s, in %s", input.Scheme, strings.Join(subnet.IDs(subnets), ", "))
	p.created = p.add(cloudprovider.Create, resource(p.req.Name), detail, func(ctx context.Context) error {
		input.SecurityGroups = groups.ids()
		out, err := p.ELBv2.CreateLoadBalancer(ctx, input)
		if err != nil {
			return err
		}
		if len(out.LoadBalancers) == 0 {
			return errors.New("AWS's answer holds no load balancer")
		}
		p.have = balancerOf(out.LoadBalancers[0])
		// A stale read may show an earlier NLB of this name.
		p.balancers.Remove(p.req.Name)
		p.balancers.Add(p.req.Name, p.have)
		return nil
	}, groups.created())
	p.planDeleteUnused(groups, p.created)
	return subnets, nil
}

func (p *planner) mappings(subnets []subnet.Subnet) ([]elbtypes.SubnetMapping, error) {
	allocations, addresses := p.spec.Allocations, p.spec.PrivateAddresses
	allowed := fmt.Sprintf("one item for each of the subnets %s", subnet.IDs(subnets))
	if len(allocations) > 0 && len(allocations) != len(subnets) {
		return nil, annotation.Invalid("eip-allocations", strings.Join(allocations, ","), allowed)
	}
	if len(addresses) > 0 && len(addresses) != len(subnets) {
		return nil, annotation.Invalid("private-ipv4-addresses", strings.Join(addresses, ","), allowed)
	}
	mappings := make([]elbtypes.SubnetMapping, len(subnets))
	for i := range subnets {
		mappings[i].SubnetId = &subnets[i].ID
		if len(allocations) > 0 {
			mappings[i].AllocationId = &allocations[i]
		}
		if len(addresses) > 0 {
			mappings[i].PrivateIPv4Address = &addresses[i]
		}
	}
	return mappings, nil
}
