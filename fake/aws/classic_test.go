package aws_test

import (
	"testing"

	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbtypes "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing/types"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (f *fixture) classic(name string) elbtypes.LoadBalancerDescription {
	return must(f.elb.DescribeLoadBalancers(f.t.Context(), &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{name}})).LoadBalancerDescriptions[0]
}

func TestClassicCreation(t *testing.T) {
	f := start(t, aws.WithQuotas(aws.Quotas{ClassicLoadBalancers: 1}))
	create := func(name string, change func(*elb.CreateLoadBalancerInput)) error {
		in := f.classicInput(name)
		change(in)
		return errOf(f.elb.CreateLoadBalancer(t.Context(), in))
	}
	for code, change := range map[string]func(*elb.CreateLoadBalancerInput){
		"ValidationError":             func(in *elb.CreateLoadBalancerInput) { in.LoadBalancerName = new("-web") },
		"SubnetNotFound":              func(in *elb.CreateLoadBalancerInput) { in.Subnets = []string{"subnet-00000000"} },
		"InvalidConfigurationRequest": func(in *elb.CreateLoadBalancerInput) { in.Subnets = append(in.Subnets, f.subnets("private")[0]) },
		"InvalidSecurityGroup":        func(in *elb.CreateLoadBalancerInput) { in.SecurityGroups = []string{"sg-00000000"} },
		"UnsupportedProtocol":         func(in *elb.CreateLoadBalancerInput) { in.Listeners[0].Protocol = new("UDP") },
		"DuplicateTagKeys":            func(in *elb.CreateLoadBalancerInput) { in.Tags = []elbtypes.Tag{{Key: new("a")}, {Key: new("a")}} },
		"CertificateNotFound": func(in *elb.CreateLoadBalancerInput) {
			in.Listeners[0].Protocol, in.Listeners[0].SSLCertificateId = new("SSL"), new("mine")
		},
	} {
		f.Expect(create("web", change)).To(beRefused(code))
	}
	internal := func(in *elb.CreateLoadBalancerInput) { in.Scheme = new("internal") }
	f.Expect(create("web", internal)).To(Succeed())
	f.Expect(create("web", internal)).To(beRefused("DuplicateLoadBalancerName"))
	f.Expect(create("api", internal)).To(beRefused("TooManyLoadBalancers"))

	got := f.classic("web")
	f.Expect(*got.DNSName).To(MatchRegexp(`^internal-web-\d+\.us-east-1\.elb\.amazonaws\.com$`))
	f.Expect(got.ListenerDescriptions[0].Listener.InstanceProtocol).To(HaveValue(Equal("TCP")))
	f.Expect(f.trace("203.0.113.1", *got.DNSName, 80).Err()).To(MatchError(ContainSubstring("outside the VPC")))

	for range 2 {
		must(f.elb.DeleteLoadBalancer(t.Context(), &elb.DeleteLoadBalancerInput{LoadBalancerName: new("web")}))
	}
	_, err := f.elb.DescribeLoadBalancers(t.Context(), &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{"web"}})
	f.Expect(err).To(beRefused("LoadBalancerNotFound"))
}

func TestClassicListenersAndPolicies(t *testing.T) {
	f, ctx, name := start(t), t.Context(), new("web")
	must(f.elb.CreateLoadBalancer(ctx, f.classicInput(*name)))
	listen := func(port int32) error {
		return errOf(f.elb.CreateLoadBalancerListeners(ctx, &elb.CreateLoadBalancerListenersInput{LoadBalancerName: name, Listeners: []elbtypes.Listener{
			{Protocol: new("HTTPS"), LoadBalancerPort: port, InstancePort: new(int32(30443)), SSLCertificateId: new(certificate)},
		}}))
	}
	f.Expect(listen(80)).To(beRefused("DuplicateListener"))
	f.Expect(listen(443)).To(Succeed())
	f.Expect(listen(443)).To(Succeed())
	must(f.elb.DeleteLoadBalancerListeners(ctx, &elb.DeleteLoadBalancerListenersInput{LoadBalancerName: name, LoadBalancerPorts: []int32{80}}))
	f.Expect(f.classic(*name).ListenerDescriptions).To(ConsistOf(HaveField("PolicyNames", ConsistOf("ELBSecurityPolicy-2016-08"))))

	onBackend := &elb.SetLoadBalancerPoliciesForBackendServerInput{LoadBalancerName: name, InstancePort: new(int32(30443)), PolicyNames: []string{"proxy"}}
	f.Expect(errOf(f.elb.SetLoadBalancerPoliciesForBackendServer(ctx, onBackend))).To(beRefused("PolicyNotFound"))
	must(f.elb.CreateLoadBalancerPolicy(ctx, &elb.CreateLoadBalancerPolicyInput{
		LoadBalancerName: name, PolicyName: new("proxy"), PolicyTypeName: new("ProxyProtocolPolicyType"),
		PolicyAttributes: []elbtypes.PolicyAttribute{{AttributeName: new("ProxyProtocol"), AttributeValue: new("true")}},
	}))
	must(f.elb.SetLoadBalancerPoliciesForBackendServer(ctx, onBackend))
	f.Expect(f.classic(*name).BackendServerDescriptions).To(ConsistOf(HaveField("PolicyNames", ConsistOf("proxy"))))
	f.Expect(must(f.elb.DescribeLoadBalancerPolicies(ctx, &elb.DescribeLoadBalancerPoliciesInput{LoadBalancerName: name})).PolicyDescriptions).To(HaveLen(2))
	_, err := f.elb.SetLoadBalancerPoliciesOfListener(ctx, &elb.SetLoadBalancerPoliciesOfListenerInput{LoadBalancerName: name, LoadBalancerPort: 443, PolicyNames: []string{"proxy"}})
	f.Expect(err).To(beRefused("InvalidConfigurationRequest"))

	onBackend.PolicyNames = []string{}
	must(f.elb.SetLoadBalancerPoliciesForBackendServer(ctx, onBackend))
	f.Expect(f.classic(*name).BackendServerDescriptions).To(BeEmpty())
}

func TestClassicSettings(t *testing.T) {
	f, ctx, name := start(t), t.Context(), new("web")
	must(f.elb.CreateLoadBalancer(ctx, f.classicInput(*name)))
	modify := func(attributes elbtypes.LoadBalancerAttributes) error {
		return errOf(f.elb.ModifyLoadBalancerAttributes(ctx, &elb.ModifyLoadBalancerAttributesInput{LoadBalancerName: name, LoadBalancerAttributes: &attributes}))
	}
	f.Expect(modify(elbtypes.LoadBalancerAttributes{ConnectionSettings: &elbtypes.ConnectionSettings{IdleTimeout: new(int32(4001))}})).To(beRefused("ValidationError"))
	f.Expect(modify(elbtypes.LoadBalancerAttributes{AccessLog: &elbtypes.AccessLog{Enabled: true}})).To(beRefused("InvalidConfigurationRequest"))
	f.Expect(modify(elbtypes.LoadBalancerAttributes{ConnectionDraining: &elbtypes.ConnectionDraining{Enabled: true}})).To(Succeed())
	got := must(f.elb.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: name})).LoadBalancerAttributes
	f.Expect(got.ConnectionDraining).To(Equal(&elbtypes.ConnectionDraining{Enabled: true, Timeout: new(int32(300))}))
	f.Expect(got.ConnectionSettings.IdleTimeout).To(HaveValue(BeEquivalentTo(60)))

	check := func(target string, timeout int32) error {
		return errOf(f.elb.ConfigureHealthCheck(ctx, &elb.ConfigureHealthCheckInput{LoadBalancerName: name, HealthCheck: &elbtypes.HealthCheck{
			Target: &target, Interval: new(int32(10)), Timeout: &timeout, HealthyThreshold: new(int32(2)), UnhealthyThreshold: new(int32(6)),
		}}))
	}
	f.Expect(check("HTTP:10256", 5)).To(beRefused("ValidationError", "target"))
	f.Expect(check("HTTP:10256/healthz", 10)).To(beRefused("ValidationError", "timeout"))
	f.Expect(check("HTTP:10256/healthz", 5)).To(Succeed())

	_, err := f.elb.DetachLoadBalancerFromSubnets(ctx, &elb.DetachLoadBalancerFromSubnetsInput{LoadBalancerName: name, Subnets: f.subnets("public")})
	f.Expect(err).To(beRefused("InvalidConfigurationRequest", "at least one subnet"))
	must(f.elb.DetachLoadBalancerFromSubnets(ctx, &elb.DetachLoadBalancerFromSubnetsInput{LoadBalancerName: name, Subnets: f.subnets("public")[1:]}))
	must(f.elb.AttachLoadBalancerToSubnets(ctx, &elb.AttachLoadBalancerToSubnetsInput{LoadBalancerName: name, Subnets: f.subnets("public")[2:]}))
	f.Expect(f.classic(*name).AvailabilityZones).To(ConsistOf("us-east-1a", "us-east-1c"))

	tags := []elbtypes.Tag{{Key: new("team"), Value: new("a")}}
	must(f.elb.AddTags(ctx, &elb.AddTagsInput{LoadBalancerNames: []string{*name}, Tags: tags}))
	f.Expect(must(f.elb.DescribeTags(ctx, &elb.DescribeTagsInput{LoadBalancerNames: []string{*name}})).TagDescriptions[0].Tags).To(Equal(tags))
}

func TestClassicTraceNamesEachMissingPart(t *testing.T) {
	f := start(t)
	nodes, group := f.nodes(2), f.group("web")
	hostname := *must(f.elb.CreateLoadBalancer(t.Context(), f.classicInput("web", group))).DNSName
	drop := func() error { return f.trace("203.0.113.1", hostname, 80).Err() }

	f.Expect(f.trace("203.0.113.1", hostname, 81).Err()).To(MatchError(ContainSubstring("no listener")))
	f.Expect(drop()).To(MatchError(ContainSubstring("no rule of security group web")))
	f.Expect(f.authorize(group, tcpFrom(80, "203.0.113.0/24"))).To(Succeed())
	f.Expect(drop()).To(MatchError(ContainSubstring("no instance is registered")))
	f.Expect(f.registerClassic("web", nodes...)).To(Succeed())
	f.Expect(drop()).To(MatchError(ContainSubstring("lets in the health check")))
	f.Expect(f.authorize(f.account.NodeSecurityGroup(), allFrom(group))).To(Succeed())
	f.Expect(drop()).To(Succeed())

	f.Expect(f.Fleet.SetState(nodes[1].NodeName, sim.Stopped)).To(Succeed())
	f.Expect(f.registerClassic("web", nodes[1])).To(beRefused("InvalidInstance", nodes[1].ID))
	f.Expect(f.trace("203.0.113.1", hostname, 80).Arrivals).To(ConsistOf(sim.Arrival{NodeName: nodes[0].NodeName, Port: nodePort}))
	f.Expect(f.LoadBalancers()).To(Equal([]sim.LoadBalancer{{Name: "web", Kind: "clb", Address: hostname, Backends: []sim.Backend{
		{NodeName: nodes[0].NodeName, Healthy: true}, {NodeName: nodes[1].NodeName},
	}}}))
	states := must(f.elb.DescribeInstanceHealth(t.Context(), &elb.DescribeInstanceHealthInput{LoadBalancerName: new("web")})).InstanceStates
	f.Expect(states).To(HaveExactElements(HaveField("State", new("InService")), HaveField("State", new("OutOfService"))))
}
