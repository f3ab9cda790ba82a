package lb

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
)

// ParseService reads "namespace/name", and gives the zero value for anything else.
func ParseService(text string) types.NamespacedName {
	if namespace, name, found := strings.Cut(text, "/"); found {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{}
}

// Judge settles by their tags whose the entries are, and drops those of other
// clusters. An entry with no tags in the map keeps the verdict that it has.
func (e *Env) Judge(entries []cloudprovider.LoadBalancer, tagsByName map[string]cluster.Tags) []cloudprovider.LoadBalancer {
	var kept []cloudprovider.LoadBalancer
	for _, entry := range entries {
		if tags, read := tagsByName[entry.Name]; read {
			if !e.Uses(tags) && len(tags.ClusterIDs()) > 0 {
				continue
			}
			entry.Service = ParseService(tags[ServiceTag])
			entry.Owned = e.Owns(tags) && entry.Service.Name != ""
		}
		kept = append(kept, entry)
	}
	return kept
}
