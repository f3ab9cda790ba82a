package elbv2

import (
	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

type resourceList struct {
	ARNs []string `xml:"ResourceArns>member" query:"required"`
}

type addTagsInput struct {
	resourceList
	balancing.Tagging
}

func (in *addTagsInput) Scope(s *Service) query.Scope {
	scope := s.scope(in.ARNs...)
	scope.Tags = in.Map()
	return scope
}

func (s *Service) addTags(in *addTagsInput) (query.Empty, error) {
	if len(in.Tags) == 0 {
		return query.Empty{}, balancing.Invalid("A request must have at least one tag")
	}
	changed := map[*account.Meta]account.Tags{}
	for _, arn := range in.ARNs {
		resource, err := s.lookup(arn)
		if err != nil {
			return query.Empty{}, err
		}
		meta := resource.Metadata()
		if changed[meta], err = in.AddedTo(meta.Tags); err != nil {
			return query.Empty{}, err
		}
	}
	for meta, tags := range changed {
		meta.Tags = tags
	}
	return query.Empty{}, nil
}

type tagDescription struct {
	ResourceArn string
	Tags        []balancing.Tag `xml:"Tags>member"`
}

type describeTagsOutput struct {
	Descriptions []tagDescription `xml:"TagDescriptions>member"`
}

func (s *Service) describeTags(in *resourceList) (out describeTagsOutput, err error) {
	if len(in.ARNs) > balancing.MaxBatch {
		return out, balancing.Invalid("A request can name at most %d resources", balancing.MaxBatch)
	}
	for _, arn := range in.ARNs {
		resource, err := s.lookup(arn)
		if err != nil {
			return out, err
		}
		out.Descriptions = append(out.Descriptions, tagDescription{arn, balancing.TagList(resource.Metadata().Tags)})
	}
	return out, nil
}
