package ec2

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

// MaxGroups is the most security groups that one interface can have.
const MaxGroups = 5

type networkInterface struct {
	account.Meta
	id              string
	subnet          *Subnet
	ips             []netip.Addr
	ipv6            []netip.Addr
	groups          []*Group
	sourceDestCheck bool
	// instance is nil for the interface of a Fargate task.
	instance *Instance
}

// InterfaceSpec describes a network interface. Every field is optional.
type InterfaceSpec struct {
	// SecondaryIPs is the number of private IPv4 addresses after the first.
	SecondaryIPs int
	// SecurityGroups are IDs, and default to the VPC's default group.
	SecurityGroups []string
}

// Interface is what a test needs to know of a network interface.
type Interface struct {
	ID string
	// IPs are its private IPv4 addresses, the primary one first.
	IPs  []netip.Addr
	IPv6 []netip.Addr
	// PrivateDNSName is the name of its primary address.
	PrivateDNSName string
}

func (s *Service) newInterface(zoneName string, spec InterfaceSpec) (*networkInterface, error) {
	zone, err := s.Zone(cmp.Or(zoneName, s.zones.All()[0].Name))
	if err != nil {
		return nil, err
	}
	if zone.nodeSubnet == nil {
		return nil, fmt.Errorf("instances in the local zone %s are not simulated", zone.Name)
	}
	groups, err := s.interfaceGroups(spec.SecurityGroups)
	if err != nil {
		return nil, err
	}
	eni := &networkInterface{Meta: s.account.NewMeta(nil), id: s.account.NewID("eni"), subnet: zone.nodeSubnet, sourceDestCheck: true}
	for range 1 + max(spec.SecondaryIPs, 0) {
		ip, err := eni.subnet.allocate()
		if err != nil {
			return nil, err
		}
		eni.ips = append(eni.ips, ip)
	}
	if v4 := eni.ips[0].As4(); s.layout.IPv6 {
		eni.ipv6 = []netip.Addr{netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 7: v4[1], 14: v4[2], 15: v4[3]})}
	}
	eni.setGroups(groups)
	s.interfaces.Add(eni.id, eni)
	return eni, nil
}

func (s *Service) interfaceGroups(ids []string) ([]*Group, error) {
	if len(ids) == 0 {
		return []*Group{s.defaultGroup}, nil
	}
	if len(ids) > MaxGroups {
		return nil, query.Errorf("SecurityGroupsPerInterfaceLimitExceeded", "An interface can have at most %d security groups", MaxGroups)
	}
	return s.groupKind().getAll(ids)
}

func (n *networkInterface) setGroups(groups []*Group) {
	Exchange(n.groups, groups, n.Created)
	n.groups = groups
}

// AttachInterface gives an instance one more interface.
func (s *Service) AttachInterface(instanceID string, spec InterfaceSpec) (Interface, error) {
	instance, err := s.living(instanceID)
	if err != nil {
		return Interface{}, err
	}
	eni, err := s.newInterface(instance.Zone.Name, spec)
	if err != nil {
		return Interface{}, err
	}
	eni.instance, instance.interfaces = instance, append(instance.interfaces, eni)
	instance.changed()
	return s.summary(eni), nil
}

// StartFargateTask makes an attached interface that no visible instance has.
func (s *Service) StartFargateTask(zone string) (Interface, error) {
	eni, err := s.newInterface(zone, InterfaceSpec{SecurityGroups: is(s.nodeGroup.ID)})
	if err != nil {
		return Interface{}, err
	}
	return s.summary(eni), nil
}

// StopFargateTask deletes a task's interface.
func (s *Service) StopFargateTask(interfaceID string) error {
	eni, found := s.interfaces.Get(interfaceID)
	if !found || eni.instance != nil {
		return fmt.Errorf("%q is not the interface of a Fargate task", interfaceID)
	}
	eni.setGroups(nil)
	s.interfaces.Delete(interfaceID)
	return nil
}

func (s *Service) summary(n *networkInterface) Interface {
	return Interface{ID: n.id, IPs: slices.Clone(n.ips), IPv6: slices.Clone(n.ipv6), PrivateDNSName: s.privateName(n.ips[0])}
}

func (s *Service) interfaceKind() kind[*networkInterface] {
	return kind[*networkInterface]{
		service: s, name: "network-interface", prefix: "eni", table: &s.interfaces, minPage: 5, maxPage: 1000, twoBuckets: true,
		notFound: "InvalidNetworkInterfaceID.NotFound", malformed: "InvalidNetworkInterfaceId.Malformed",
	}
}

type interfaceXML struct {
	ID               string         `xml:"networkInterfaceId"`
	Subnet           string         `xml:"subnetId"`
	VPC              string         `xml:"vpcId"`
	Zone             string         `xml:"availabilityZone"`
	Status           string         `xml:"status"`
	IP               string         `xml:"privateIpAddress"`
	Name             string         `xml:"privateDnsName"`
	SourceDestCheck  bool           `xml:"sourceDestCheck"`
	Groups           []groupRefXML  `xml:"groupSet>item"`
	Instance         string         `xml:"attachment>instanceId,omitempty"`
	DeviceIndex      int            `xml:"attachment>deviceIndex"`
	AttachmentStatus string         `xml:"attachment>status"`
	IPs              []privateIPXML `xml:"privateIpAddressesSet>item"`
	IPv6             []ipv6XML      `xml:"ipv6AddressesSet>item"`
	Tags             []tag          `xml:"tagSet>item"`
}

type privateIPXML struct {
	IP      string `xml:"privateIpAddress"`
	Name    string `xml:"privateDnsName"`
	Primary bool   `xml:"primary"`
}

type ipv6XML struct {
	IP netip.Addr `xml:"ipv6Address"`
}

func (s *Service) interfaceXML(n *networkInterface) interfaceXML {
	out := interfaceXML{
		ID: n.id, Subnet: n.subnet.ID, VPC: s.vpc.id, Zone: n.subnet.Zone.Name, Status: "in-use", AttachmentStatus: "attached",
		IP: n.ips[0].String(), Name: s.privateName(n.ips[0]), SourceDestCheck: n.sourceDestCheck, DeviceIndex: 1,
		Groups: groupRefs(n.groups), Tags: tagList(n.Tags),
		IPs:  account.Map(n.ips, func(ip netip.Addr) privateIPXML { return privateIPXML{ip.String(), s.privateName(ip), ip == n.ips[0]} }),
		IPv6: account.Map(n.ipv6, func(ip netip.Addr) ipv6XML { return ipv6XML{ip} }),
	}
	if n.instance != nil {
		out.Instance, out.DeviceIndex = n.instance.ID, slices.Index(n.instance.interfaces, n)
	}
	return out
}

type describeInterfacesInput struct {
	IDs []string `xml:"NetworkInterfaceId"`
	listing
}

type describeInterfacesOutput struct {
	Interfaces []interfaceXML `xml:"networkInterfaceSet>item"`
	NextToken  string         `xml:"nextToken,omitempty"`
}

func (s *Service) describeInterfaces(in *describeInterfacesInput) (describeInterfacesOutput, error) {
	ips := func(n *networkInterface) []string { return account.Map(n.ips, netip.Addr.String) }
	found, next, err := s.interfaceKind().list(in.IDs, in.listing, fields[*networkInterface]{
		"network-interface-id":         func(n *networkInterface) []string { return is(n.id) },
		"vpc-id":                       func(*networkInterface) []string { return is(s.vpc.id) },
		"attachment.status":            func(*networkInterface) []string { return is("attached") },
		"private-dns-name":             func(n *networkInterface) []string { return is(s.privateName(n.ips[0])) },
		"private-ip-address":           ips,
		"addresses.private-ip-address": ips,
		"ipv6-addresses.ipv6-address":  func(n *networkInterface) []string { return account.Map(n.ipv6, netip.Addr.String) },
	})
	return describeInterfacesOutput{account.Map(found, s.interfaceXML), next}, err
}

type modifyInterfaceInput struct {
	ID              string   `xml:"NetworkInterfaceId" query:"required"`
	SourceDestCheck *bool    `xml:"SourceDestCheck>Value"`
	Groups          []string `xml:"SecurityGroupId"`
}

func (in *modifyInterfaceInput) Scope(s *Service) query.Scope { return s.interfaceKind().scope(in.ID) }

func (s *Service) modifyInterface(in *modifyInterfaceInput) (done, error) {
	eni, err := s.interfaceKind().get(in.ID)
	if err != nil {
		return done{}, err
	}
	return s.modify(eni, in.SourceDestCheck, in.Groups)
}

func (s *Service) modify(eni *networkInterface, sourceDestCheck *bool, groupIDs []string) (done, error) {
	if (sourceDestCheck == nil) == (len(groupIDs) == 0) {
		return done{}, query.Errorf("InvalidParameterCombination", "A request must modify exactly one attribute")
	}
	if sourceDestCheck != nil {
		eni.sourceDestCheck = *sourceDestCheck
	} else {
		groups, err := s.interfaceGroups(groupIDs)
		if err != nil {
			return done{}, err
		}
		eni.setGroups(groups)
	}
	if eni.instance != nil {
		eni.instance.changed()
	}
	return succeeded()
}
