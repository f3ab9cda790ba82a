package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

const (
	tagPrefix = "kubernetes.io/cluster/"
	legacyTag = "KubernetesCluster"
	owned     = "owned"
)

// Tags are the tags of one resource.
type Tags map[string]string

// TagsOf converts EC2's form of tags.
func TagsOf(list []ec2types.Tag) Tags {
	tags := make(Tags, len(list))
	for _, tag := range list {
		tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
	}
	return tags
}

// Convert gives tags, or any such pairs, in the form of one of AWS's APIs, sorted by key.
func Convert[Tag any](tags map[string]string, tag func(key, value *string) Tag) []Tag {
	var list []Tag
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		list = append(list, tag(&key, new(tags[key])))
	}
	return list
}

// EC2 gives the tags in EC2's form.
func (t Tags) EC2() []ec2types.Tag {
	return Convert(t, func(key, value *string) ec2types.Tag { return ec2types.Tag{Key: key, Value: value} })
}

// With gives a copy that also has more, which win.
func (t Tags) With(more Tags) Tags {
	all := Tags{}
	maps.Copy(all, t)
	maps.Copy(all, more)
	return all
}

// ClusterIDs gives the clusters that the tags name, leaving the legacy tag aside.
func (t Tags) ClusterIDs() []string {
	var ids []string
	for key := range t {
		if id, found := strings.CutPrefix(key, tagPrefix); found {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// TagKey is the key of the tag that marks the cluster's resources.
func (c *Cluster) TagKey() string { return tagPrefix + c.ID }

// Uses reports whether a resource is tagged for the cluster, as owned or shared.
func (c *Cluster) Uses(tags Tags) bool {
	_, tagged := tags[c.TagKey()]
	return tagged || tags[legacyTag] == c.ID
}

// Owns reports whether a resource is tagged as the cluster's alone.
func (c *Cluster) Owns(tags Tags) bool {
	return tags[c.TagKey()] == owned || tags[legacyTag] == c.ID
}

// Tags gives the tags of a new resource. The cluster's own win over extra ones.
func (c *Cluster) Tags(extra Tags) Tags {
	tags := extra.With(Tags{c.TagKey(): owned})
	if c.legacy {
		tags[legacyTag] = c.ID
	}
	return tags
}
