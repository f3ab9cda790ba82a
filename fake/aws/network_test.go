package aws_test

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (f *fixture) rules(group string) []ec2types.IpPermission {
	return must(f.ec2.DescribeSecurityGroups(f.t.Context(), &ec2.DescribeSecurityGroupsInput{GroupIds: []string{group}})).SecurityGroups[0].IpPermissions
}

func TestSecurityGroupNames(t *testing.T) {
	f := start(t, aws.WithQuotas(aws.Quotas{SecurityGroups: 3}))
	f.group("web")
	f.Expect(errOf(f.createGroup("WEB"))).To(beRefused("InvalidGroup.Duplicate"))
	f.Expect(errOf(f.createGroup("sg-web"))).To(beRefused("InvalidParameterValue"))
	f.Expect(errOf(f.createGroup("wéb"))).To(beRefused("InvalidParameterValue"))
	f.Expect(errOf(f.createGroup("api"))).To(beRefused("SecurityGroupLimitExceeded"))
}

func TestSecurityGroupsAreFoundByTheirExactName(t *testing.T) {
	f := start(t)
	named := func(names ...string) []ec2types.SecurityGroup {
		return must(f.ec2.DescribeSecurityGroups(t.Context(), &ec2.DescribeSecurityGroupsInput{Filters: filter("group-name", names...)})).SecurityGroups
	}
	web := f.group("Web")
	f.Expect(named("Web", "Web", "other")).To(HaveLen(1))
	f.Expect(named("W*", "nodes")).To(HaveLen(2))
	f.Expect(named("web")).To(BeEmpty())
	f.Expect(f.deleteGroup(web)).To(Succeed())
	f.Expect(named("Web")).To(BeEmpty())
	f.Expect(errOf(f.createGroup("web"))).To(Succeed())
}

func TestOneRuleCanBeSentInTheShortForm(t *testing.T) {
	f := start(t)
	group, tcp, port, cidr := f.group("web"), new("tcp"), new(int32(80)), new("192.0.2.7/24")
	authorize := func(in ec2.AuthorizeSecurityGroupIngressInput) error {
		in.GroupId = &group
		return errOf(f.ec2.AuthorizeSecurityGroupIngress(t.Context(), &in))
	}
	type input = ec2.AuthorizeSecurityGroupIngressInput
	f.Expect(authorize(input{IpProtocol: tcp, FromPort: port, ToPort: port, CidrIp: cidr})).To(Succeed())
	f.Expect(f.authorize(group, tcpFrom(80, "192.0.2.0/24"))).To(beRefused("InvalidPermission.Duplicate"))

	f.Expect(authorize(input{})).To(beRefused("MissingParameter", "IpPermissions"))
	f.Expect(authorize(input{IpProtocol: tcp, FromPort: port, ToPort: port})).To(beRefused("MissingParameter", "CidrIp"))
	f.Expect(authorize(input{CidrIp: cidr, IpPermissions: []ec2types.IpPermission{tcpFrom(443, *cidr)}})).To(beRefused("InvalidParameterCombination"))
	f.Expect(authorize(input{SourceSecurityGroupName: new("nodes")})).To(beRefused("UnknownParameter", "SourceSecurityGroupName"))

	revoke := &ec2.RevokeSecurityGroupIngressInput{GroupId: &group, IpProtocol: tcp, FromPort: port, ToPort: port, CidrIp: cidr}
	f.Expect(errOf(f.ec2.RevokeSecurityGroupIngress(t.Context(), revoke))).To(Succeed())
	f.Expect(f.rules(group)).To(BeEmpty())
}

func TestRulesChangeAllOrNothing(t *testing.T) {
	f := start(t, aws.WithQuotas(aws.Quotas{RulesPerSecurityGroup: 3}))
	group := f.group("web")
	f.Expect(f.authorize(group, tcpFrom(80, "192.0.2.7/24"))).To(Succeed())
	f.Expect(f.authorize(group, tcpFrom(80, "198.51.100.0/24"))).To(Succeed())
	merged := tcpFrom(80, "192.0.2.0/24", "198.51.100.0/24")

	described := tcpFrom(80, "192.0.2.0/24")
	described.IpRanges[0].Description = new("no part of the identity")
	tls := tcpFrom(443, "0.0.0.0/0")
	tls.IpProtocol = new("tls")
	f.Expect(f.authorize(group, tcpFrom(81, "0.0.0.0/0"), described)).To(beRefused("InvalidPermission.Duplicate"))
	f.Expect(f.authorize(group, tls)).To(beRefused("InvalidParameterValue", "tls"))
	f.Expect(f.authorize(group, tcpFrom(81, "::/0"))).To(beRefused("InvalidParameterValue", "::/0"))
	f.Expect(f.authorize(group, tcpFrom(70000, "0.0.0.0/0"))).To(beRefused("InvalidPermission.Malformed"))
	f.Expect(f.authorize(group, allFrom("sg-00000000"))).To(beRefused("InvalidGroup.NotFound"))
	f.Expect(f.authorize(group, tcpFrom(81, "10.0.0.0/8", "11.0.0.0/8"))).To(beRefused("RulesPerSecurityGroupLimitExceeded"))
	f.Expect(f.revoke(group, described, tcpFrom(81, "0.0.0.0/0"))).To(beRefused("InvalidPermission.NotFound"))
	f.Expect(f.rules(group)).To(ConsistOf(HaveField("IpRanges", merged.IpRanges)))

	ipv6 := tcpFrom(80)
	ipv6.Ipv6Ranges = []ec2types.Ipv6Range{{CidrIpv6: new("::/0")}, {CidrIpv6: new("2001:db8::/32")}}
	f.Expect(f.authorize(group, ipv6)).To(Succeed(), "the families count apart")
	f.Expect(f.revoke(group, merged, ipv6)).To(Succeed())
	f.Expect(f.rules(group)).To(BeEmpty())
}

func TestGroupInUseCannotBeDeleted(t *testing.T) {
	f := start(t, aws.WithDelays(aws.Delays{Release: time.Hour}))
	group, foreign := f.group("web"), f.group("foreign")
	f.Expect(f.deleteGroup(f.account.NodeSecurityGroup())).To(beRefused("DependencyViolation"))

	must(f.elb.CreateLoadBalancer(t.Context(), f.classicInput("web", group)))
	f.Expect(f.deleteGroup(group)).To(beRefused("DependencyViolation"))
	must(f.elb.DeleteLoadBalancer(t.Context(), &elb.DeleteLoadBalancerInput{LoadBalancerName: new("web")}))
	f.Expect(f.deleteGroup(group)).To(beRefused("DependencyViolation"), "the load balancer's interfaces linger")
	f.Clock.Advance(time.Hour)

	f.Expect(f.authorize(foreign, allFrom(group))).To(Succeed())
	f.Expect(f.deleteGroup(group)).To(beRefused("DependencyViolation"))
	naming := must(f.ec2.DescribeSecurityGroups(t.Context(), &ec2.DescribeSecurityGroupsInput{Filters: filter("ip-permission.group-id", group)}))
	f.Expect(naming.SecurityGroups).To(ConsistOf(HaveField("GroupId", &foreign)))
	f.Expect(f.revoke(foreign, allFrom(group))).To(Succeed())
	f.Expect(f.deleteGroup(group)).To(Succeed())
	f.Expect(f.deleteGroup(group)).To(beRefused("InvalidGroup.NotFound"))
}

func (f *fixture) clusterRouteTable() ec2types.RouteTable {
	tables := must(f.ec2.DescribeRouteTables(f.t.Context(), &ec2.DescribeRouteTablesInput{Filters: filter("tag-key", clusterTag)})).RouteTables
	f.Expect(tables).To(HaveLen(1))
	return tables[0]
}

func (f *fixture) createRoute(cidr, instance string) error {
	return errOf(f.ec2.CreateRoute(f.t.Context(), &ec2.CreateRouteInput{RouteTableId: f.clusterRouteTable().RouteTableId, DestinationCidrBlock: &cidr, InstanceId: &instance}))
}

func TestRoutes(t *testing.T) {
	f := start(t, aws.WithQuotas(aws.Quotas{RoutesPerTable: 2}))
	node := f.nodes(1)[0]
	const cidr = "100.96.0.0/24"
	f.Expect(f.createRoute("10.0.5.0/24", node.ID)).To(beRefused("InvalidParameterValue", "more specific"))
	f.Expect(f.createRoute(cidr, node.ID)).To(Succeed())
	f.Expect(f.createRoute(cidr, node.ID)).To(beRefused("RouteAlreadyExists"))
	f.Expect(f.createRoute("100.96.1.0/24", node.ID)).To(beRefused("RouteLimitExceeded"))
	f.Expect(f.clusterRouteTable().Routes).To(ContainElement(And(HaveField("InstanceId", &node.ID), HaveField("State", ec2types.RouteStateActive))))

	f.Expect(f.Fleet.SetState(node.NodeName, sim.Terminated)).To(Succeed())
	table := f.clusterRouteTable()
	f.Expect(table.Routes).To(ContainElement(And(HaveField("InstanceId", BeNil()), HaveField("State", ec2types.RouteStateBlackhole))))
	remove := &ec2.DeleteRouteInput{RouteTableId: table.RouteTableId, DestinationCidrBlock: new(cidr)}
	must(f.ec2.DeleteRoute(t.Context(), remove))
	f.Expect(errOf(f.ec2.DeleteRoute(t.Context(), remove))).To(beRefused("InvalidRoute.NotFound"))
}

func TestInstanceWithTwoInterfacesNeedsAnInterfaceID(t *testing.T) {
	f := start(t)
	id := f.nodes(1)[0].ID
	primary := f.instance(id).NetworkInterfaces[0].NetworkInterfaceId
	must(f.account.AttachInterface(id, aws.InterfaceSpec{}))
	off := &ec2types.AttributeBooleanValue{Value: new(false)}
	f.Expect(f.createRoute("100.96.0.0/24", id)).To(beRefused("InvalidInstanceID"))
	f.Expect(errOf(f.ec2.ModifyInstanceAttribute(t.Context(), &ec2.ModifyInstanceAttributeInput{InstanceId: &id, SourceDestCheck: off}))).To(beRefused("InvalidInstanceID"))

	f.Expect(f.instance(id).SourceDestCheck).To(HaveValue(BeTrue()))
	must(f.ec2.ModifyNetworkInterfaceAttribute(t.Context(), &ec2.ModifyNetworkInterfaceAttributeInput{NetworkInterfaceId: primary, SourceDestCheck: off}))
	f.Expect(f.instance(id).SourceDestCheck).To(HaveValue(BeFalse()))
	must(f.ec2.CreateRoute(t.Context(), &ec2.CreateRouteInput{RouteTableId: f.clusterRouteTable().RouteTableId, DestinationCidrBlock: new("100.96.0.0/24"), NetworkInterfaceId: primary}))
	f.Expect(f.clusterRouteTable().Routes).To(ContainElement(HaveField("InstanceId", &id)))
}

func TestSubnetWithoutInternetRouteDropsPackets(t *testing.T) {
	f := start(t)
	balancer := f.nlb("web")
	table := must(f.ec2.CreateRouteTable(t.Context(), &ec2.CreateRouteTableInput{VpcId: new(f.account.VPC())})).RouteTable
	must(f.ec2.AssociateRouteTable(t.Context(), &ec2.AssociateRouteTableInput{RouteTableId: table.RouteTableId, SubnetId: &f.subnets("public")[0]}))
	f.Expect(f.trace("203.0.113.1", balancer.hostname, 80).Err()).To(MatchError(ContainSubstring("no route to an internet gateway")))
}
