package ec2

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

// AWS keeps the first four addresses of a subnet, and the last.
const reservedAddresses = 4

// Subnet is a range of the VPC in one zone.
type Subnet struct {
	account.Meta
	ID   string
	Zone *Zone
	CIDR netip.Prefix

	// table is nil for a subnet that follows the main route table.
	table *routeTable
	// used counts the addresses handed out, of which last is the highest.
	used int
	last netip.Addr
}

func (s *Service) addSubnet(zone *Zone, cidr netip.Prefix, meta account.Meta) *Subnet {
	subnet := &Subnet{Meta: meta, ID: s.account.NewID("subnet"), Zone: zone, CIDR: cidr, last: cidr.Addr()}
	for range reservedAddresses - 1 {
		subnet.last = subnet.last.Next()
	}
	s.subnets.Add(subnet.ID, subnet)
	return subnet
}

func (n *Subnet) free() int { return 1<<(32-n.CIDR.Bits()) - reservedAddresses - 1 - n.used }

func (n *Subnet) allocate() (netip.Addr, error) {
	if n.free() == 0 {
		return netip.Addr{}, query.Errorf("InsufficientFreeAddressesInSubnet", "The subnet %s has no free addresses", n.ID)
	}
	n.used, n.last = n.used+1, n.last.Next()
	return n.last, nil
}

// Subnet gives the subnet of an ID.
func (s *Service) Subnet(id string) (*Subnet, bool) { return s.subnets.Get(id) }

// IsPublic reports whether a subnet has a route to the internet gateway.
func (s *Service) IsPublic(subnet *Subnet) bool {
	return slices.ContainsFunc(cmp.Or(subnet.table, s.vpc.main).routes, func(r *route) bool { return r.gateway == s.vpc.gateway })
}

func (s *Service) subnetKind() kind[*Subnet] {
	return kind[*Subnet]{
		service: s, name: "subnet", prefix: "subnet", table: &s.subnets, minPage: 5, maxPage: 1000,
		notFound: "InvalidSubnetID.NotFound", malformed: "InvalidSubnetID.Malformed",
	}
}

type subnetXML struct {
	ID     string `xml:"subnetId"`
	VPC    string `xml:"vpcId"`
	State  string `xml:"state"`
	CIDR   string `xml:"cidrBlock"`
	Zone   string `xml:"availabilityZone"`
	ZoneID string `xml:"availabilityZoneId"`
	Free   int    `xml:"availableIpAddressCount"`
	Tags   []tag  `xml:"tagSet>item"`
}

func (s *Service) subnetXML(n *Subnet) subnetXML {
	return subnetXML{ID: n.ID, VPC: s.vpc.id, State: "available", CIDR: n.CIDR.String(), Zone: n.Zone.Name, ZoneID: n.Zone.id, Free: n.free(), Tags: tagList(n.Tags)}
}

type describeSubnetsInput struct {
	IDs []string `xml:"SubnetId"`
	listing
}

type describeSubnetsOutput struct {
	Subnets   []subnetXML `xml:"subnetSet>item"`
	NextToken string      `xml:"nextToken,omitempty"`
}

func (s *Service) describeSubnets(in *describeSubnetsInput) (describeSubnetsOutput, error) {
	subnets, next, err := s.subnetKind().list(in.IDs, in.listing, fields[*Subnet]{
		"subnet-id":         func(n *Subnet) []string { return is(n.ID) },
		"vpc-id":            func(*Subnet) []string { return is(s.vpc.id) },
		"availability-zone": func(n *Subnet) []string { return is(n.Zone.Name) },
		"cidr-block":        func(n *Subnet) []string { return is(n.CIDR.String()) },
	})
	return describeSubnetsOutput{account.Map(subnets, s.subnetXML), next}, err
}

type createSubnetInput struct {
	VPC  string `xml:"VpcId" query:"required"`
	CIDR string `xml:"CidrBlock" query:"required"`
	Zone string `xml:"AvailabilityZone"`
	creation
}

func (in *createSubnetInput) Scope(s *Service) query.Scope { return in.scope(s, "subnet") }

type createSubnetOutput struct {
	Subnet subnetXML `xml:"subnet"`
}

func (s *Service) createSubnet(in *createSubnetInput) (*createSubnetOutput, error) {
	tags, err := in.tagsFor("subnet")
	if err = cmp.Or(s.checkVPC(in.VPC), err); err != nil {
		return nil, err
	}
	zone, err := s.Zone(cmp.Or(in.Zone, s.zones.All()[0].Name))
	if err != nil {
		return nil, err
	}
	cidr, err := netip.ParsePrefix(in.CIDR)
	if err != nil || cidr.Bits() < 16 || cidr.Bits() > 28 || !s.InVPC(cidr.Addr()) {
		return nil, query.Errorf("InvalidSubnet.Range", "The CIDR '%s' is invalid.", in.CIDR)
	}
	if slices.ContainsFunc(s.subnets.All(), func(n *Subnet) bool { return n.CIDR.Overlaps(cidr) }) {
		return nil, query.Errorf("InvalidSubnet.Conflict", "The CIDR '%s' conflicts with another subnet", in.CIDR)
	}
	return &createSubnetOutput{s.subnetXML(s.addSubnet(zone, cidr.Masked(), s.account.NewMeta(tags)))}, nil
}
