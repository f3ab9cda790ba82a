package aws_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	v2types "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2/types"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

func (f *fixture) setAttribute(balancer *string, key, value string) error {
	return errOf(f.elbv2.ModifyLoadBalancerAttributes(f.t.Context(), &elbv2.ModifyLoadBalancerAttributesInput{
		LoadBalancerArn: balancer, Attributes: []v2types.LoadBalancerAttribute{{Key: &key, Value: &value}},
	}))
}

func TestCreationIsIdempotentOnlyWithEqualSettings(t *testing.T) {
	f, ctx := start(t, aws.WithQuotas(aws.Quotas{NetworkLoadBalancers: 1, TargetGroups: 1})), t.Context()
	first := f.nlb("web")
	f.Expect(first.hostname).To(MatchRegexp(`^web-[0-9a-f]{16}\.elb\.us-east-1\.amazonaws\.com$`))
	f.Expect(f.nlb("web")).To(Equal(first))

	balancer, group := f.nlbInput("web"), f.targetGroupInput("web")
	balancer.Scheme, group.HealthCheckIntervalSeconds = v2types.LoadBalancerSchemeEnumInternal, new(int32(10))
	f.Expect(errOf(f.elbv2.CreateLoadBalancer(ctx, balancer))).To(beRefused("DuplicateLoadBalancerName"))
	f.Expect(errOf(f.elbv2.CreateTargetGroup(ctx, group))).To(beRefused("DuplicateTargetGroupName"))
	f.Expect(errOf(f.elbv2.CreateLoadBalancer(ctx, f.nlbInput("api")))).To(beRefused("TooManyLoadBalancers"))
	f.Expect(errOf(f.elbv2.CreateTargetGroup(ctx, f.targetGroupInput("api")))).To(beRefused("TooManyTargetGroups"))
	balancer.Type = v2types.LoadBalancerTypeEnumApplication
	f.Expect(errOf(f.elbv2.CreateLoadBalancer(ctx, balancer))).To(beRefused("NotSimulated", "application"))
}

func TestListenerRules(t *testing.T) {
	f, ctx := start(t), t.Context()
	web, other := f.nlb("web"), f.nlb("other")
	certificates := []v2types.Certificate{{CertificateArn: new(certificate)}}
	for code, in := range map[string]elbv2.CreateListenerInput{
		"DuplicateListener":           {Port: new(int32(80)), Protocol: "TLS", Certificates: certificates, DefaultActions: forwardTo(web.group)},
		"ValidationError":             {Port: new(int32(443)), Protocol: "TLS", DefaultActions: forwardTo(web.group)},
		"SSLPolicyNotFound":           {Port: new(int32(443)), Protocol: "TLS", Certificates: certificates, SslPolicy: new("mine"), DefaultActions: forwardTo(web.group)},
		"IncompatibleProtocols":       {Port: new(int32(53)), Protocol: "UDP", DefaultActions: forwardTo(web.group)},
		"TargetGroupAssociationLimit": {Port: new(int32(81)), Protocol: "TCP", DefaultActions: forwardTo(other.group)},
		"TargetGroupNotFound":         {Port: new(int32(81)), Protocol: "TCP", DefaultActions: forwardTo(new(*web.group + "0"))},
	} {
		in.LoadBalancerArn = web.arn
		f.Expect(errOf(f.elbv2.CreateListener(ctx, &in))).To(beRefused(code))
	}

	listener := func() v2types.Listener {
		return must(f.elbv2.DescribeListeners(ctx, &elbv2.DescribeListenersInput{LoadBalancerArn: web.arn})).Listeners[0]
	}
	must(f.elbv2.ModifyListener(ctx, &elbv2.ModifyListenerInput{ListenerArn: web.listener, Protocol: "TLS", Certificates: certificates}))
	f.Expect(listener().SslPolicy).To(HaveValue(Equal("ELBSecurityPolicy-2016-08")))
	must(f.elbv2.ModifyListener(ctx, &elbv2.ModifyListenerInput{ListenerArn: web.listener, Protocol: "TCP", DefaultActions: listener().DefaultActions}))
	f.Expect(listener().Certificates).To(BeEmpty())
}

func TestDeletingALoadBalancerLeavesItsTargetGroups(t *testing.T) {
	f, ctx := start(t), t.Context()
	web := f.nlb("web")
	deleteBalancer := func() error {
		return errOf(f.elbv2.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: web.arn}))
	}
	deleteGroup := func() error {
		return errOf(f.elbv2.DeleteTargetGroup(ctx, &elbv2.DeleteTargetGroupInput{TargetGroupArn: web.group}))
	}
	f.Expect(deleteGroup()).To(beRefused("ResourceInUse"))
	f.Expect(f.setAttribute(web.arn, "deletion_protection.enabled", "true")).To(Succeed())
	f.Expect(deleteBalancer()).To(beRefused("OperationNotPermitted"))
	f.Expect(f.setAttribute(web.arn, "deletion_protection.enabled", "false")).To(Succeed())
	f.Expect(deleteBalancer()).To(Succeed())
	f.Expect(deleteBalancer()).To(Succeed())

	f.Expect(errOf(f.elbv2.DeleteListener(ctx, &elbv2.DeleteListenerInput{ListenerArn: web.listener}))).To(beRefused("ListenerNotFound"))
	f.Expect(must(f.elbv2.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{})).TargetGroups).To(ConsistOf(HaveField("LoadBalancerArns", BeEmpty())))
	f.Expect(deleteGroup()).To(Succeed())
}

func TestFixedAddressesAndSecurityGroups(t *testing.T) {
	f, ctx := start(t), t.Context()
	elasticIP := must(f.ec2.AllocateAddress(ctx, &ec2.AllocateAddressInput{})).AllocationId
	create := func(name string, scheme v2types.LoadBalancerSchemeEnum, mapping v2types.SubnetMapping) error {
		in := f.nlbInput(name)
		mapping.SubnetId = &in.Subnets[0]
		in.Scheme, in.Subnets, in.SubnetMappings = scheme, nil, []v2types.SubnetMapping{mapping}
		return errOf(f.elbv2.CreateLoadBalancer(ctx, in))
	}
	f.Expect(create("a", "", v2types.SubnetMapping{AllocationId: new("eipalloc-1")})).To(beRefused("AllocationIdNotFound"))
	f.Expect(create("a", "", v2types.SubnetMapping{AllocationId: elasticIP})).To(Succeed())
	f.Expect(create("b", "", v2types.SubnetMapping{AllocationId: elasticIP})).To(beRefused("ResourceInUse"))
	f.Expect(create("b", "internal", v2types.SubnetMapping{PrivateIPv4Address: new("10.1.0.99")})).To(beRefused("ValidationError", "not in the subnet"))
	f.Expect(create("b", "internal", v2types.SubnetMapping{PrivateIPv4Address: new("10.0.0.99")})).To(Succeed())

	_, err := f.elbv2.SetSecurityGroups(ctx, &elbv2.SetSecurityGroupsInput{LoadBalancerArn: f.nlb("c").arn, SecurityGroups: []string{f.group("web")}})
	f.Expect(err).To(beRefused("InvalidConfigurationRequest", "created without"))
}

func TestTargets(t *testing.T) {
	f := start(t, aws.WithDelays(aws.Delays{Draining: true}), aws.WithQuotas(aws.Quotas{TargetsPerZone: 2}))
	web, nodes := f.nlb("web"), f.nodes(7)
	f.Expect(f.account.SetInstanceState(nodes[1].ID, aws.ShuttingDown)).To(Succeed())
	f.Expect(f.register(web.group, nodes[0], nodes[1])).To(beRefused("InvalidTarget", nodes[1].ID))
	f.Expect(f.register(web.group, nodes[0], nodes[3], nodes[6])).To(beRefused("TooManyTargets"), "three in one zone")
	f.Expect(f.health(web.group)).To(BeEmpty())

	f.Expect(f.register(web.group, nodes[0], nodes[2], nodes[3])).To(Succeed())
	f.Expect(f.setAttribute(web.arn, "load_balancing.cross_zone.enabled", "true")).To(Succeed())
	f.Expect(f.register(web.group, nodes[4])).To(beRefused("TooManyTargets"), "all count in every zone")

	f.Expect(f.Fleet.SetState(nodes[2].NodeName, sim.Stopped)).To(Succeed())
	must(f.elbv2.DeregisterTargets(t.Context(), &elbv2.DeregisterTargetsInput{TargetGroupArn: web.group, Targets: targets(nodes[3], nodes[4])}))
	f.Expect(f.health(web.group)).To(Equal(map[string]string{nodes[0].ID: "unhealthy", nodes[2].ID: "unused", nodes[3].ID: "draining"}))
	f.Expect(f.authorize(f.account.NodeSecurityGroup(), tcpFrom(nodePort, "10.0.0.0/8"))).To(Succeed())
	f.Clock.Advance(300 * time.Second)
	f.Expect(f.health(web.group)).To(Equal(map[string]string{nodes[0].ID: "healthy", nodes[2].ID: "unused"}))
}

func TestHealthCheckSettings(t *testing.T) {
	f := start(t)
	group := f.nlb("web").group
	modify := func(in elbv2.ModifyTargetGroupInput) (*elbv2.ModifyTargetGroupOutput, error) {
		in.TargetGroupArn = group
		return f.elbv2.ModifyTargetGroup(t.Context(), &in)
	}
	f.Expect(errOf(modify(elbv2.ModifyTargetGroupInput{HealthCheckPath: new("/healthz")}))).To(beRefused("ValidationError", "TCP"))
	f.Expect(errOf(modify(elbv2.ModifyTargetGroupInput{HealthyThresholdCount: new(int32(11))}))).To(beRefused("ValidationError", "healthyThresholdCount"))
	f.Expect(errOf(modify(elbv2.ModifyTargetGroupInput{HealthCheckIntervalSeconds: new(int32(5))}))).To(beRefused("ValidationError", "healthCheckTimeoutSeconds"))
	got := must(modify(elbv2.ModifyTargetGroupInput{HealthCheckProtocol: "HTTP"})).TargetGroups[0]
	f.Expect([]any{*got.HealthCheckPath, *got.HealthCheckPort, *got.HealthCheckIntervalSeconds}).To(Equal([]any{"/", "traffic-port", int32(30)}))
}

func TestNetworkTrace(t *testing.T) {
	const failingNode = "ip-10-1-0-4.ec2.internal"
	f := connect(t, simtest.Start(t, aws.Cloud(), func(w *sim.World) {
		w.Probe = func(node string, _ sim.Probe) bool { return node != failingNode }
	}))
	web, nodes, nodeGroup := f.nlb("web"), f.nodes(2), f.account.NodeSecurityGroup()
	f.Expect(f.register(web.group, nodes...)).To(Succeed())
	trace := func(from string) sim.Trace { return f.trace(from, web.hostname, 80) }

	f.Expect(f.authorize(nodeGroup, tcpFrom(nodePort, "203.0.113.0/24"))).To(Succeed())
	f.Expect(trace("203.0.113.1").String()).To(ContainSubstring("fails open"))
	f.Expect(trace("203.0.113.1").Arrivals).To(HaveLen(2))

	f.Expect(f.authorize(nodeGroup, tcpFrom(nodePort, "10.0.0.0/17", "10.1.0.0/17"))).To(Succeed())
	f.Expect(trace("203.0.113.1").Arrivals).To(ConsistOf(sim.Arrival{NodeName: nodes[0].NodeName, Port: nodePort}))
	f.Expect(trace("198.51.100.1").Err()).To(MatchError(ContainSubstring("tcp 30080 from 198.51.100.1")), "the node sees the client's address")

	must(f.elbv2.ModifyTargetGroupAttributes(t.Context(), &elbv2.ModifyTargetGroupAttributesInput{
		TargetGroupArn: web.group, Attributes: []v2types.TargetGroupAttribute{{Key: new("preserve_client_ip.enabled"), Value: new("false")}},
	}))
	f.Expect(trace("198.51.100.1").Err()).To(Succeed())
}

func TestLoadBalancerPages(t *testing.T) {
	f, ctx := start(t), t.Context()
	var arns []string
	for i := range 21 {
		arns = append(arns, *must(f.elbv2.CreateLoadBalancer(ctx, f.nlbInput(fmt.Sprint("lb", i)))).LoadBalancers[0].LoadBalancerArn)
	}
	f.Expect(errOf(f.elbv2.DescribeTags(ctx, &elbv2.DescribeTagsInput{ResourceArns: arns}))).To(beRefused("ValidationError", "20"))
	f.Expect(errOf(f.elbv2.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{Names: []string{"lb0", "gone"}}))).To(beRefused("LoadBalancerNotFound"))

	first := must(f.elbv2.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{PageSize: new(int32(15))}))
	must(f.elbv2.DeleteLoadBalancer(ctx, &elbv2.DeleteLoadBalancerInput{LoadBalancerArn: &arns[0]}))
	rest := must(f.elbv2.DescribeLoadBalancers(ctx, &elbv2.DescribeLoadBalancersInput{Marker: first.NextMarker}))
	f.Expect(first.LoadBalancers).To(HaveLen(15))
	f.Expect(rest.LoadBalancers).To(HaveLen(6), "a deletion between pages skips nothing")
	f.Expect(rest.NextMarker).To(BeNil())
}
