package ec2

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

var typeWithTopology = regexp.MustCompile(`^(hpc|trn|p)\d`)

func (s *Service) instanceKind() kind[*Instance] {
	return kind[*Instance]{
		service: s, name: "instance", prefix: "i", table: &s.instances, minPage: 5, maxPage: 1000, twoBuckets: true,
		notFound: "InvalidInstanceID.NotFound", malformed: "InvalidInstanceID.Malformed",
		expired: func(i *Instance) bool {
			return i.State == Terminated && s.account.Now().Sub(i.ended) > terminatedVisible
		},
	}
}

type describeInstancesInput struct {
	IDs []string `xml:"InstanceId"`
	listing
}

type describeInstancesOutput struct {
	Reservations struct {
		Items []byte `xml:",innerxml"`
	} `xml:"reservationSet"`
	NextToken string `xml:"nextToken,omitempty"`
}

func (s *Service) describeInstances(in *describeInstancesInput) (*describeInstancesOutput, error) {
	// untilTerminated is for the values that go with an instance's interfaces.
	untilTerminated := func(value func(*Instance) string) func(*Instance) []string {
		return func(i *Instance) []string {
			if i.State == Terminated {
				return nil
			}
			return is(value(i))
		}
	}
	k := s.instanceKind()
	k.unique = map[string]func(string) (*Instance, bool){"instance-id": s.Instance, "private-dns-name": s.instanceNamed}
	instances, next, err := k.list(in.IDs, in.listing, fields[*Instance]{
		"instance-id":         func(i *Instance) []string { return is(i.ID) },
		"instance-state-name": func(i *Instance) []string { return is(string(i.State)) },
		"instance-type":       func(i *Instance) []string { return is(i.Type) },
		"availability-zone":   func(i *Instance) []string { return is(i.Zone.Name) },
		"instance.group-id":   func(i *Instance) []string { return GroupIDs(i.Groups()) },
		"private-dns-name":    untilTerminated(func(i *Instance) string { return i.Hostname }),
		"private-ip-address":  untilTerminated(func(i *Instance) string { return i.IP.String() }),
		"vpc-id":              untilTerminated(func(*Instance) string { return s.vpc.id }),
	})
	if err != nil {
		return nil, err
	}
	if len(in.IDs) == 0 && slices.ContainsFunc(s.zones.All(), func(z *Zone) bool { return z.Unreachable }) ||
		slices.ContainsFunc(instances, func(i *Instance) bool { return i.Zone.Unreachable }) {
		return nil, query.Errorf("Unavailable", "An availability zone cannot be reached")
	}
	for _, instance := range instances {
		if instance.encoded == nil {
			if instance.encoded, err = xml.Marshal(s.reservationXML(instance)); err != nil {
				return nil, fmt.Errorf("describe %s: %w", instance.ID, err)
			}
		}
	}
	out := &describeInstancesOutput{NextToken: next}
	out.Reservations.Items = bytes.Join(account.Map(instances, func(i *Instance) []byte { return i.encoded }), nil)
	return out, nil
}

type reservationXML struct {
	XMLName  xml.Name    `xml:"item"`
	ID       string      `xml:"reservationId"`
	Owner    string      `xml:"ownerId"`
	Instance instanceXML `xml:"instancesSet>item"`
}

type instanceXML struct {
	ID              string         `xml:"instanceId"`
	Type            string         `xml:"instanceType"`
	StateCode       int            `xml:"instanceState>code"`
	State           State          `xml:"instanceState>name"`
	Launched        time.Time      `xml:"launchTime"`
	Zone            string         `xml:"placement>availabilityZone"`
	PrivateName     string         `xml:"privateDnsName"`
	PublicName      string         `xml:"dnsName"`
	PrivateIP       string         `xml:"privateIpAddress,omitempty"`
	PublicIP        string         `xml:"ipAddress,omitempty"`
	VPC             string         `xml:"vpcId,omitempty"`
	Subnet          string         `xml:"subnetId,omitempty"`
	SourceDestCheck *bool          `xml:"sourceDestCheck"`
	Groups          []groupRefXML  `xml:"groupSet>item"`
	Interfaces      []interfaceXML `xml:"networkInterfaceSet>item"`
	Tags            []tag          `xml:"tagSet>item"`
}

func (s *Service) reservationXML(i *Instance) reservationXML {
	out := instanceXML{
		ID: i.ID, Type: i.Type, StateCode: i.State.code(), State: i.State, Launched: i.Created.UTC(), Zone: i.Zone.Name,
		Groups: groupRefs(i.Groups()), Interfaces: account.Map(i.interfaces, s.interfaceXML), Tags: tagList(i.Tags),
	}
	// EC2 promises no order, so the primary interface is not where one might assume.
	slices.Reverse(out.Interfaces)
	if i.State != Terminated {
		primary := i.interfaces[0]
		out.PrivateName, out.PrivateIP, out.VPC, out.Subnet = i.Hostname, i.IP.String(), s.vpc.id, primary.subnet.ID
		out.SourceDestCheck = &primary.sourceDestCheck
	}
	if i.State != Terminated && i.State != Stopped {
		out.PublicName, out.PublicIP = s.publicName(i.publicIP), i.publicIP.String()
	}
	return reservationXML{ID: "r" + i.ID[1:], Owner: account.ID, Instance: out}
}

type topologyXML struct {
	ID     string   `xml:"instanceId"`
	Type   string   `xml:"instanceType"`
	Zone   string   `xml:"availabilityZone"`
	ZoneID string   `xml:"zoneId"`
	Nodes  []string `xml:"networkNodeSet>item"`
}

type describeTopologyOutput struct {
	Instances []topologyXML `xml:"instanceSet>item"`
	NextToken string        `xml:"nextToken,omitempty"`
}

// describeTopology knows only running instances of the types that have a topology.
func (s *Service) describeTopology(in *describeInstancesInput) (*describeTopologyOutput, error) {
	const maxTopologies = 100
	if len(in.IDs) > maxTopologies {
		return nil, invalid("A request can name at most %d instances", maxTopologies)
	}
	if len(in.IDs) == 0 && in.MaxResults == nil {
		in.MaxResults = new(int32(20))
	}
	k := s.instanceKind()
	k.minPage, k.maxPage = 1, maxTopologies
	k.listed = func(i *Instance) bool { return i.State == Running && typeWithTopology.MatchString(i.Type) }
	instances, next, err := k.list(in.IDs, in.listing, fields[*Instance]{
		"availability-zone": func(i *Instance) []string { return is(i.Zone.Name) },
		"instance-type":     func(i *Instance) []string { return is(i.Type) },
	})
	return &describeTopologyOutput{account.Map(instances, func(i *Instance) topologyXML {
		nodes := is("nn-"+s.vpc.id[len("vpc-"):], "nn-"+i.Zone.nodeSubnet.ID[len("subnet-"):], "nn-"+i.ID[len("i-"):])
		return topologyXML{ID: i.ID, Type: i.Type, Zone: i.Zone.Name, ZoneID: i.Zone.id, Nodes: nodes}
	}), next}, err
}

type modifyInstanceInput struct {
	ID              string   `xml:"InstanceId" query:"required"`
	SourceDestCheck *bool    `xml:"SourceDestCheck>Value"`
	Groups          []string `xml:"GroupId"`
}

func (in *modifyInstanceInput) Scope(s *Service) query.Scope { return s.instanceKind().scope(in.ID) }

func (s *Service) modifyInstance(in *modifyInstanceInput) (done, error) {
	eni, err := s.onlyInterface(in.ID)
	if err != nil {
		return done{}, err
	}
	return s.modify(eni, in.SourceDestCheck, in.Groups)
}

// onlyInterface serves the actions that take an instance in place of an interface.
func (s *Service) onlyInterface(instanceID string) (*networkInterface, error) {
	instance, err := s.instanceKind().get(instanceID)
	switch {
	case err != nil:
		return nil, err
	case instance.State == Terminated:
		return nil, query.Errorf("IncorrectInstanceState", "The instance '%s' is terminated", instanceID)
	case len(instance.interfaces) > 1:
		return nil, query.Errorf("InvalidInstanceID",
			"There are multiple interfaces attached to instance '%s'. Please specify an interface ID for the operation instead.", instanceID)
	}
	return instance.interfaces[0], nil
}
