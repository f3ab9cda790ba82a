package elbv2

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

type balancer struct {
	balancing.Balancer
	arn string
	// addresses holds the fixed address, or the zero one, of each subnet by ID.
	addresses  map[string]address
	elasticIPs []*ec2.Address
	attributes attributes
	listeners  []*listener
}

type address struct {
	AllocationID string `xml:"AllocationId,omitempty"`
	PrivateIP    string `xml:"PrivateIPv4Address,omitempty"`
}

type subnetMapping struct {
	SubnetID string `xml:"SubnetId" query:"required"`
	address
}

type balancerRef struct {
	ARN string `xml:"LoadBalancerArn" query:"required"`
}

func (in balancerRef) arn() string                  { return in.ARN }
func (in balancerRef) Scope(s *Service) query.Scope { return s.scope(in.ARN) }

type createBalancerInput struct {
	Name        string `query:"required"`
	Type        string
	Scheme      string
	AddressType string          `xml:"IpAddressType"`
	Subnets     []string        `xml:"Subnets>member"`
	Mappings    []subnetMapping `xml:"SubnetMappings>member"`
	Groups      []string        `xml:"SecurityGroups>member"`
	balancing.Tagging
}

func (in *createBalancerInput) Scope(s *Service) query.Scope {
	return in.CreationScope(s.Account.ARN(balancing.Service, "loadbalancer/net/"+in.Name+"/*"))
}

func (in *createBalancerInput) check() error {
	switch {
	case in.Type != "network":
		return query.NotSimulated("A load balancer of type '%s'", cmp.Or(in.Type, "application"))
	case cmp.Or(in.AddressType, "ipv4") != "ipv4":
		return query.NotSimulated("The IpAddressType '%s'", in.AddressType)
	case strings.HasPrefix(in.Name, "internal-"):
		return balancing.Invalid("The load balancer name '%s' cannot begin with 'internal-'", in.Name)
	case (len(in.Subnets) == 0) == (len(in.Mappings) == 0):
		return balancing.Invalid("A request must have either Subnets or SubnetMappings")
	}
	return cmp.Or(balancing.CheckName(in.Name), balancing.CheckScheme(in.Scheme))
}

func (s *Service) createBalancer(in *createBalancerInput) (*balancersOutput, error) {
	in.Scheme = cmp.Or(in.Scheme, balancing.InternetFacing)
	b := &balancer{addresses: map[string]address{}, attributes: defaults(balancerAttributes())}
	ids := in.Subnets
	for _, mapping := range in.Mappings {
		ids = append(ids, mapping.SubnetID)
		b.addresses[mapping.SubnetID] = mapping.address
	}
	for _, id := range in.Subnets {
		b.addresses[id] = address{}
	}
	tags, tagsErr := in.AddedTo(nil)
	subnets, subnetsErr := s.Subnets(ids)
	groups, groupsErr := s.Groups(in.Groups)
	if err := cmp.Or(in.check(), tagsErr, subnetsErr, groupsErr); err != nil {
		return nil, err
	}
	if held := s.balancerByName[in.Name]; held != nil {
		if held.Scheme != in.Scheme || !maps.Equal(held.addresses, b.addresses) || !slices.Equal(held.Groups, groups) {
			return nil, query.Errorf("DuplicateLoadBalancerName", "A load balancer with the same name '%s' exists, but with different settings", in.Name)
		}
		return s.balancersOutput([]*balancer{held}, ""), nil
	}
	if quota := s.Account.Quotas.NetworkLoadBalancers; len(s.balancers.All()) >= quota {
		return nil, query.Errorf("TooManyLoadBalancers", "Exceeded quota of account %s: %d Network Load Balancers", account.ID, quota)
	}
	b.Name, b.Scheme, b.Subnets = in.Name, in.Scheme, subnets
	for _, subnet := range subnets {
		if err := s.resolveAddress(b, subnet); err != nil {
			return nil, err
		}
	}
	s.addBalancer(b, tags, groups)
	return s.balancersOutput([]*balancer{b}, ""), nil
}

func (s *Service) addBalancer(b *balancer, tags account.Tags, groups []*ec2.Group) {
	id := s.Account.NewHex()
	b.Meta = s.Account.NewMeta(tags)
	b.arn = s.Account.ARN(balancing.Service, "loadbalancer/net/"+b.Name+"/"+id)
	b.DNSName = fmt.Sprintf("%s-%s.elb.%s.amazonaws.com", b.Name, id, s.Account.Region)
	s.Open(b, groups, b.elasticIPs)
	s.balancers.Add(b.arn, b)
	s.balancerByName[b.Name] = b
}

// resolveAddress checks the fixed address that a new load balancer wants in a subnet.
func (s *Service) resolveAddress(b *balancer, subnet *ec2.Subnet) error {
	wanted := b.addresses[subnet.ID]
	if wanted.AllocationID != "" {
		elasticIP, found := s.EC2.Address(wanted.AllocationID)
		switch {
		case b.Scheme == balancing.Internal:
			return balancing.Conflict("Elastic IPs are not supported for internal load balancers")
		case !found:
			return query.Errorf("AllocationIdNotFound", "The allocation ID '%s' does not exist", wanted.AllocationID)
		case elasticIP.InUse(s.Account.Now()) || slices.Contains(b.elasticIPs, elasticIP):
			return query.Errorf("ResourceInUse", "The allocation ID '%s' is already in use", wanted.AllocationID)
		}
		b.elasticIPs = append(b.elasticIPs, elasticIP)
	}
	if wanted.PrivateIP != "" {
		taken := func(other *balancer) bool { return other.addresses[subnet.ID] == wanted }
		switch ip, err := netip.ParseAddr(wanted.PrivateIP); {
		case b.Scheme != balancing.Internal:
			return balancing.Conflict("Private IPv4 addresses are supported only for internal load balancers")
		case err != nil || !subnet.CIDR.Contains(ip):
			return balancing.Invalid("The address '%s' is not in the subnet %s, %s", wanted.PrivateIP, subnet.ID, subnet.CIDR)
		case slices.ContainsFunc(s.balancers.All(), taken):
			return query.Errorf("ResourceInUse", "The address '%s' is already in use", wanted.PrivateIP)
		}
	}
	return nil
}

func (s *Service) deleteBalancer(in *balancerRef) (query.Empty, error) {
	b, found := s.balancers.Get(in.ARN)
	if !found {
		return query.Empty{}, s.balancers.checkARN(in.ARN)
	}
	if b.attributes.enabled(deletionProtection) {
		return query.Empty{}, query.Errorf("OperationNotPermitted", "Load balancer '%s' cannot be deleted because deletion protection is enabled", b.arn)
	}
	for _, l := range slices.Clone(b.listeners) {
		s.removeListener(l)
	}
	s.Retire(&b.Balancer, b.elasticIPs)
	s.balancers.Delete(b.arn)
	delete(s.balancerByName, b.Name)
	return query.Empty{}, nil
}

type describeBalancersInput struct {
	ARNs  []string `xml:"LoadBalancerArns>member"`
	Names []string `xml:"Names>member"`
	balancing.Paging
}

func (s *Service) describeBalancers(in *describeBalancersInput) (*balancersOutput, error) {
	var found []*balancer
	var next string
	err := oneSelector(len(in.ARNs), len(in.Names))
	switch {
	case err != nil:
	case len(in.ARNs) > 0:
		found, err = s.balancers.pick(s, in.ARNs)
	case len(in.Names) > 0:
		found, err = s.balancers.pickNames(s, in.Names, s.balancerByName)
	default:
		found, next, err = balancing.Page(s.Account, s.balancers.All(), in.Paging)
	}
	return s.balancersOutput(found, next), err
}

type balancersOutput struct {
	Balancers  []balancerXML `xml:"LoadBalancers>member"`
	NextMarker string        `xml:",omitempty"`
}

type balancerXML struct {
	ARN         string `xml:"LoadBalancerArn"`
	Name        string `xml:"LoadBalancerName"`
	DNSName     string
	Type        string
	Scheme      string
	State       string `xml:"State>Code"`
	VPC         string `xml:"VpcId"`
	AddressType string `xml:"IpAddressType"`
	CreatedTime time.Time
	Zones       []zoneXML `xml:"AvailabilityZones>member"`
	Groups      []string  `xml:"SecurityGroups>member"`
}

type zoneXML struct {
	ZoneName  string
	SubnetID  string    `xml:"SubnetId"`
	Addresses []address `xml:"LoadBalancerAddresses>member"`
}

func (s *Service) balancersOutput(balancers []*balancer, next string) *balancersOutput {
	return &balancersOutput{account.Map(balancers, func(b *balancer) balancerXML {
		out := balancerXML{
			ARN: b.arn, Name: b.Name, DNSName: b.DNSName, Type: "network", Scheme: b.Scheme, State: "active",
			VPC: s.EC2.VPC(), AddressType: "ipv4", CreatedTime: b.Created.UTC(), Groups: ec2.GroupIDs(b.Groups),
		}
		if s.Account.Now().Sub(b.Created) < s.Account.Delays.Provisioning {
			out.State = "provisioning"
		}
		for _, subnet := range b.Subnets {
			zone := zoneXML{ZoneName: subnet.Zone.Name, SubnetID: subnet.ID}
			if fixed := b.addresses[subnet.ID]; fixed != (address{}) {
				zone.Addresses = []address{fixed}
			}
			out.Zones = append(out.Zones, zone)
		}
		return out
	}), next}
}

type setGroupsInput struct {
	balancerRef
	Groups []string `xml:"SecurityGroups>member" query:"required"`
}

type setGroupsOutput struct {
	Groups []string `xml:"SecurityGroupIds>member"`
}

func (s *Service) setGroups(b *balancer, in *setGroupsInput) (*setGroupsOutput, error) {
	if len(b.Groups) == 0 {
		return nil, balancing.Conflict("Security groups cannot be set on a Network Load Balancer that was created without any")
	}
	groups, err := s.Groups(in.Groups)
	if err != nil {
		return nil, err
	}
	s.SetGroups(&b.Balancer, groups)
	return &setGroupsOutput{in.Groups}, nil
}
