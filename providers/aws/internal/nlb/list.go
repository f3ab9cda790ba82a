package nlb

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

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
