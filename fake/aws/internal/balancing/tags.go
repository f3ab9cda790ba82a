package balancing

import (
	"regexp"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/iam"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

var tagText = regexp.MustCompile(`^[\p{L}\p{Z}\p{N}_.:/=+\-@]*$`)

// Tag is the wire form of a tag.
type Tag struct {
	Key   string `query:"required"`
	Value string
}

// TagList gives the wire form of tags.
func TagList(tags account.Tags) []Tag {
	return account.Map(tags.Keys(), func(key string) Tag { return Tag{key, tags[key]} })
}

// Tagging is the part of an input that sets tags.
type Tagging struct {
	Tags []Tag `xml:"Tags>member"`
}

// Map gives the tags, unchecked.
func (t Tagging) Map() account.Tags {
	tags := make(account.Tags, len(t.Tags))
	for _, tag := range t.Tags {
		tags[tag.Key] = tag.Value
	}
	return tags
}

// AddedTo gives what a resource's tags would become.
func (t Tagging) AddedTo(held account.Tags) (account.Tags, error) {
	added := t.Map()
	if len(added) < len(t.Tags) {
		return nil, query.Errorf("DuplicateTagKeys", "A tag key was specified more than once")
	}
	if err := added.Validate(); err != nil {
		return nil, Invalid("%v", err)
	}
	for _, tag := range t.Tags {
		if !tagText.MatchString(tag.Key + tag.Value) {
			return nil, Invalid("The tag '%s' failed to satisfy constraint: key and value must match %s", tag.Key, tagText)
		}
	}
	tags := held.With(added)
	if len(tags) > account.MaxTags {
		return nil, query.Errorf("TooManyTags", "A resource can have at most %d tags", account.MaxTags)
	}
	return tags, nil
}

// CreationScope is the scope of a call that creates a resource with these tags,
// which conditions also see as the resource's own.
func (t Tagging) CreationScope(arn string) query.Scope {
	return query.Scope{Resources: []iam.Resource{{ARN: arn, Tags: t.Map()}}, Tags: t.Map(), Creates: true}
}
