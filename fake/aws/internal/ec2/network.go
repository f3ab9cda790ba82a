package ec2

import (
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

// The types of zone.
const (
	AvailabilityZone = "availability-zone"
	LocalZone        = "local-zone"
)

type vpc struct {
	account.Meta
	id      string
	gateway string
	blocks  []netip.Prefix
	main    *routeTable
}

// InVPC reports whether an address lies in one of the VPC's blocks.
func (s *Service) InVPC(ip netip.Addr) bool {
	return slices.ContainsFunc(s.vpc.blocks, func(block netip.Prefix) bool { return block.Contains(ip) })
}

func (s *Service) checkVPC(id string) error {
	if id != s.vpc.id {
		return query.Errorf("InvalidVpcID.NotFound", "The vpc ID '%s' does not exist", id)
	}
	return nil
}

type describeVPCsInput struct {
	IDs []string `xml:"VpcId"`
	listing
}

type vpcXML struct {
	ID        string     `xml:"vpcId"`
	State     string     `xml:"state"`
	CIDR      string     `xml:"cidrBlock"`
	Blocks    []blockXML `xml:"cidrBlockAssociationSet>item"`
	IsDefault bool       `xml:"isDefault"`
	Tags      []tag      `xml:"tagSet>item"`
}

type blockXML struct {
	CIDR  string `xml:"cidrBlock"`
	State string `xml:"cidrBlockState>state"`
}

type describeVPCsOutput struct {
	VPCs []vpcXML `xml:"vpcSet>item"`
}

func (s *Service) vpcKind() kind[*vpc] {
	var table account.Table[*vpc]
	table.Add(s.vpc.id, s.vpc)
	return kind[*vpc]{
		service: s, name: "vpc", prefix: "vpc", table: &table, minPage: 5, maxPage: 1000,
		notFound: "InvalidVpcID.NotFound", malformed: "InvalidVpcID.Malformed",
	}
}

func (s *Service) describeVPCs(in *describeVPCsInput) (describeVPCsOutput, error) {
	found, _, err := s.vpcKind().list(in.IDs, in.listing, fields[*vpc]{"vpc-id": func(v *vpc) []string { return is(v.id) }})
	return describeVPCsOutput{account.Map(found, func(v *vpc) vpcXML {
		blocks := account.Map(v.blocks, func(block netip.Prefix) blockXML { return blockXML{block.String(), "associated"} })
		return vpcXML{ID: v.id, State: "available", CIDR: blocks[0].CIDR, Blocks: blocks, Tags: tagList(v.Tags)}
	})}, err
}

// Zone is an availability zone or a local zone.
type Zone struct {
	account.Meta
	Name string
	// Unreachable is true during an outage.
	Unreachable bool

	id, kind   string
	nodeSubnet *Subnet
}

// AddZone adds a zone with no subnets.
func (s *Service) AddZone(name, kind string) *Zone {
	// us-east-1 becomes use1.
	words := strings.Split(s.account.Region, "-")
	id := words[0] + words[1][:1] + words[len(words)-1] + "-az" + strconv.Itoa(len(s.zones.All())+1)
	zone := &Zone{Meta: s.founding(nil), Name: name, id: id, kind: kind}
	s.zones.Add(name, zone)
	return zone
}

// Zones gives the zones in the order of their making.
func (s *Service) Zones() []*Zone { return s.zones.All() }

// Zone gives the zone of a name.
func (s *Service) Zone(name string) (*Zone, error) {
	zone, found := s.zones.Get(name)
	if !found {
		return nil, invalid("Invalid availability zone: [%s]", name)
	}
	return zone, nil
}

type describeZonesInput struct {
	Names                []string `xml:"ZoneName"`
	Filters              []filter `xml:"Filter"`
	AllAvailabilityZones bool
}

type zoneXML struct {
	Name   string `xml:"zoneName"`
	ID     string `xml:"zoneId"`
	Type   string `xml:"zoneType"`
	State  string `xml:"zoneState"`
	Region string `xml:"regionName"`
}

type describeZonesOutput struct {
	Zones []zoneXML `xml:"availabilityZoneInfo>item"`
}

func (s *Service) describeZones(in *describeZonesInput) (*describeZonesOutput, error) {
	for _, name := range in.Names {
		if _, err := s.Zone(name); err != nil {
			return nil, err
		}
	}
	if len(in.Names) > 0 {
		in.Filters = append(in.Filters, filter{Name: "zone-name", Values: in.Names})
	}
	zones, _, err := kind[*Zone]{service: s, table: &s.zones}.list(nil, listing{Filters: in.Filters}, fields[*Zone]{
		"zone-name":   func(z *Zone) []string { return is(z.Name) },
		"zone-id":     func(z *Zone) []string { return is(z.id) },
		"zone-type":   func(z *Zone) []string { return is(z.kind) },
		"region-name": func(*Zone) []string { return is(s.account.Region) },
		"state":       func(*Zone) []string { return is("available") },
	})
	return &describeZonesOutput{account.Map(zones, func(z *Zone) zoneXML {
		return zoneXML{Name: z.Name, ID: z.id, Type: z.kind, State: "available", Region: s.account.Region}
	})}, err
}

// Address is an Elastic IP.
type Address struct {
	account.Meta
	Usage
	ID string
	IP netip.Addr
}

// Address gives the Elastic IP of an allocation ID.
func (s *Service) Address(id string) (*Address, bool) { return s.addresses.Get(id) }

type allocateAddressInput struct {
	Domain string
}

type allocateAddressOutput struct {
	ID     string `xml:"allocationId"`
	IP     string `xml:"publicIp"`
	Domain string `xml:"domain"`
}

func (s *Service) allocateAddress(*allocateAddressInput) (allocateAddressOutput, error) {
	address := &Address{Meta: s.account.NewMeta(nil), ID: s.account.NewID("eipalloc"), IP: s.newPublicIP()}
	s.addresses.Add(address.ID, address)
	return allocateAddressOutput{ID: address.ID, IP: address.IP.String(), Domain: "vpc"}, nil
}
