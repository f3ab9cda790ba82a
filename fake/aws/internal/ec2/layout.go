package ec2

import (
	"fmt"
	"net/netip"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// MaxZones is the most availability zones that a region has.
const MaxZones = 6

// Layout is how the cluster's network and instances are set up.
type Layout struct {
	// ClusterTags go on the cluster's subnets, main route table, node group and instances.
	ClusterTags account.Tags
	// IPv6 gives every interface an IPv6 address too.
	IPv6 bool
	// ResourceNames makes an instance's host name from its ID, not from its address.
	ResourceNames bool
}

// New returns a VPC with a public and a private subnet in each zone, and a
// security group that lets the nodes reach one another.
func New(acct *account.Account, layout Layout) *Service {
	s := &Service{
		account: acct, layout: layout,
		instanceByHostname: map[string]*Instance{}, groupByName: map[string]*Group{}, unfiltered: map[string]sim.Limit{},
		// This range is reserved for benchmarks, so no one routes it.
		lastPublicIP: netip.MustParseAddr("198.18.0.0"),
	}
	s.vpc = &vpc{Meta: s.founding(layout.ClusterTags), id: acct.NewID("vpc"), gateway: acct.NewID("igw")}
	s.vpc.main = s.addRouteTable(s.founding(layout.ClusterTags))
	s.vpc.main.add(&route{destination: anywhere(), gateway: s.vpc.gateway})
	private := s.addRouteTable(s.founding(nil))
	private.add(&route{destination: anywhere(), natGateway: acct.NewID("nat")})

	for i := range byte(acct.World.Zones) {
		zone := s.AddZone(fmt.Sprintf("%s%c", acct.Region, 'a'+i), AvailabilityZone)
		s.vpc.blocks = append(s.vpc.blocks, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, i}), 16))
		zone.nodeSubnet = s.addSubnet(zone, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, i}), 17),
			s.founding(layout.ClusterTags.With(account.Tags{"Name": "public-" + zone.Name, "kubernetes.io/role/elb": "1"})))
		s.addSubnet(zone, netip.PrefixFrom(netip.AddrFrom4([4]byte{10, i, 128}), 20),
			s.founding(layout.ClusterTags.With(account.Tags{"Name": "private-" + zone.Name, "kubernetes.io/role/internal-elb": "1"})),
		).table = private
	}

	s.defaultGroup = s.addGroup("default", "default VPC security group", s.founding(nil))
	s.nodeGroup = s.addGroup("nodes", "The cluster's nodes", s.founding(layout.ClusterTags))
	for _, group := range s.groups.All() {
		group.rules = []Rule{{Match: Match{Protocol: allProtocols, Group: group.ID}}}
	}
	return s
}

// founding starts a resource that was there before the cluster.
func (s *Service) founding(tags account.Tags) account.Meta {
	meta := s.account.NewMeta(tags)
	meta.Settle()
	return meta
}

// VPC gives the ID of the only VPC.
func (s *Service) VPC() string { return s.vpc.id }

// NodeGroup gives the security group of the cluster's instances.
func (s *Service) NodeGroup() *Group { return s.nodeGroup }

func anywhere() netip.Prefix { return netip.PrefixFrom(netip.IPv4Unspecified(), 0) }
