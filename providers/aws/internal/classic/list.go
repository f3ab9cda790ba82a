package classic

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/internal/naming"
)

// List implements [lb.Kind]. Where tags may not be read, the proof is a
// security group that the cluster owns and that was made for the CLB. That group
// is deleted last, so it also stands for a CLB whose deletion was cut short.
func (k *Kind) List(ctx context.Context, since time.Time, groups secgroup.Groups) ([]cloudprovider.LoadBalancer, error) {
	all, err := k.listing.Get(ctx, since)
	if err != nil {
		return nil, err
	}
	entries := map[string]cloudprovider.LoadBalancer{}
	for _, group := range groups {
		if name, prefixed := strings.CutPrefix(group.Name, groupPrefix); prefixed && naming.ForService(name) && k.Owns(group.Tags) {
			_, service, _ := strings.Cut(strings.TrimSuffix(group.Description, ")"), "(")
			entries[name] = cloudprovider.LoadBalancer{Name: name, Service: naming.ParseService(service), Owned: true}
		}
	}
	var names []string
	for name, b := range all {
		switch entry := entries[name]; {
		case b.vpc != k.VPC:
			// Deleting the group's load balancer would hit this namesake.
			delete(entries, name)
		case naming.ForService(name):
			entry.Name, entry.Address = name, b.hostname
			entries[name], names = entry, append(names, name)
		}
	}
	tags, err := k.describeTags(ctx, names)
	if err = api.IgnoreDenied(err); err != nil {
		return nil, err
	}
	return k.Judge(slices.Collect(maps.Values(entries)), tags), nil
}
