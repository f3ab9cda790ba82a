package secgroup

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
)

// Own is the group made for one load balancer.
type Own struct {
	// ID is empty until Created has succeeded.
	ID string
	// Created is nil if the group exists.
	Created *cloudprovider.Change
}

// PlanOwn makes have into want, whose ID is not read. A have with no ID is missing.
func (s *Store) PlanOwn(plan *cloudprovider.Plan, have, want Group) *Own {
	own := &Own{ID: have.ID}
	if have.ID == "" {
		own.Created = plan.Add(cloudprovider.Change{
			Verb: cloudprovider.Create, Resource: "security group " + want.Name,
			Do: func(ctx context.Context) (err error) {
				own.ID, err = s.create(ctx, want)
				return err
			},
		})
	} else if !s.cluster.Uses(have.Tags) {
		s.planRetag(plan, have)
	}
	g := groupDiff{group: have, missing: want.Rules.without(have.Rules), extra: have.Rules.without(want.Rules)}
	authorize := ruleChange(cloudprovider.Create, want.Name, g.missing, func(ctx context.Context) error { return s.authorize(ctx, own.ID, g.missing) })
	revoke := ruleChange(cloudprovider.Delete, want.Name, g.extra, func(ctx context.Context) error { return s.revoke(ctx, own.ID, g.extra) })
	swap(plan, g, authorize, revoke, []*cloudprovider.Change{own.Created})
	return own
}

// create tags the group in the same call: no crash leaves it untagged, and a
// policy may demand the tags.
func (s *Store) create(ctx context.Context, group Group) (string, error) {
	out, err := s.cluster.EC2.CreateSecurityGroup(ctx, &ec2.CreateSecurityGroupInput{
		VpcId: &s.cluster.VPC, GroupName: &group.Name, Description: &group.Description,
		TagSpecifications: []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeSecurityGroup, Tags: group.Tags.EC2()}},
	})
	if err != nil {
		return "", err
	}
	group.ID, group.Rules = aws.ToString(out.GroupId), nil
	s.listing.Add(group.ID, group)
	return group.ID, nil
}

func (s *Store) planRetag(plan *cloudprovider.Plan, group Group) {
	plan.Add(cloudprovider.Change{
		Verb: cloudprovider.Update, Resource: "security group " + group.Name, Detail: "add the tag " + s.cluster.TagKey(),
		Do: func(ctx context.Context) error {
			return api.WarnIfDenied(plan, s.Tag(ctx, group.ID, s.cluster.Tags(nil)), "security group "+group.ID+" lacks the cluster's tag")
		},
	})
}

// Tag adds tags to a group.
func (s *Store) Tag(ctx context.Context, id string, tags cluster.Tags) error {
	_, err := s.cluster.EC2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{id}, Tags: tags.EC2()})
	if err == nil {
		s.listing.Edit(id, func(group *Group) { group.Tags = group.Tags.With(tags) })
	}
	return err
}

// PlanDelete deletes a group that was made for a load balancer.
func (s *Store) PlanDelete(plan *cloudprovider.Plan, group Group, after ...*cloudprovider.Change) {
	plan.Add(cloudprovider.Change{
		Verb: cloudprovider.Delete, Resource: "security group " + group.Name, Detail: group.ID,
		Do: func(ctx context.Context) error {
			_, err := s.cluster.EC2.DeleteSecurityGroup(ctx, &ec2.DeleteSecurityGroupInput{GroupId: &group.ID})
			if api.HasCode(err, "DependencyViolation") {
				return s.explainDependency(ctx, group.ID, err)
			}
			if err = api.Ignore(err, "InvalidGroup.NotFound"); err == nil {
				s.listing.Remove(group.ID)
			}
			return err
		},
	}, after...)
}

// explainDependency tells the rule of someone else, which will not go away by
// itself, from the interfaces that a deleted load balancer keeps for a while.
func (s *Store) explainDependency(ctx context.Context, id string, refusal error) error {
	groups, err := s.Get(ctx, s.cluster.Clock.Now())
	if err != nil {
		return err
	}
	for _, otherID := range slices.Sorted(maps.Keys(groups)) {
		other := groups[otherID]
		for rule := range other.Rules.with(other.egress) {
			if rule.Source == id && otherID != id {
				return cloudprovider.WithRemedy(
					cloudprovider.Refused(fmt.Errorf("a rule of security group %s (%s) names it", otherID, other.Name)),
					fmt.Sprintf("remove the rules that name %s from %s", id, otherID))
			}
		}
	}
	return cloudprovider.WithRemedy(refusal, "detach "+id+" from the network interfaces that still have it")
}
