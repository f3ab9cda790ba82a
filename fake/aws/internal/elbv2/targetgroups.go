package elbv2

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
)

const trafficPort = "traffic-port"

type targetGroup struct {
	account.Meta
	arn, name  string
	protocol   string
	port       int32
	check      healthCheck
	attributes attributes
	// listeners use the group, and all belong to one load balancer.
	listeners []*listener
	targets   map[target]struct{}
	draining  map[target]time.Time
}

// balancer is nil for a group that no listener uses.
func (g *targetGroup) balancer() *balancer {
	if len(g.listeners) == 0 {
		return nil
	}
	return g.listeners[0].balancer
}

func isProtocol(protocol string) bool {
	return protocol == "TCP" || protocol == "TLS" || carriesUDP(protocol)
}
func carriesUDP(protocol string) bool { return protocol == "UDP" || protocol == "TCP_UDP" }

// healthCheck is a group's check or, with zero fields, a change to it.
type healthCheck struct {
	Protocol  string `xml:"HealthCheckProtocol"`
	Port      string `xml:"HealthCheckPort"`
	Path      string `xml:"HealthCheckPath,omitempty"`
	Enabled   *bool  `xml:"HealthCheckEnabled"`
	Interval  *int32 `xml:"HealthCheckIntervalSeconds"`
	Timeout   *int32 `xml:"HealthCheckTimeoutSeconds"`
	Healthy   *int32 `xml:"HealthyThresholdCount"`
	Unhealthy *int32 `xml:"UnhealthyThresholdCount"`
}

func defaultHealthCheck(protocol string) healthCheck {
	check := healthCheck{
		Protocol: "TCP", Port: trafficPort, Enabled: new(true),
		Interval: new(int32(30)), Timeout: new(int32(10)), Healthy: new(int32(5)), Unhealthy: new(int32(2)),
	}
	if protocol == "HTTP" {
		*check.Timeout = 6
	}
	return check
}

func (h healthCheck) with(change healthCheck) (healthCheck, error) {
	next := healthCheck{
		cmp.Or(change.Protocol, h.Protocol), cmp.Or(change.Port, h.Port), cmp.Or(change.Path, h.Path, "/"), cmp.Or(change.Enabled, h.Enabled),
		cmp.Or(change.Interval, h.Interval), cmp.Or(change.Timeout, h.Timeout), cmp.Or(change.Healthy, h.Healthy), cmp.Or(change.Unhealthy, h.Unhealthy),
	}
	port, portErr := strconv.ParseUint(next.Port, 10, 16)
	switch {
	case !slices.Contains([]string{"TCP", "HTTP", "HTTPS"}, next.Protocol):
		return h, balancing.Invalid("The health check protocol '%s' is not TCP, HTTP or HTTPS", next.Protocol)
	case next.Port != trafficPort && (portErr != nil || port == 0):
		return h, balancing.Invalid("The health check port '%s' is not a port number or '%s'", next.Port, trafficPort)
	case next.Protocol == "TCP" && change.Path != "":
		return h, balancing.Invalid("Health check paths are not supported for TCP health checks")
	case !strings.HasPrefix(next.Path, "/") || len(next.Path) > 1024:
		return h, balancing.Invalid("The health check path '%s' must begin with '/' and have at most 1024 characters", next.Path)
	case !*next.Enabled:
		return h, balancing.Invalid("Health checks cannot be disabled for instance targets")
	}
	if next.Protocol == "TCP" {
		next.Path = ""
	}
	return next, cmp.Or(
		balancing.CheckRange("healthCheckIntervalSeconds", next.Interval, 5, 300),
		balancing.CheckRange("healthCheckTimeoutSeconds", next.Timeout, 2, min(120, *next.Interval)),
		balancing.CheckRange("healthyThresholdCount", next.Healthy, 2, 10),
		balancing.CheckRange("unhealthyThresholdCount", next.Unhealthy, 2, 10),
	)
}

type groupRef struct {
	ARN string `xml:"TargetGroupArn" query:"required"`
}

func (in groupRef) arn() string                  { return in.ARN }
func (in groupRef) Scope(s *Service) query.Scope { return s.scope(in.ARN) }

type createGroupInput struct {
	Name        string `query:"required"`
	Protocol    string `query:"required"`
	Port        int32  `query:"required"`
	VPC         string `xml:"VpcId" query:"required"`
	TargetType  string
	AddressType string `xml:"IpAddressType"`
	healthCheck
	balancing.Tagging
}

func (in *createGroupInput) Scope(s *Service) query.Scope {
	return in.CreationScope(s.Account.ARN(balancing.Service, "targetgroup/"+in.Name+"/*"))
}

func (in *createGroupInput) check(vpc string) error {
	switch {
	case cmp.Or(in.TargetType, "instance") != "instance":
		return query.NotSimulated("The TargetType '%s'", in.TargetType)
	case cmp.Or(in.AddressType, "ipv4") != "ipv4":
		return query.NotSimulated("The IpAddressType '%s'", in.AddressType)
	case !isProtocol(in.Protocol):
		return balancing.Invalid("The protocol '%s' is not TCP, TLS, UDP or TCP_UDP", in.Protocol)
	case in.VPC != vpc:
		return balancing.Invalid("The VPC ID '%s' is not found", in.VPC)
	}
	return cmp.Or(balancing.CheckName(in.Name), balancing.CheckPort("port", &in.Port))
}

func (s *Service) createGroup(in *createGroupInput) (*groupsOutput, error) {
	tags, tagsErr := in.AddedTo(nil)
	check, checkErr := defaultHealthCheck(in.healthCheck.Protocol).with(in.healthCheck)
	if err := cmp.Or(in.check(s.EC2.VPC()), tagsErr, checkErr); err != nil {
		return nil, err
	}
	g := s.groupByName[in.Name]
	switch quota := s.Account.Quotas.TargetGroups; {
	case g != nil && (g.protocol != in.Protocol || g.port != in.Port || !reflect.DeepEqual(g.check, check)):
		return nil, query.Errorf("DuplicateTargetGroupName", "A target group with the same name '%s' exists, but with different settings", in.Name)
	case g != nil:
	case len(s.targetGroups.All()) >= quota:
		return nil, query.Errorf("TooManyTargetGroups", "Exceeded quota of account %s: %d target groups", account.ID, quota)
	default:
		g = &targetGroup{
			Meta: s.Account.NewMeta(tags), arn: s.Account.ARN(balancing.Service, "targetgroup/"+in.Name+"/"+s.Account.NewHex()),
			name: in.Name, protocol: in.Protocol, port: in.Port, check: check, attributes: defaults(groupAttributes()),
			targets: map[target]struct{}{}, draining: map[target]time.Time{},
		}
		s.targetGroups.Add(g.arn, g)
		s.groupByName[g.name] = g
	}
	return s.groupsOutput([]*targetGroup{g}, ""), nil
}

type modifyGroupInput struct {
	groupRef
	healthCheck
}

func (s *Service) modifyGroup(g *targetGroup, in *modifyGroupInput) (*groupsOutput, error) {
	check, err := g.check.with(in.healthCheck)
	if err != nil {
		return nil, err
	}
	g.check = check
	return s.groupsOutput([]*targetGroup{g}, ""), nil
}

func (s *Service) deleteGroup(in *groupRef) (query.Empty, error) {
	g, found := s.targetGroups.Get(in.ARN)
	if !found {
		return query.Empty{}, s.targetGroups.checkARN(in.ARN)
	}
	if len(g.listeners) > 0 {
		return query.Empty{}, query.Errorf("ResourceInUse", "Target group '%s' is currently in use by a listener or a rule", g.arn)
	}
	s.targetGroups.Delete(g.arn)
	delete(s.groupByName, g.name)
	return query.Empty{}, nil
}

type describeGroupsInput struct {
	Balancer string   `xml:"LoadBalancerArn"`
	ARNs     []string `xml:"TargetGroupArns>member"`
	Names    []string `xml:"Names>member"`
	balancing.Paging
}

func (s *Service) describeGroups(in *describeGroupsInput) (*groupsOutput, error) {
	var found []*targetGroup
	var next string
	err := oneSelector(len(in.Balancer), len(in.ARNs), len(in.Names))
	switch {
	case err != nil:
	case len(in.ARNs) > 0:
		found, err = s.targetGroups.pick(s, in.ARNs)
	case len(in.Names) > 0:
		found, err = s.targetGroups.pickNames(s, in.Names, s.groupByName)
	case in.Balancer == "":
		found, next, err = balancing.Page(s.Account, s.targetGroups.All(), in.Paging)
	default:
		var b *balancer
		if b, err = s.balancers.find(in.Balancer); err == nil {
			found, next, err = balancing.Page(s.Account, b.targetGroups(), in.Paging)
		}
	}
	return s.groupsOutput(found, next), err
}

func (b *balancer) targetGroups() []*targetGroup {
	return account.InOrder(account.Map(b.listeners, func(l *listener) *targetGroup { return l.group }))
}

type groupsOutput struct {
	Groups     []groupXML `xml:"TargetGroups>member"`
	NextMarker string     `xml:",omitempty"`
}

type groupXML struct {
	ARN         string `xml:"TargetGroupArn"`
	Name        string `xml:"TargetGroupName"`
	Protocol    string
	Port        int32
	VPC         string `xml:"VpcId"`
	TargetType  string
	AddressType string   `xml:"IpAddressType"`
	Balancers   []string `xml:"LoadBalancerArns>member"`
	healthCheck
}

func (s *Service) groupsOutput(groups []*targetGroup, next string) *groupsOutput {
	return &groupsOutput{account.Map(groups, func(g *targetGroup) groupXML {
		out := groupXML{ARN: g.arn, Name: g.name, Protocol: g.protocol, Port: g.port, VPC: s.EC2.VPC(), TargetType: "instance", AddressType: "ipv4", healthCheck: g.check}
		if b := g.balancer(); b != nil {
			out.Balancers = []string{b.arn}
		}
		return out
	}), next}
}
