package nlb

import (
	"context"
	"fmt"
	"strings"
	"time"

	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// remnantTag holds the name of an orphaned NLB. Its target groups and its own
// security group can only go after it, and nothing else leads to them then.
const remnantTag = "isobar-k8s.github.io/remnant-of"

// remnantOf gives the orphan that a part with these tags was left by, or "".
func (k *Kind) remnantOf(tags cluster.Tags) string {
	if name := tags[remnantTag]; k.Owns(tags) && naming.ForService(name) {
		return name
	}
	return ""
}

// planMarks tags the parts that will outlive an orphan. A policy that forbids
// it does not stop the deletion.
func (p *planner) planMarks(own secgroup.Group) []*cloudprovider.Change {
	mark, detail := cluster.Tags{remnantTag: p.req.Name}, "add the tag "+remnantTag
	var marks []*cloudprovider.Change
	for _, group := range p.ours {
		marks = append(marks, p.add(cloudprovider.Update, groupResource(group.name), detail, func(ctx context.Context) error {
			_, err := p.ELBv2.AddTags(ctx, &elbv2.AddTagsInput{ResourceArns: []string{group.arn}, Tags: elbTags(mark)})
			return api.IgnoreDenied(err)
		}))
	}
	if own.ID != "" && own.Tags[remnantTag] != p.req.Name {
		marks = append(marks, p.add(cloudprovider.Update, "security group "+own.Name, detail, func(ctx context.Context) error {
			return api.IgnoreDenied(p.Groups.Tag(ctx, own.ID, mark))
		}))
	}
	return marks
}

// idleGroupTags gives, by ARN, the tags of the target groups that could be
// remnants. It gives none where tags may not be read.
func (k *Kind) idleGroupTags(ctx context.Context, since time.Time) (map[string]cluster.Tags, error) {
	all, err := k.targetGroups.Get(ctx, since)
	if err != nil {
		return nil, err
	}
	var idle []string
	for arn, group := range all {
		if len(group.balancers) == 0 && strings.HasPrefix(group.name, anyPrefix) {
			idle = append(idle, arn)
		}
	}
	tags, err := k.describeTags(ctx, idle)
	if err = api.IgnoreDenied(err); err != nil {
		return nil, fmt.Errorf("read the tags of unused target groups: %w", err)
	}
	return tags, nil
}

// recallRemnants learns which target groups are left of an orphan that is gone.
func (k *Kind) recallRemnants(ctx context.Context, name string, since time.Time) error {
	if all, err := k.balancers.Get(ctx, since); err != nil || all[name].arn != "" {
		return err
	}
	tagsByARN, err := k.idleGroupTags(ctx, since)
	for arn, tags := range tagsByARN {
		if k.remnantOf(tags) == name {
			k.owners.Set(arn, name)
		}
	}
	return err
}
