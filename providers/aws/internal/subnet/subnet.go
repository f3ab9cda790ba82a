// Package subnet chooses the subnets of load balancers.
package subnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/instances"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
)

// Subnet is a subnet of the cluster's VPC.
type Subnet struct {
	ID, Zone string
	CIDR     netip.Prefix
	tags     cluster.Tags
}

// IDs gives the subnets' IDs, in order.
func IDs(subnets []Subnet) []string {
	var ids []string
	for _, subnet := range subnets {
		ids = append(ids, subnet.ID)
	}
	return ids
}

// Finder reads the VPC's subnets.
type Finder struct {
	cluster *cluster.Cluster
	zones   *instances.Zones
	all     *view.Snapshot[[]Subnet]
	public  *view.Snapshot[gateways]
}

// NewFinder returns a Finder that has read nothing.
func NewFinder(c *cluster.Cluster, zones *instances.Zones) *Finder {
	f := &Finder{cluster: c, zones: zones}
	f.all = view.NewSnapshot(c.Clock, f.describe)
	f.public = view.NewSnapshot(c.Clock, f.describeGateways)
	return f
}

// Choose gives the named subnets or, with no names, one for each zone.
func (f *Finder) Choose(ctx context.Context, since time.Time, names []string, internal bool) ([]Subnet, error) {
	if len(names) == 0 {
		return f.discover(ctx, since, internal)
	}
	subnets, err := f.Named(ctx, since, names)
	if err != nil {
		return nil, err
	}
	for i, subnet := range subnets {
		if slices.ContainsFunc(subnets[:i], func(other Subnet) bool { return other.Zone == subnet.Zone }) {
			return nil, annotation.Invalid("subnets", strings.Join(names, ","), "at most one subnet of "+subnet.Zone)
		}
	}
	return subnets, nil
}

// Named gives the subnets with these IDs or Name tags, in order.
func (f *Finder) Named(ctx context.Context, since time.Time, names []string) ([]Subnet, error) {
	var missing error
	// A subnet may be newer than the shared read.
	for _, since := range []time.Time{since, f.cluster.Clock.Now()} {
		all, err := f.all.Get(ctx, since)
		if err != nil {
			return nil, err
		}
		var subnets []Subnet
		if subnets, missing = f.pick(all, names); missing == nil {
			return subnets, nil
		}
	}
	return nil, cloudprovider.WithRemedy(missing, "correct the annotation "+annotation.Prefix+"subnets")
}

func (f *Finder) pick(all []Subnet, names []string) ([]Subnet, error) {
	var subnets []Subnet
	for _, name := range names {
		matches := slices.DeleteFunc(slices.Clone(all), func(s Subnet) bool { return s.ID != name && s.tags["Name"] != name })
		if len(matches) != 1 {
			return nil, fmt.Errorf("%d subnets of %s have the ID or Name %q", len(matches), f.cluster.VPC, name)
		}
		subnets = append(subnets, matches[0])
	}
	return subnets, nil
}

func (f *Finder) discover(ctx context.Context, since time.Time, internal bool) ([]Subnet, error) {
	candidates, err := f.candidates(ctx, since, internal)
	if err != nil {
		return nil, err
	}
	role := "kubernetes.io/role/elb"
	if internal {
		role = "kubernetes.io/role/internal-elb"
	}
	slices.SortFunc(candidates, func(a, b Subnet) int {
		return cmp.Or(cmp.Compare(f.merit(b, role), f.merit(a, role)), cmp.Compare(a.ID, b.ID))
	})
	byZone := map[string]Subnet{}
	for _, subnet := range slices.Backward(candidates) {
		byZone[subnet.Zone] = subnet
	}
	var chosen []Subnet
	for _, zone := range slices.Sorted(maps.Keys(byZone)) {
		standard, err := f.zones.Standard(ctx, zone, since)
		if err != nil {
			return nil, err
		}
		if standard {
			chosen = append(chosen, byZone[zone])
		}
	}
	if len(chosen) == 0 {
		return nil, cloudprovider.WithRemedy(errors.New("found no subnet for the load balancer; a public one needs a route to an internet gateway"),
			fmt.Sprintf("tag a subnet of each zone with %s and %s, or name some in the annotation %ssubnets", f.cluster.TagKey(), role, annotation.Prefix))
	}
	return chosen, nil
}

// candidates gives the subnets that no other cluster has for itself and that
// suit the scheme.
func (f *Finder) candidates(ctx context.Context, since time.Time, internal bool) ([]Subnet, error) {
	all, err := f.all.Get(ctx, since)
	if err != nil {
		return nil, err
	}
	subnets := slices.DeleteFunc(slices.Clone(all), func(s Subnet) bool { return !f.cluster.Uses(s.tags) && len(s.tags.ClusterIDs()) > 0 })
	if len(subnets) == 0 {
		subnets = slices.DeleteFunc(slices.Clone(all), func(s Subnet) bool { return s.ID != f.cluster.SubnetID })
	}
	if internal {
		return subnets, nil
	}
	public, err := f.public.Get(ctx, since)
	return slices.DeleteFunc(subnets, func(s Subnet) bool { return !public.reach(s.ID) }), err
}

func (f *Finder) merit(subnet Subnet, role string) int {
	merit := 0
	if _, hasRole := subnet.tags[role]; hasRole {
		merit += 2
	}
	if f.cluster.Uses(subnet.tags) {
		merit++
	}
	return merit
}

func (f *Finder) describe(ctx context.Context) ([]Subnet, error) {
	var subnets []Subnet
	pages := ec2.NewDescribeSubnetsPaginator(f.cluster.EC2, &ec2.DescribeSubnetsInput{Filters: f.cluster.InVPC()})
	err := api.EachPage(ctx, pages, func(page *ec2.DescribeSubnetsOutput) {
		for _, raw := range page.Subnets {
			// A subnet with only IPv6 can hold no load balancer of ours.
			if cidr, err := netip.ParsePrefix(aws.ToString(raw.CidrBlock)); err == nil {
				subnets = append(subnets, Subnet{aws.ToString(raw.SubnetId), aws.ToString(raw.AvailabilityZone), cidr, cluster.TagsOf(raw.Tags)})
			}
		}
	})
	return subnets, err
}
