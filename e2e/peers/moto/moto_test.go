//go:build peers

// Package moto_test runs the AWS provider on moto, a model of AWS that shares
// no author with the provider or its simulator.
package moto_test

import (
	"net/netip"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

const prefix = "service.beta.kubernetes.io/aws-load-balancer-"

func TestProviderOnMoto(t *testing.T) {
	shared := startMoto(t)
	for name, test := range map[string]func(*account){"classic": classic, "network": network, "nodes and routes": nodesAndRoutes} {
		t.Run(name, func(t *testing.T) {
			a := *shared
			a.WithT, a.t = NewWithT(t), t
			test(&a)
		})
	}
}

func newService(kind string) *v1.Service {
	return &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: uuid.NewUUID(), Annotations: map[string]string{prefix + "type": kind}},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Protocol: v1.ProtocolTCP, Port: 80, NodePort: 30080}}},
	}
}

// edit changes all that both kinds share.
func (a *account) edit(svc *v1.Service) {
	svc.Spec.Ports = []v1.ServicePort{{Protocol: v1.ProtocolTCP, Port: 80, NodePort: 30081}, {Protocol: v1.ProtocolTCP, Port: 443, NodePort: 30443}}
	svc.Spec.LoadBalancerSourceRanges = []string{"203.0.113.0/24"}
	svc.Spec.ExternalTrafficPolicy, svc.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, 31000
	svc.Annotations[prefix+"cross-zone-load-balancing-enabled"] = "true"
	svc.Annotations[prefix+"ssl-cert"], svc.Annotations[prefix+"ssl-ports"] = a.certificate, "443"
	a.nodes = a.nodes[1:]
}

func (a *account) balancers() cloudprovider.LoadBalancers {
	balancers, _ := a.provider().LoadBalancers()
	return balancers
}

// ensure applies a plan, and demands that the next one is empty.
func (a *account) ensure(svc *v1.Service) (hostname string) {
	a.t.Helper()
	plan, err := a.balancers().Plan(a.t.Context(), svc, a.nodes)
	a.Expect(err).NotTo(HaveOccurred())
	a.Expect(plan.Apply(a.t.Context())).To(Succeed())
	a.Expect(plan.Warnings()).To(BeEmpty())
	svc.Status.LoadBalancer = plan.Status()

	again, err := a.balancers().Plan(a.t.Context(), svc, a.nodes)
	a.Expect(err).NotTo(HaveOccurred())
	a.Expect(again.Changes()).To(BeEmpty())
	a.Expect(again.Status()).To(Equal(svc.Status.LoadBalancer))
	return svc.Status.LoadBalancer.Ingress[0].Hostname
}

// remove also demands that nothing is left.
func (a *account) remove(svc *v1.Service) {
	a.t.Helper()
	ctx := a.t.Context()
	a.Expect(a.balancers().(cloudprovider.LoadBalancerLister).List(ctx)).To(ConsistOf(And(HaveField("Owned", true), HaveField("Service.Name", svc.Name))))
	a.Expect(must(a.balancers().PlanDelete(ctx, svc)).Apply(ctx)).To(Succeed())
	a.Expect(must(a.elb.DescribeLoadBalancers(ctx, nil)).LoadBalancerDescriptions).To(BeEmpty())
	a.Expect(must(a.elbv2.DescribeLoadBalancers(ctx, nil)).LoadBalancers).To(BeEmpty())
	a.Expect(must(a.elbv2.DescribeTargetGroups(ctx, nil)).TargetGroups).To(BeEmpty())
	a.Expect(must(a.ec2.DescribeSecurityGroups(ctx, nil)).SecurityGroups).NotTo(ContainElement(HaveField("GroupName", HaveValue(HavePrefix("k8s-")))))
	a.Expect(a.rules(a.nodeGroup)).To(BeEmpty())
}

func (a *account) rules(groupID string) []ec2types.IpPermission {
	return must(a.ec2.DescribeSecurityGroups(a.t.Context(), &ec2.DescribeSecurityGroupsInput{GroupIds: []string{groupID}})).SecurityGroups[0].IpPermissions
}

func field(name string, value any) OmegaMatcher {
	return HaveField(name, HaveValue(BeEquivalentTo(value)))
}

func admits(port int, cidr string) OmegaMatcher {
	return And(field("FromPort", port), HaveField("IpRanges", ContainElement(field("CidrIp", cidr))))
}

func classic(a *account) {
	ctx, svc := a.t.Context(), newService("")
	// Moto keeps backend policies only for a CLB's first node ports, and gives each
	// listener's backend the protocol of its front.
	svc.Annotations[prefix+"proxy-protocol"] = "*"
	hostname := a.ensure(svc)
	lb := must(a.elb.DescribeLoadBalancers(ctx, nil)).LoadBalancerDescriptions[0]
	a.Expect(lb).To(And(field("DNSName", hostname), HaveField("Subnets", HaveLen(3)), HaveField("Instances", HaveLen(3)), field("HealthCheck.Target", "TCP:30080")))
	a.Expect(lb.BackendServerDescriptions).To(HaveLen(1))
	a.Expect(a.rules(a.nodeGroup)).To(ConsistOf(HaveField("UserIdGroupPairs", ConsistOf(field("GroupId", lb.SecurityGroups[0])))))

	a.edit(svc)
	svc.Annotations[prefix+"proxy-protocol"], svc.Annotations[prefix+"connection-idle-timeout"] = "", "90"
	svc.Annotations[prefix+"backend-protocol"] = "ssl"
	svc.Annotations[prefix+"ssl-negotiation-policy"] = "ELBSecurityPolicy-TLS-1-2-2017-01"
	svc.Annotations[prefix+"additional-resource-tags"] = "team=web"
	a.Expect(a.ensure(svc)).To(Equal(hostname))
	lb = must(a.elb.DescribeLoadBalancers(ctx, nil)).LoadBalancerDescriptions[0]
	a.Expect(lb).To(And(HaveField("Instances", HaveLen(2)), field("HealthCheck.Target", "HTTP:31000/healthz"), HaveField("BackendServerDescriptions", BeEmpty())))
	a.Expect(lb.ListenerDescriptions).To(ConsistOf(
		field("Listener.InstancePort", 30081),
		And(field("Listener.SSLCertificateId", a.certificate), HaveField("PolicyNames", HaveLen(1)))))
	a.Expect(a.rules(lb.SecurityGroups[0])).To(ConsistOf(admits(80, "203.0.113.0/24"), admits(443, "203.0.113.0/24"), admits(3, "203.0.113.0/24")))
	attributes := must(a.elb.DescribeLoadBalancerAttributes(ctx, &elb.DescribeLoadBalancerAttributesInput{LoadBalancerName: lb.LoadBalancerName}))
	a.Expect(attributes.LoadBalancerAttributes).To(And(field("CrossZoneLoadBalancing.Enabled", true), field("ConnectionSettings.IdleTimeout", 90)))
	a.remove(svc)
}

func network(a *account) {
	ctx, svc := a.t.Context(), newService("nlb")
	expectGroups := func(targets int, ports ...int) {
		a.t.Helper()
		groups := must(a.elbv2.DescribeTargetGroups(ctx, nil)).TargetGroups
		a.Expect(groups).To(HaveLen(len(ports)))
		for i, group := range groups {
			a.Expect(groups).To(ContainElement(field("Port", ports[i])))
			health := must(a.elbv2.DescribeTargetHealth(ctx, &elbv2.DescribeTargetHealthInput{TargetGroupArn: group.TargetGroupArn}))
			a.Expect(health.TargetHealthDescriptions).To(HaveLen(targets))
		}
	}
	hostname := a.ensure(svc)
	lb := must(a.elbv2.DescribeLoadBalancers(ctx, nil)).LoadBalancers[0]
	a.Expect(lb).To(And(field("DNSName", hostname), HaveField("AvailabilityZones", HaveLen(3))))
	expectGroups(3, 30080)
	a.Expect(a.rules(a.nodeGroup)).To(ConsistOf(admits(30080, "0.0.0.0/0"), admits(3, "0.0.0.0/0")))

	a.edit(svc)
	svc.Annotations[prefix+"target-group-attributes"] = "proxy_protocol_v2.enabled=true"
	a.Expect(a.ensure(svc)).To(Equal(hostname))
	expectGroups(2, 30081, 30443)
	listeners := must(a.elbv2.DescribeListeners(ctx, &elbv2.DescribeListenersInput{LoadBalancerArn: lb.LoadBalancerArn})).Listeners
	a.Expect(listeners).To(ConsistOf(And(field("Port", 80), field("Protocol", "TCP")), And(field("Port", 443), field("Protocol", "TLS"))))
	a.Expect(a.rules(a.nodeGroup)).To(ConsistOf(
		admits(30081, "203.0.113.0/24"), admits(30443, "203.0.113.0/24"), admits(3, "203.0.113.0/24"), admits(31000, "10.0.2.0/24")))

	svc.Annotations[prefix+"healthcheck-healthy-threshold"], svc.Spec.Ports = "4", svc.Spec.Ports[1:]
	a.ensure(svc)
	expectGroups(2, 30443)
	a.remove(svc)
}

func nodesAndRoutes(a *account) {
	ctx, node := a.t.Context(), a.nodes[0]
	results := a.provider().Instances().Lookup(ctx, []cloudprovider.Node{node, {Name: node.Name}, {ProviderID: "i-0123456789abcdef0"}})
	found := And(HaveField("Err", BeNil()), HaveField("Instance.ProviderID", node.ProviderID), HaveField("Instance.Addresses", Not(BeEmpty())))
	a.Expect(results).To(HaveExactElements(found, found, HaveField("Err", MatchError(cloudprovider.InstanceNotFound))))

	routes := func() cloudprovider.Routes {
		routes, _ := a.provider().Routes()
		return routes
	}
	a.Expect(routes().Create(ctx, netip.MustParsePrefix("100.96.0.0/24"), node)).To(Succeed())
	listed := must(routes().List(ctx, a.nodes))
	a.Expect(listed).To(ConsistOf(HaveField("NodeName", node.Name)))
	a.Expect(routes().Delete(ctx, listed[0])).To(Succeed())
	a.Expect(routes().List(ctx, a.nodes)).To(BeEmpty())
}
