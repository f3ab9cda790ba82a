package elb

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

type createInput struct {
	named
	Listeners []listener `xml:"Listeners>member" query:"required"`
	Subnets   []string   `xml:"Subnets>member" query:"required"`
	Groups    []string   `xml:"SecurityGroups>member"`
	Scheme    string
	balancing.Tagging
}

func (in *createInput) Scope(s *Service) query.Scope {
	return in.CreationScope(s.resource(in.Name).ARN)
}

type createOutput struct {
	DNSName string
}

func (s *Service) create(in *createInput) (*createOutput, error) {
	b := &balancer{attributes: defaultAttributes()}
	b.Name, b.Scheme = in.Name, cmp.Or(in.Scheme, balancing.InternetFacing)
	if len(in.Groups) == 0 {
		in.Groups = []string{s.EC2.DefaultGroup().ID}
	}
	tags, tagsErr := in.AddedTo(nil)
	subnets, subnetsErr := s.Subnets(in.Subnets)
	groups, groupsErr := s.Groups(in.Groups)
	if err := cmp.Or(balancing.CheckName(b.Name), balancing.CheckScheme(b.Scheme), tagsErr, subnetsErr, groupsErr, b.addListeners(in.Listeners)); err != nil {
		return nil, err
	}
	if _, taken := s.balancers.Get(b.Name); taken {
		return nil, query.Errorf("DuplicateLoadBalancerName", "Load balancer name '%s' already exists", b.Name)
	}
	if quota := s.Account.Quotas.ClassicLoadBalancers; len(s.balancers.All()) >= quota {
		return nil, query.Errorf("TooManyLoadBalancers", "Exceeded quota of account %s: %d Classic Load Balancers", account.ID, quota)
	}

	b.Meta, b.Subnets, b.healthCheck = s.Account.NewMeta(tags), subnets, defaultHealthCheck(in.Listeners[0].InstancePort)
	b.DNSName = fmt.Sprintf("%s-%d.%s.elb.amazonaws.com", b.Name, crc32.ChecksumIEEE([]byte(s.Account.NewHex())), s.Account.Region)
	if b.Scheme == balancing.Internal {
		b.DNSName = "internal-" + b.DNSName
	}
	s.Open(b, groups, nil)
	s.balancers.Add(b.Name, b)
	return &createOutput{b.DNSName}, nil
}

func (s *Service) delete(in *named) (query.Empty, error) {
	if b, found := s.balancers.Get(in.Name); found {
		s.Retire(&b.Balancer, nil)
		s.balancers.Delete(in.Name)
	}
	return query.Empty{}, nil
}

type describeInput struct {
	Names []string `xml:"LoadBalancerNames>member"`
	balancing.Paging
}

type description struct {
	LoadBalancerName string
	DNSName          string
	Scheme           string
	VPC              string `xml:"VPCId"`
	CreatedTime      time.Time
	Zones            []string              `xml:"AvailabilityZones>member"`
	Subnets          []string              `xml:"Subnets>member"`
	Groups           []string              `xml:"SecurityGroups>member"`
	SourceGroupOwner string                `xml:"SourceSecurityGroup>OwnerAlias"`
	SourceGroupName  string                `xml:"SourceSecurityGroup>GroupName"`
	Listeners        []listenerDescription `xml:"ListenerDescriptions>member"`
	Backends         []backendDescription  `xml:"BackendServerDescriptions>member"`
	Policies         []string              `xml:"Policies>OtherPolicies>member"`
	Instances        []instanceRef         `xml:"Instances>member"`
	HealthCheck      healthCheck
}

type describeOutput struct {
	Descriptions []description `xml:"LoadBalancerDescriptions>member"`
	NextMarker   string        `xml:",omitempty"`
}

func (s *Service) describe(in *describeInput) (out describeOutput, err error) {
	var found []*balancer
	if len(in.Names) > 0 {
		found, err = balancing.Pick(s.Account, in.Names, s.balancers.Get, notFound)
	} else {
		found, out.NextMarker, err = balancing.Page(s.Account, s.balancers.All(), in.Paging)
	}
	out.Descriptions = account.Map(found, func(b *balancer) description {
		return description{
			LoadBalancerName: b.Name, DNSName: b.DNSName, Scheme: b.Scheme, VPC: s.EC2.VPC(), CreatedTime: b.Created.UTC(),
			Zones: account.Map(b.Subnets, func(n *ec2.Subnet) string { return n.Zone.Name }), Subnets: b.SubnetIDs(),
			Groups: ec2.GroupIDs(b.Groups), SourceGroupOwner: account.ID, SourceGroupName: b.Groups[0].Name,
			Listeners: b.listeners, Backends: b.backendPolicies, Policies: account.Map(b.policies, func(p policy) string { return p.Name }),
			Instances: b.instanceRefs(), HealthCheck: b.healthCheck,
		}
	})
	return out, err
}

type subnetList struct {
	Subnets []string `xml:"Subnets>member" query:"required"`
}

type subnetsInput struct {
	named
	subnetList
}

func (s *Service) attachSubnets(b *balancer, in *subnetsInput) (subnetList, error) {
	return s.setSubnets(b, append(b.SubnetIDs(), in.Subnets...))
}

func (s *Service) detachSubnets(b *balancer, in *subnetsInput) (subnetList, error) {
	return s.setSubnets(b, slices.DeleteFunc(b.SubnetIDs(), func(id string) bool { return slices.Contains(in.Subnets, id) }))
}

func (s *Service) setSubnets(b *balancer, ids []string) (subnetList, error) {
	subnets, err := s.Subnets(ids)
	if err == nil {
		b.Subnets = subnets
	}
	return subnetList{b.SubnetIDs()}, err
}

type groupList struct {
	Groups []string `xml:"SecurityGroups>member" query:"required"`
}

type groupsInput struct {
	named
	groupList
}

func (s *Service) applyGroups(b *balancer, in *groupsInput) (groupList, error) {
	groups, err := s.Groups(in.Groups)
	if err == nil {
		s.SetGroups(&b.Balancer, groups)
	}
	return in.groupList, err
}

type nameList struct {
	Names []string `xml:"LoadBalancerNames>member" query:"required"`
}

type addTagsInput struct {
	nameList
	balancing.Tagging
}

func (in *addTagsInput) Scope(s *Service) query.Scope {
	return query.Scope{Resources: account.Map(in.Names, s.resource), Tags: in.Map()}
}

func (s *Service) addTags(in *addTagsInput) (query.Empty, error) {
	if len(in.Names) > 1 || len(in.Tags) == 0 {
		return query.Empty{}, balancing.Invalid("A request must name one load balancer and at least one tag")
	}
	b, found := s.balancers.Get(in.Names[0])
	if !found {
		return query.Empty{}, notFound(in.Names[0])
	}
	tags, err := in.AddedTo(b.Tags)
	if err == nil {
		b.Tags = tags
	}
	return query.Empty{}, err
}

type tagDescription struct {
	LoadBalancerName string
	balancing.Tagging
}

type describeTagsOutput struct {
	Descriptions []tagDescription `xml:"TagDescriptions>member"`
}

func (s *Service) describeTags(in *nameList) (describeTagsOutput, error) {
	found, err := balancing.Pick(s.Account, in.Names, s.balancers.Get, notFound)
	return describeTagsOutput{account.Map(found, func(b *balancer) tagDescription {
		return tagDescription{b.Name, balancing.Tagging{Tags: balancing.TagList(b.Tags)}}
	})}, err
}
