package account

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxTags is the most tags that one resource can have.
const MaxTags = 50

// LegacyClusterTag holds the cluster ID in the form that kOps uses.
const LegacyClusterTag = "KubernetesCluster"

// ClusterTag gives the key of the tag that marks a cluster's resources.
func ClusterTag(clusterID string) string { return "kubernetes.io/cluster/" + clusterID }

// Tags are a resource's tags. They are replaced, never changed in place.
type Tags map[string]string

// With gives the tags with others added or overwritten.
func (t Tags) With(others Tags) Tags {
	merged := make(Tags, len(t)+len(others))
	maps.Copy(merged, t)
	maps.Copy(merged, others)
	return merged
}

// Keys gives the keys in order.
func (t Tags) Keys() []string { return slices.Sorted(maps.Keys(t)) }

// OfCluster reports whether the tags mark a resource of the cluster.
func (t Tags) OfCluster(clusterID string) bool {
	_, tagged := t[ClusterTag(clusterID)]
	return tagged || t[LegacyClusterTag] == clusterID
}

// Validate checks each key and value against the rules of all services.
func (t Tags) Validate() error {
	for _, key := range t.Keys() {
		switch {
		case key == "":
			return errors.New("a tag key cannot be empty")
		case utf8.RuneCountInString(key) > 128:
			return fmt.Errorf("the tag key '%s' exceeds 128 characters", key)
		case utf8.RuneCountInString(t[key]) > 256:
			return fmt.Errorf("the value of the tag '%s' exceeds 256 characters", key)
		case strings.HasPrefix(strings.ToLower(key), "aws:"):
			return fmt.Errorf("the tag key '%s' has the reserved prefix 'aws:'", key)
		}
	}
	return nil
}
