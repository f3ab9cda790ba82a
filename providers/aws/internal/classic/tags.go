package classic

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
)

func tagList(tags cluster.Tags) []elbtypes.Tag {
	return cluster.Convert(tags, func(key, value *string) elbtypes.Tag { return elbtypes.Tag{Key: key, Value: value} })
}

// additionalTags gives the annotation's tags as they are written, never nil.
func (p *planner) additionalTags() cluster.Tags {
	tags := p.ResourceTags(p.req, p.spec)
	maps.DeleteFunc(tags, func(key, _ string) bool {
		_, asked := p.spec.Tags[key]
		return !asked
	})
	return tags
}

// planTags adds the annotation's tags to an existing CLB. If it may not read
// tags, it can add only those that the annotation gains while this process runs.
func (p *planner) planTags(ctx context.Context) error {
	want := p.additionalTags()
	if !p.exists || len(want) == 0 {
		p.req.Notes.Tags = cluster.Tags{}
		return nil
	}
	read, err := p.describeTags(ctx, []string{p.req.Name})
	have := cluster.Tags{}
	switch {
	case errors.Is(err, cloudprovider.ErrNotPermitted):
		if p.req.Notes.Tags == nil {
			p.req.Notes.Tags = want
			_ = api.WarnIfDenied(p.req.Plan, err, "the load balancer is assumed to have its additional-resource-tags")
		}
		have = p.req.Notes.Tags
	case api.Ignore(err, "LoadBalancerNotFound") != nil:
		return err
	default:
		maps.Copy(have, read[p.req.Name])
		p.tags.Replay(p.req.Name, have)
	}
	missing := maps.Clone(want)
	maps.DeleteFunc(missing, func(key, value string) bool {
		current, set := have[key]
		return set && current == value
	})
	if len(missing) == 0 {
		return nil
	}
	p.update("set the tags "+strings.Join(slices.Sorted(maps.Keys(missing)), ", "), func(ctx context.Context) error {
		_, err := p.ELB.AddTags(ctx, &elb.AddTagsInput{LoadBalancerNames: []string{p.req.Name}, Tags: tagList(missing)})
		if err == nil {
			p.req.Notes.Tags = want
			p.tags.Record(p.req.Name, func(tags cluster.Tags) { maps.Copy(tags, missing) })
		}
		return err
	}, nil)
	return nil
}

// denial is a refused permission.
type denial struct {
	err error
	at  time.Time
}

// describeTags does not ask again soon after a denial, each of which would be
// an entry in the account's audit trail.
func (k *Kind) describeTags(ctx context.Context, names []string) (map[string]cluster.Tags, error) {
	if last := k.tagsDenied.Load(); last != nil && k.Clock.Since(last.at) < time.Hour {
		return nil, last.err
	}
	byName := map[string]cluster.Tags{}
	for part := range slices.Chunk(names, lb.MaxTagged) {
		out, err := k.ELB.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: part})
		if errors.Is(err, cloudprovider.ErrNotPermitted) {
			k.tagsDenied.Store(&denial{err, k.Clock.Now()})
		}
		if err != nil {
			return nil, err
		}
		for _, description := range out.TagDescriptions {
			tags := cluster.Tags{}
			for _, tag := range description.Tags {
				tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
			}
			byName[aws.ToString(description.LoadBalancerName)] = tags
		}
	}
	return byName, nil
}
