package ec2

import (
	"errors"
	"maps"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

type tag struct {
	Key string `xml:"key"`
	// Value is nil in a request to delete the key whatever its value.
	Value *string `xml:"value"`
}

func tagList(tags account.Tags) []tag {
	return account.Map(tags.Keys(), func(key string) tag { return tag{Key: key, Value: new(tags[key])} })
}

func tagMap(list []tag) account.Tags {
	tags := account.Tags{}
	for _, t := range list {
		if tags[t.Key] = ""; t.Value != nil {
			tags[t.Key] = *t.Value
		}
	}
	return tags
}

func checkTags(tags account.Tags) error {
	if err := tags.Validate(); err != nil {
		return invalid("%v", err)
	}
	if len(tags) > account.MaxTags {
		return query.Errorf("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
	}
	return nil
}

// creation is the part of a Create action's input that tags the new resource.
type creation struct {
	Specifications []struct {
		ResourceType string `query:"required"`
		Tags         []tag  `xml:"Tag"`
	} `xml:"TagSpecification"`
}

func (c creation) tags() account.Tags {
	var list []tag
	for _, spec := range c.Specifications {
		list = append(list, spec.Tags...)
	}
	return tagMap(list)
}

func (c creation) tagsFor(resourceType string) (account.Tags, error) {
	for _, spec := range c.Specifications {
		if spec.ResourceType != resourceType {
			return nil, invalid("'%s' is not a valid taggable resource type for this operation.", spec.ResourceType)
		}
	}
	return c.tags(), checkTags(c.tags())
}

func (c creation) scope(s *Service, resourceType string) query.Scope {
	return query.Scope{Resources: []iam.Resource{{ARN: s.account.ARN("ec2", resourceType+"/*")}}, Tags: c.tags(), Creates: true}
}

// taggable is a [kind] of any type.
type taggable interface {
	scope(id string) query.Scope
	resource(id string) (account.Resource, error)
}

func (k kind[T]) resource(id string) (account.Resource, error) { return k.get(id) }

func (s *Service) kindOf(id string) (taggable, error) {
	switch prefix, _, _ := strings.Cut(id, "-"); prefix {
	case "i":
		return s.instanceKind(), nil
	case "sg":
		return s.groupKind(), nil
	case "subnet":
		return s.subnetKind(), nil
	case "rtb":
		return s.routeTableKind(), nil
	case "eni":
		return s.interfaceKind(), nil
	case "vpc":
		return s.vpcKind(), nil
	default:
		return nil, query.Errorf("InvalidID", "The ID '%s' is not valid", id)
	}
}

type tagsInput struct {
	IDs  []string `xml:"ResourceId" query:"required"`
	Tags []tag    `xml:"Tag"`
}

func (in *tagsInput) Scope(s *Service) query.Scope {
	scope := query.Scope{Tags: tagMap(in.Tags)}
	for _, id := range in.IDs {
		if k, err := s.kindOf(id); err == nil {
			scope.Resources = append(scope.Resources, k.scope(id).Resources...)
		}
	}
	return scope
}

func (s *Service) createTags(in *tagsInput) (done, error) {
	if len(in.Tags) == 0 {
		return done{}, query.Errorf("MissingParameter", "The request must contain the parameter Tag")
	}
	added := tagMap(in.Tags)
	return s.retag(in.IDs, func(tags account.Tags) account.Tags { return tags.With(added) })
}

func (s *Service) deleteTags(in *tagsInput) (done, error) {
	return s.retag(in.IDs, func(tags account.Tags) account.Tags {
		if len(in.Tags) == 0 {
			return nil
		}
		tags = maps.Clone(tags)
		for _, t := range in.Tags {
			if t.Value == nil || *t.Value == tags[t.Key] {
				delete(tags, t.Key)
			}
		}
		return tags
	})
}

// retag changes the tags of all the resources, or of none.
func (s *Service) retag(ids []string, change func(account.Tags) account.Tags) (done, error) {
	if len(ids) > maxIDs {
		return done{}, invalid("A request can name at most %d IDs", maxIDs)
	}
	changed := map[account.Resource]account.Tags{}
	for _, id := range ids {
		k, err := s.kindOf(id)
		if err != nil {
			return done{}, err
		}
		resource, err := k.resource(id)
		if refusal, ok := errors.AsType[*query.Error](err); ok && strings.HasSuffix(refusal.Code, ".Malformed") {
			refusal.Code = "InvalidID"
		}
		if err != nil {
			return done{}, err
		}
		changed[resource] = change(resource.Metadata().Tags)
		if err := checkTags(changed[resource]); err != nil {
			return done{}, err
		}
	}
	for resource, tags := range changed {
		resource.Metadata().Tags = tags
		if instance, ok := resource.(*Instance); ok {
			instance.changed()
		}
	}
	return succeeded()
}
