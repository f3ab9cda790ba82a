package lb

import (
	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// Judge settles by their tags whose the entries are, and drops those of other
// clusters. An entry with no tags in the map keeps the verdict that it has.
func (e *Env) Judge(entries []cloudprovider.LoadBalancer, tagsByName map[string]cluster.Tags) []cloudprovider.LoadBalancer {
	var kept []cloudprovider.LoadBalancer
	for _, entry := range entries {
		if tags, read := tagsByName[entry.Name]; read {
			if !e.Uses(tags) && len(tags.ClusterIDs()) > 0 {
				continue
			}
			entry.Service = naming.ParseService(tags[ServiceTag])
			entry.Owned = e.Owns(tags) && entry.Service.Name != ""
		}
		kept = append(kept, entry)
	}
	return kept
}
