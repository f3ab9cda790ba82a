package nlb

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// List implements [lb.Kind].
func (k *Kind) List(ctx context.Context, since time.Time, groups secgroup.Groups) ([]cloudprovider.LoadBalancer, error) {
	all, err := k.balancers.Get(ctx, since)
	if err != nil {
		return nil, err
	}
	standing, err := k.listStanding(ctx, all, groups)
	if err != nil {
		return nil, err
	}
	fallen, err := k.listRemnants(ctx, since, groups)
	// An NLB that exists speaks for itself, and a namesake in another VPC must not be hit.
	maps.DeleteFunc(fallen, func(name string, _ cloudprovider.LoadBalancer) bool { return all[name].arn != "" })
	return slices.AppendSeq(standing, maps.Values(fallen)), err
}

// listStanding gives the NLBs that exist. Where tags may not be read, the proof
// is a rule named after the NLB in a security group that is the cluster's alone.
func (k *Kind) listStanding(ctx context.Context, all map[string]balancer, groups secgroup.Groups) ([]cloudprovider.LoadBalancer, error) {
	described := map[string]bool{}
	for _, group := range groups {
		if k.Owns(group.Tags) && len(group.Tags.ClusterIDs()) <= 1 {
			for _, description := range group.Rules {
				described[description] = true
			}
		}
	}
	var entries []cloudprovider.LoadBalancer
	names := map[string]string{}
	for name, b := range all {
		if naming.ForService(name) && b.vpc == k.VPC {
			entries = append(entries, cloudprovider.LoadBalancer{Name: name, Address: b.hostname, Owned: described[clientRule+name]})
			names[b.arn] = name
		}
	}
	tagsByARN, err := k.describeTags(ctx, slices.Collect(maps.Keys(names)))
	if err = api.IgnoreDenied(err); err != nil {
		return nil, err
	}
	tagsByName := map[string]cluster.Tags{}
	for arn, tags := range tagsByARN {
		tagsByName[names[arn]] = tags
	}
	return k.Judge(entries, tagsByName), nil
}

// listRemnants gives, by name, the orphans whose deletion has left marked parts.
func (k *Kind) listRemnants(ctx context.Context, since time.Time, groups secgroup.Groups) (map[string]cloudprovider.LoadBalancer, error) {
	entries := map[string]cloudprovider.LoadBalancer{}
	add := func(tags cluster.Tags) {
		if name := k.remnantOf(tags); name != "" {
			entries[name] = cloudprovider.LoadBalancer{Name: name, Service: naming.ParseService(tags[lb.ServiceTag]), Owned: true}
		}
	}
	for _, group := range groups {
		add(group.Tags)
	}
	// Target groups come last, because only they name the Service.
	tagsByARN, err := k.idleGroupTags(ctx, since)
	for _, tags := range tagsByARN {
		add(tags)
	}
	return entries, err
}

// describeTags gives the tags of each ARN, and leaves out what has just been deleted.
func (k *Kind) describeTags(ctx context.Context, arns []string) (map[string]cluster.Tags, error) {
	gone := []string{"LoadBalancerNotFound", "TargetGroupNotFound"}
	byARN := map[string]cluster.Tags{}
	for part := range slices.Chunk(arns, lb.MaxTagged) {
		failed := api.Isolate(part, gone, func(arns []string) error {
			out, err := k.ELBv2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: arns})
			if err != nil {
				return err
			}
			for _, description := range out.TagDescriptions {
				tags := cluster.Tags{}
				for _, tag := range description.Tags {
					tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
				}
				byARN[aws.ToString(description.ResourceArn)] = tags
			}
			return nil
		})
		for _, err := range failed {
			if !api.HasCode(err, gone...) {
				return nil, err
			}
		}
	}
	return byARN, nil
}
