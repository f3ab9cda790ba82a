package aws_test

import (
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const unknownInstance = "i-00000000000000000"

func (f *fixture) describe(in ec2.DescribeInstancesInput) ([]ec2types.Instance, error) {
	var instances []ec2types.Instance
	for pages := ec2.NewDescribeInstancesPaginator(f.ec2, &in); pages.HasMorePages(); {
		page, err := pages.NextPage(f.t.Context())
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			instances = append(instances, reservation.Instances...)
		}
	}
	return instances, nil
}

func (f *fixture) instance(id string) ec2types.Instance {
	return must(f.describe(ec2.DescribeInstancesInput{InstanceIds: []string{id}}))[0]
}

func TestInstanceDescription(t *testing.T) {
	f := start(t, aws.WithRegion("eu-west-1"), aws.WithIPv6())
	node := f.nodes(2)[1]
	second := must(f.account.AttachInterface(node.ID, aws.InterfaceSpec{SecondaryIPs: 1}))

	got := f.instance(node.ID)
	f.Expect(node.NodeName).To(Equal("ip-10-1-0-4.eu-west-1.compute.internal"))
	f.Expect(got.PrivateDnsName).To(HaveValue(Equal(node.NodeName)))
	f.Expect(got.Placement.AvailabilityZone).To(HaveValue(Equal("eu-west-1b")))
	f.Expect(got.State).To(Equal(&ec2types.InstanceState{Code: new(int32(16)), Name: "running"}))
	f.Expect(got.Tags).To(ConsistOf(ec2types.Tag{Key: new(clusterTag), Value: new("owned")}))
	f.Expect(got.SecurityGroups[0].GroupId).To(HaveValue(Equal(f.account.NodeSecurityGroup())))
	f.Expect(got.NetworkInterfaces).To(HaveLen(2))
	first := got.NetworkInterfaces[0]
	f.Expect(first.NetworkInterfaceId).To(HaveValue(Equal(second.ID)), "the API's order is not device order")
	f.Expect(first.Attachment.DeviceIndex).To(HaveValue(BeEquivalentTo(1)))
	f.Expect(first.PrivateIpAddresses).To(HaveLen(2))
	f.Expect(first.Ipv6Addresses[0].Ipv6Address).To(HaveValue(Equal(second.IPv6[0].String())))
}

func TestDescribeInstancesRefusals(t *testing.T) {
	f := start(t)
	known := f.nodes(1)[0].ID
	for want, in := range map[[2]string]ec2.DescribeInstancesInput{
		{"InvalidInstanceID.NotFound", unknownInstance}: {InstanceIds: []string{known, unknownInstance}},
		{"InvalidInstanceID.Malformed", "i-123"}:        {InstanceIds: []string{"i-123"}},
		{"InvalidParameterCombination", "MaxResults"}:   {InstanceIds: []string{known}, MaxResults: new(int32(5))},
		{"InvalidParameterValue", "MaxResults"}:         {MaxResults: new(int32(4))},
		{"InvalidParameterValue", "colour"}:             {Filters: filter("colour", "red")},
		{"FilterLimitExceeded", "200"}:                  {Filters: filter("instance-id", slices.Repeat([]string{known}, 201)...)},
		{"InvalidPaginationToken", "stale"}:             {NextToken: new("stale")},
		{"UnknownParameter", "DryRun"}:                  {DryRun: new(true)},
	} {
		f.Expect(errOf(f.ec2.DescribeInstances(t.Context(), &in))).To(beRefused(want[0], want[1]))
	}
}

func TestFiltersAndPages(t *testing.T) {
	f := start(t)
	nodes := f.nodes(12)
	count := func(filters []ec2types.Filter) int {
		return len(must(f.describe(ec2.DescribeInstancesInput{Filters: filters, MaxResults: new(int32(5))})))
	}
	f.Expect(count(nil)).To(Equal(13), "the fleet and the controller's own instance")
	f.Expect(f.Calls.Counts().ByCall).To(Equal(map[string]int{"ec2:DescribeInstances": 3}))
	f.Expect(count(filter("instance-id", nodes[0].ID, unknownInstance))).To(Equal(1))
	f.Expect(count(filter("private-dns-name", nodes[7].NodeName, nodes[0].NodeName, "other"))).To(Equal(2))
	f.Expect(count(filter("private-dns-name", "ip-10-1-0-?.*"))).To(Equal(4))
	f.Expect(count(filter("private-dns-name", `ip-10-1-0-\?.*`, "IP-*"))).To(BeZero())
	f.Expect(count(append(filter("tag:"+clusterTag, "owned"), filter("availability-zone", "us-east-1c")...))).To(Equal(4))
}

func TestTerminatedInstanceFades(t *testing.T) {
	f := start(t)
	node := f.nodes(1)[0]
	f.Expect(f.Fleet.SetState(node.NodeName, sim.Stopped)).To(Succeed())
	f.Expect(f.instance(node.ID).PublicIpAddress).To(BeNil())
	f.Expect(f.Fleet.SetState(node.NodeName, sim.Terminated)).To(Succeed())

	got := f.instance(node.ID)
	f.Expect(got.State.Name).To(Equal(ec2types.InstanceStateNameTerminated))
	f.Expect(got.NetworkInterfaces).To(BeEmpty())
	f.Expect(f.describe(ec2.DescribeInstancesInput{Filters: filter("private-dns-name", node.NodeName)})).To(BeEmpty())

	f.Clock.Advance(61 * time.Minute)
	f.Expect(errOf(f.describe(ec2.DescribeInstancesInput{InstanceIds: []string{node.ID}}))).To(beRefused("InvalidInstanceID.NotFound"))
}

func TestZoneOutage(t *testing.T) {
	f := start(t)
	nodes := f.nodes(2)
	f.Expect(f.Fleet.SetZoneReachable(nodes[1].Zone, false)).To(Succeed())
	f.Expect(f.describe(ec2.DescribeInstancesInput{InstanceIds: []string{nodes[0].ID}})).To(HaveLen(1))
	f.Expect(errOf(f.describe(ec2.DescribeInstancesInput{InstanceIds: []string{nodes[1].ID}}))).To(beRefused("Unavailable"))
	f.Expect(errOf(f.describe(ec2.DescribeInstancesInput{Filters: filter("instance-id", nodes[0].ID)}))).To(beRefused("Unavailable"))
}

func TestOnlySomeTypesHaveATopology(t *testing.T) {
	f := start(t)
	plain, accelerated := f.nodes(1)[0], must(f.Fleet.Add(sim.InstanceSpec{Type: "p5.48xlarge"}))
	got := must(f.ec2.DescribeInstanceTopology(t.Context(), &ec2.DescribeInstanceTopologyInput{InstanceIds: []string{plain.ID, accelerated.ID}}))
	f.Expect(got.Instances).To(ConsistOf(And(HaveField("InstanceId", &accelerated.ID), HaveField("NetworkNodes", HaveLen(3)))))
}

func TestFargateInterface(t *testing.T) {
	f := start(t)
	task := must(f.account.StartFargateTask("us-east-1b"))
	in := &ec2.DescribeNetworkInterfacesInput{Filters: append(filter("private-ip-address", task.IPs[0].String()), filter("attachment.status", "attached")...)}
	f.Expect(must(f.ec2.DescribeNetworkInterfaces(t.Context(), in)).NetworkInterfaces).To(ConsistOf(HaveField("AvailabilityZone", new("us-east-1b"))))
	f.Expect(f.account.StopFargateTask(task.ID)).To(Succeed())
	f.Expect(must(f.ec2.DescribeNetworkInterfaces(t.Context(), in)).NetworkInterfaces).To(BeEmpty())
}

func TestTagsChangeAllResourcesOrNone(t *testing.T) {
	f := start(t)
	id := f.nodes(1)[0].ID
	team := ec2types.Tag{Key: new("team"), Value: new("a <b> & c")}
	create := func(ids ...string) error {
		return errOf(f.ec2.CreateTags(t.Context(), &ec2.CreateTagsInput{Resources: ids, Tags: []ec2types.Tag{team}}))
	}
	f.Expect(create(id, unknownInstance)).To(beRefused("InvalidInstanceID.NotFound"))
	f.Expect(create(id, "fargate-1")).To(beRefused("InvalidID"))
	f.Expect(f.instance(id).Tags).To(HaveLen(1))
	f.Expect(create(id)).To(Succeed())

	must(f.ec2.DeleteTags(t.Context(), &ec2.DeleteTagsInput{Resources: []string{id}, Tags: []ec2types.Tag{{Key: team.Key, Value: new("other")}, {Key: new(clusterTag)}}}))
	f.Expect(f.instance(id).Tags).To(ConsistOf(team))
}

func TestZonesAndSubnets(t *testing.T) {
	f := start(t)
	local := f.account.AddLocalZone()
	zones := must(f.ec2.DescribeAvailabilityZones(t.Context(), &ec2.DescribeAvailabilityZonesInput{})).AvailabilityZones
	f.Expect(zones).To(HaveLen(4))
	f.Expect(zones[0].ZoneId).To(HaveValue(Equal("use1-az1")))
	f.Expect(zones[3].ZoneType).To(HaveValue(Equal("local-zone")))

	create := func(cidr string) error {
		return errOf(f.ec2.CreateSubnet(t.Context(), &ec2.CreateSubnetInput{VpcId: new(f.account.VPC()), CidrBlock: &cidr, AvailabilityZone: &local}))
	}
	f.Expect(create("10.0.1.0/24")).To(beRefused("InvalidSubnet.Conflict"))
	f.Expect(create("192.168.0.0/24")).To(beRefused("InvalidSubnet.Range"))
	f.Expect(create("10.0.200.0/24")).To(Succeed())
	f.Expect(must(f.ec2.DescribeSubnets(t.Context(), &ec2.DescribeSubnetsInput{Filters: filter("vpc-id", f.account.VPC())})).Subnets).To(HaveLen(7))
	f.Expect(must(f.ec2.DescribeVpcs(t.Context(), &ec2.DescribeVpcsInput{})).Vpcs).To(ConsistOf(HaveField("CidrBlockAssociationSet", HaveLen(3))))
}
