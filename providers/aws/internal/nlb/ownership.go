package nlb

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// ownTargetGroups gives the Service's target groups, sorted by name.
func (p *planner) ownTargetGroups() []targetGroup {
	var ours []targetGroup
	for _, group := range p.allGroups {
		if p.isOurs(group) {
			ours = append(ours, group)
			p.owners.Set(group.arn, p.owner())
		}
	}
	slices.SortFunc(ours, func(a, b targetGroup) int { return strings.Compare(a.name, b.name) })
	return ours
}

// isOurs spares a group that someone else has put behind the NLB.
func (p *planner) isOurs(group targetGroup) bool {
	ports := p.req.Service.Spec.Ports
	owner, known := p.owners.Get(group.arn)
	if p.attached(group) {
		return owner == p.owner() || strings.HasPrefix(group.name, p.ownPrefix()) ||
			slices.ContainsFunc(ports, func(port v1.ServicePort) bool { return port.NodePort == group.nodePort })
	}
	if known {
		return owner == p.owner() && p.otherUser(group) == ""
	}
	// A Service that is gone may have a successor of its name, whose groups these would be.
	if p.req.Service.UID == "" || !strings.HasPrefix(group.name, p.namer.prefix) || p.otherUser(group) != "" {
		return false
	}
	// The proof is costly, and another plan may have just deleted the group.
	latest := map[string]targetGroup{group.arn: group}
	p.targetGroups.CatchUp(latest)
	return latest[group.arn].arn != "" && p.namer.made(group, ports)
}

func (p *planner) attached(group targetGroup) bool {
	return p.exists && (slices.Contains(group.balancers, p.have.arn) || p.haveListeners.forwardTo(group.arn))
}

// otherUser gives the name of another NLB that forwards to the group, or "".
func (p *planner) otherUser(group targetGroup) string {
	for _, arn := range group.balancers {
		// An NLB's ARN ends in "/net/<name>/<ID>".
		if name := path.Base(path.Dir(arn)); name != p.req.Name && p.allBalancers[name].arn == arn {
			return name
		}
	}
	return ""
}

// owner is the Service's name, as target groups' names know no UID.
func (p *planner) owner() string {
	if p.req.Service.UID == "" {
		return p.req.Name
	}
	return p.req.ServiceName().String()
}

// List implements [lb.Kind]. Where tags may not be read, the proof is a rule
// named after the NLB in a security group that is the cluster's alone.
func (k *Kind) List(ctx context.Context, since time.Time, groups secgroup.Groups) ([]cloudprovider.LoadBalancer, error) {
	all, err := k.balancers.Get(ctx, since)
	if err != nil {
		return nil, err
	}
	described := map[string]bool{}
	for _, group := range groups {
		if k.Owns(group.Tags) && len(group.Tags.ClusterIDs()) <= 1 {
			for _, description := range group.Rules {
				described[description] = true
			}
		}
	}
	var entries []cloudprovider.LoadBalancer
	var candidates []balancer
	for name, b := range all {
		if naming.ForService(name) && b.vpc == k.VPC {
			entries = append(entries, cloudprovider.LoadBalancer{Name: name, Address: b.hostname, Owned: described[clientRule+name]})
			candidates = append(candidates, b)
		}
	}
	tags, err := k.describeTags(ctx, candidates)
	if err != nil && !errors.Is(err, cloudprovider.ErrNotPermitted) {
		return nil, err
	}
	return k.Judge(entries, tags), nil
}

func (k *Kind) describeTags(ctx context.Context, balancers []balancer) (map[string]cluster.Tags, error) {
	byName := map[string]cluster.Tags{}
	for part := range slices.Chunk(balancers, lb.MaxTagged) {
		input, byARN := &elbv2.DescribeTagsInput{}, map[string]cluster.Tags{}
		for _, b := range part {
			byName[b.name] = cluster.Tags{}
			input.ResourceArns, byARN[b.arn] = append(input.ResourceArns, b.arn), byName[b.name]
		}
		out, err := k.ELBv2.DescribeTags(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, description := range out.TagDescriptions {
			for _, tag := range description.Tags {
				byARN[aws.ToString(description.ResourceArn)][aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
		}
	}
	return byName, nil
}
