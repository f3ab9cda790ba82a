package aws_test

import (
	"errors"
	"net/netip"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	"github.com/aws/smithy-go"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

const (
	certificate = "arn:aws:acm:us-east-1:123456789012:certificate/test"
	clusterTag  = "kubernetes.io/cluster/isobar"
	nodePort    = 30080
)

// fixture is a cloud with SDK clients that act as the controller manager.
type fixture struct {
	*WithT
	*simtest.Cloud
	t       testing.TB
	account *aws.Account
	ec2     *ec2.Client
	elb     *elb.Client
	elbv2   *elbv2.Client
}

func start(t *testing.T, options ...aws.Option) *fixture {
	return connect(t, simtest.Start(t, aws.Cloud(options...)))
}

func startRealistic(t *testing.T, options ...aws.Option) *fixture {
	return connect(t, simtest.Start(t, aws.Cloud(options...), func(w *sim.World) { w.Realistic = true }))
}

func connect(t *testing.T, cloud *simtest.Cloud) *fixture {
	t.Parallel()
	return attach(t, cloud)
}

func attach(t testing.TB, cloud *simtest.Cloud) *fixture {
	f := &fixture{WithT: NewWithT(t), Cloud: cloud, t: t, account: aws.Of(cloud.Cloud)}
	return f.with(f.account.Config())
}

func (f fixture) with(config sdk.Config) *fixture {
	f.ec2, f.elb, f.elbv2 = ec2.NewFromConfig(config), elb.NewFromConfig(config), elbv2.NewFromConfig(config)
	return &f
}

func (f *fixture) admin() *fixture { return f.with(f.account.AdminConfig()) }

// must unwraps the result of a call that the test relies on.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errOf[T any](_ T, err error) error { return err }

func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

// beRefused matches an error with an AWS code, whose message has all the parts.
func beRefused(code string, parts ...string) types.GomegaMatcher {
	return MatchError(func(err error) bool {
		for _, part := range parts {
			if !strings.Contains(err.Error(), part) {
				return false
			}
		}
		return codeOf(err) == code
	}, code+" "+strings.Join(parts, ", "))
}

func filter(name string, values ...string) []ec2types.Filter {
	return []ec2types.Filter{{Name: &name, Values: values}}
}

func (f *fixture) nodes(count int) []sim.Instance {
	var instances []sim.Instance
	for range count {
		instances = append(instances, must(f.Fleet.Add(sim.InstanceSpec{})))
	}
	return instances
}

// subnets gives the "public" or "private" subnets.
func (f *fixture) subnets(kind string) []string {
	var ids []string
	for _, zone := range f.Cloud.Cloud.Zones() {
		found := must(f.admin().ec2.DescribeSubnets(f.t.Context(), &ec2.DescribeSubnetsInput{Filters: filter("tag:Name", kind+"-"+zone)}))
		ids = append(ids, *found.Subnets[0].SubnetId)
	}
	return ids
}

func (f *fixture) createGroup(name string, tags ...ec2types.Tag) (*ec2.CreateSecurityGroupOutput, error) {
	in := &ec2.CreateSecurityGroupInput{GroupName: &name, Description: new("test"), VpcId: new(f.account.VPC())}
	if len(tags) > 0 {
		in.TagSpecifications = []ec2types.TagSpecification{{ResourceType: ec2types.ResourceTypeSecurityGroup, Tags: tags}}
	}
	return f.ec2.CreateSecurityGroup(f.t.Context(), in)
}

func (f *fixture) group(name string, tags ...ec2types.Tag) string {
	return *must(f.createGroup(name, tags...)).GroupId
}

func (f *fixture) deleteGroup(id string) error {
	return errOf(f.ec2.DeleteSecurityGroup(f.t.Context(), &ec2.DeleteSecurityGroupInput{GroupId: &id}))
}

func tcpFrom(port int32, cidrs ...string) ec2types.IpPermission {
	permission := ec2types.IpPermission{IpProtocol: new("tcp"), FromPort: &port, ToPort: &port}
	for _, cidr := range cidrs {
		permission.IpRanges = append(permission.IpRanges, ec2types.IpRange{CidrIp: &cidr})
	}
	return permission
}

func allFrom(group string) ec2types.IpPermission {
	return ec2types.IpPermission{IpProtocol: new("-1"), UserIdGroupPairs: []ec2types.UserIdGroupPair{{GroupId: &group}}}
}

func (f *fixture) authorize(group string, permissions ...ec2types.IpPermission) error {
	return errOf(f.ec2.AuthorizeSecurityGroupIngress(f.t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &group, IpPermissions: permissions}))
}

func (f *fixture) revoke(group string, permissions ...ec2types.IpPermission) error {
	return errOf(f.ec2.RevokeSecurityGroupIngress(f.t.Context(), &ec2.RevokeSecurityGroupIngressInput{GroupId: &group, IpPermissions: permissions}))
}

func (f *fixture) classicInput(name string, groups ...string) *elb.CreateLoadBalancerInput {
	return &elb.CreateLoadBalancerInput{
		LoadBalancerName: &name, Subnets: f.subnets("public"), SecurityGroups: groups,
		Listeners: []elbtypes.Listener{{Protocol: new("tcp"), LoadBalancerPort: 80, InstancePort: new(int32(nodePort))}},
	}
}

func (f *fixture) registerClassic(name string, instances ...sim.Instance) error {
	in := &elb.RegisterInstancesWithLoadBalancerInput{LoadBalancerName: &name}
	for _, instance := range instances {
		in.Instances = append(in.Instances, elbtypes.Instance{InstanceId: &instance.ID})
	}
	return errOf(f.elb.RegisterInstancesWithLoadBalancer(f.t.Context(), in))
}

func (f *fixture) nlbInput(name string, tags ...v2types.Tag) *elbv2.CreateLoadBalancerInput {
	return &elbv2.CreateLoadBalancerInput{Name: &name, Type: v2types.LoadBalancerTypeEnumNetwork, Subnets: f.subnets("public"), Tags: tags}
}

func (f *fixture) targetGroupInput(name string, tags ...v2types.Tag) *elbv2.CreateTargetGroupInput {
	return &elbv2.CreateTargetGroupInput{Name: &name, Protocol: v2types.ProtocolEnumTcp, Port: new(int32(nodePort)), VpcId: new(f.account.VPC()), Tags: tags}
}

func forwardTo(group *string) []v2types.Action {
	return []v2types.Action{{Type: v2types.ActionTypeEnumForward, TargetGroupArn: group}}
}

// nlb is a network load balancer with one TCP listener, on port 80.
type nlb struct {
	arn, group, listener *string
	hostname             string
}

func (f *fixture) nlb(name string, tags ...v2types.Tag) nlb {
	ctx := f.t.Context()
	balancer := must(f.elbv2.CreateLoadBalancer(ctx, f.nlbInput(name, tags...))).LoadBalancers[0]
	group := must(f.elbv2.CreateTargetGroup(ctx, f.targetGroupInput(name, tags...))).TargetGroups[0].TargetGroupArn
	listener := must(f.elbv2.CreateListener(ctx, &elbv2.CreateListenerInput{
		LoadBalancerArn: balancer.LoadBalancerArn, Protocol: v2types.ProtocolEnumTcp, Port: new(int32(80)), DefaultActions: forwardTo(group), Tags: tags,
	})).Listeners[0].ListenerArn
	return nlb{balancer.LoadBalancerArn, group, listener, *balancer.DNSName}
}

func targets(instances ...sim.Instance) []v2types.TargetDescription {
	var list []v2types.TargetDescription
	for _, instance := range instances {
		list = append(list, v2types.TargetDescription{Id: &instance.ID})
	}
	return list
}

func (f *fixture) register(group *string, instances ...sim.Instance) error {
	return errOf(f.elbv2.RegisterTargets(f.t.Context(), &elbv2.RegisterTargetsInput{TargetGroupArn: group, Targets: targets(instances...)}))
}

// health gives the state of each target by instance ID.
func (f *fixture) health(group *string) map[string]string {
	states := map[string]string{}
	for _, target := range must(f.elbv2.DescribeTargetHealth(f.t.Context(), &elbv2.DescribeTargetHealthInput{TargetGroupArn: group})).TargetHealthDescriptions {
		states[*target.Target.Id] = string(target.TargetHealth.State)
	}
	return states
}

func (f *fixture) trace(from, hostname string, port int32) sim.Trace {
	return f.Trace(sim.Packet{From: netip.MustParseAddr(from), Address: hostname, Port: port, Protocol: "TCP"})
}
