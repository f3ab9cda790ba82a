package ec2

import (
	"strconv"
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
)

// The types of zone.
const (
	AvailabilityZone = "availability-zone"
	LocalZone        = "local-zone"
)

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
