package aws_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestInvalidServicesCostNoWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for message, spoil := range map[string]func(*v1.Service){
		`idle-timeout is "soon" but must be a number from 1 to 4000`: func(svc *v1.Service) { annotate(svc, "connection-idle-timeout=soon") },
		"less than the healthcheck-interval of 5":                    func(svc *v1.Service) { annotate(svc, "healthcheck-interval=5") },
		"while access logs are enabled":                              func(svc *v1.Service) { annotate(svc, "access-log-enabled=true") },
		"at most one subnet of us-east-1a":                           func(svc *v1.Service) { annotate(svc, "subnets=public-us-east-1a,private-us-east-1a") },
		"one item for each of the subnets":                           func(svc *v1.Service) { annotate(svc, "type=nlb", "eip-allocations=eipalloc-1") },
		"sessionAffinity is ClientIP":                                func(svc *v1.Service) { svc.Spec.SessionAffinity = v1.ServiceAffinityClientIP },
		"loadBalancerIP is 192.0.2.1":                                func(svc *v1.Service) { svc.Spec.LoadBalancerIP = "192.0.2.1" },
		"port 80 is UDP":                                             func(svc *v1.Service) { svc.Spec.Ports[0].Protocol = v1.ProtocolUDP },
		`the protocol "SCTP"`:                                        func(svc *v1.Service) { svc.Spec.Ports[0].Protocol = v1.ProtocolSCTP },
		"no port has a node port":                                    func(svc *v1.Service) { svc.Spec.Ports[0].NodePort = 0 },
		"are all IPv6":                                               func(svc *v1.Service) { svc.Spec.LoadBalancerSourceRanges = []string{"2001:db8::/32"} },
		"mix TCP and UDP": func(svc *v1.Service) {
			annotate(svc, "type=nlb")
			svc.Spec.Ports = append(svc.Spec.Ports, v1.ServicePort{Protocol: v1.ProtocolUDP, Port: 53, NodePort: 30053})
		},
	} {
		svc := w.service("bad")
		spoil(svc)
		w.Expect(w.trySync(svc)).To(And(MatchError(cloudprovider.ErrInvalid), MatchError(ContainSubstring(message))))
	}
	w.Expect(w.Calls.Counts().Writes).To(BeZero())
}

func TestDeleteNeedsNoValidAnnotationsOrPorts(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		w := newWorld(t, simaws.WithConfig(managedGroups))
		svc := w.service("web", kind)
		w.ensure(svc)
		w.restart()
		svc.Annotations, svc.Spec = map[string]string{}, v1.ServiceSpec{}
		annotate(svc, "type=external", "healthcheck-interval=never")
		w.Expect(w.lbs.Plan(t.Context(), svc, w.nodes)).Error().To(MatchError(cloudprovider.ErrHandledElsewhere))
		w.remove(svc)
		w.expectNoLeaks()
	})
}

func TestDetachedTargetGroupIsFoundByItsName(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.WithPolicy(simaws.UpstreamPolicy()))
	// The names of these two share their prefix.
	svc, other := w.service("frontend-a", "type=nlb"), w.service("frontend-b", "type=nlb")
	w.fail(sim.Fault{Call: "CreateListener", Error: "TooManyListeners"})
	w.Expect(w.trySync(svc)).To(HaveOccurred())
	w.Expect(w.trySync(other)).To(HaveOccurred())
	w.restart()
	svc.Spec.Ports = nil
	w.remove(svc)
	groups := must(w.elbv2.DescribeTargetGroups(t.Context(), &elbv2.DescribeTargetGroupsInput{})).TargetGroups
	w.Expect(groups).To(ConsistOf(HaveField("Port", HaveValue(Equal(other.Spec.Ports[0].NodePort)))))
}

func TestTypeCannotChange(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		w := newWorld(t)
		svc := w.service("web", kind)
		w.ensure(svc)
		annotate(svc, map[string]string{"type=clb": "type=nlb", "type=nlb": "type="}[kind])
		w.Expect(w.trySync(svc)).To(MatchError(cloudprovider.ErrInvalid))
		w.expectServing(svc)
	})
}

func TestTooManyLoadBalancersLeavesNoSecurityGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.WithQuotas(simaws.Quotas{ClassicLoadBalancers: 1}))
	w.ensure(w.service("first"))
	deleted, switched := w.service("deleted"), w.service("switched")
	for _, svc := range []*v1.Service{deleted, switched} {
		w.Expect(w.trySync(svc)).To(And(MatchError(ContainSubstring("TooManyLoadBalancers")), remedied("quota of load balancers")))
	}
	w.restart()
	w.remove(deleted)
	annotate(switched, "type=nlb")
	w.ensure(switched)
	w.expectNoLeaks()
}

func TestOneNewTargetIsShuttingDown(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		for _, known := range []bool{false, true} {
			w := newWorld(t)
			svc := w.service("web", kind)
			w.ensure(svc)
			good, bad := w.addNode(sim.InstanceSpec{}), w.addNode(sim.InstanceSpec{})
			if known {
				// The provider last saw it running, and so offers it to AWS.
				w.provider.Instances().Lookup(t.Context(), w.nodes)
			}
			w.Expect(w.account.SetInstanceState(idOf(bad), simaws.ShuttingDown)).To(Succeed())
			w.updateBackends(svc)
			w.Expect(w.backends(svc)).To(And(HaveLen(4), ContainElement(HaveField("NodeName", good.Name))))
		}
	})
}

func TestStoppedInstancesWaitAndRegisteredOnesStay(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	early, late := w.service("early", "type=nlb"), w.service("late", "type=nlb")
	w.ensure(early)
	w.Expect(w.Fleet.SetState(w.nodes[0].Name, sim.Stopped)).To(Succeed())
	w.Clock.Advance(settle)
	w.expectConverged(early)
	delay, _ := w.ensure(late).Recheck()
	w.Expect(delay).To(BeNumerically(">", 0))
	w.Expect(w.backends(late)).To(HaveLen(2))

	w.Expect(w.Fleet.SetState(w.nodes[0].Name, sim.Running)).To(Succeed())
	w.Clock.Advance(delay)
	w.ensure(late)
	w.Expect(w.backends(late)).To(HaveLen(3))
}

func TestOnlyTaggedAndSelectedInstancesAreTargets(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	labels := map[string]string{"pool": "edge", "gpu": "yes"}
	chosen := w.addNode(sim.InstanceSpec{Labels: labels})
	stranger := nodeOf(must(w.account.Launch(simaws.InstanceSpec{})))
	stranger.Labels = labels
	w.nodes = append(w.nodes, stranger, cloudprovider.Node{Name: "on-premises", ProviderID: "metal://rack/1", Labels: labels})
	svc := w.service("web", "type=nlb", "target-node-labels=pool=edge, gpu")
	w.Expect(w.ensure(svc).Warnings()).To(warned("UntaggedInstance"))
	w.Expect(w.backends(svc)).To(ConsistOf(HaveField("NodeName", chosen.Name)))
}

func TestZoneOutageRemovesNoTarget(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.service("web", "type=nlb")
	w.ensure(svc)
	w.restart()
	w.Expect(w.Fleet.SetZoneReachable("us-east-1a", false)).To(Succeed())
	w.addNode(sim.InstanceSpec{Zone: "us-east-1b"})
	w.Expect(w.ensure(svc).Warnings()).To(warned("UnknownInstance"))
	w.Expect(w.backends(svc)).To(HaveLen(4))
}

func TestDriftIsRepaired(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	classic, network := w.service("classic"), w.service("network", "type=nlb")
	w.ensure(classic)
	w.ensure(network)

	front := w.classic(classic).LoadBalancerDescriptions[0]
	must(w.elb.DeleteLoadBalancerListeners(ctx, &elb.DeleteLoadBalancerListenersInput{LoadBalancerName: front.LoadBalancerName, LoadBalancerPorts: []int32{80}}))
	w.authorize(front.SecurityGroups[0], tcpFrom(22, "192.0.2.0/24"))
	group := must(w.elbv2.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{})).TargetGroups[0]
	must(w.elbv2.ModifyTargetGroup(ctx, &elbv2.ModifyTargetGroupInput{TargetGroupArn: group.TargetGroupArn, HealthCheckIntervalSeconds: new(int32(99))}))
	must(w.ec2.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{
		GroupId: new(w.account.NodeSecurityGroup()), IpPermissions: []ec2types.IpPermission{tcpFrom(network.Spec.Ports[0].NodePort, "0.0.0.0/0")},
	}))

	// So soon after its creation, the missing rule could be a stale read. The plan asks to come back.
	plan := w.ensure(network)
	w.Expect(describe(plan)).To(ConsistOf(ContainSubstring("every 30 s")))
	delay, _ := plan.Recheck()
	w.Clock.Advance(delay)
	w.Expect(describe(w.ensure(network))).To(ConsistOf(ContainSubstring("create rules")))
	w.ensure(classic)
	w.expectServing(network)
	w.expectServing(classic)
	w.Expect(w.sources(front.SecurityGroups[0])).To(HaveEach("0.0.0.0/0"))
}

func TestStaleReadsHideNoWrite(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		w := newWorld(t, simaws.WithConfig(managedGroups), simaws.WithDelays(simaws.Delays{Stale: 30 * time.Second, StaleShare: 1, Release: time.Minute}))
		w.Clock.Advance(settle)
		svc := w.service("web", kind)
		w.ensure(svc)
		w.expectConverged(svc)
		w.remove(svc)
		w.expectNoLeaks()
	})
}

func TestChangesThatInterruptTrafficAreMarked(t *testing.T) {
	eachKind(t, func(t *testing.T, kind string) {
		w := newWorld(t)
		svc := w.service("web", kind)
		disruptive := ContainElement(HaveField("Disruptive", true))
		w.Expect(w.ensure(svc).Changes()).NotTo(disruptive)
		svc.Spec.Ports = append(svc.Spec.Ports, w.port(443))
		w.Expect(w.ensure(svc).Changes()).NotTo(disruptive)
		svc.Spec.Ports[0].NodePort = w.nodePort()
		w.Expect(w.ensure(svc).Changes()).To(disruptive)
		w.Expect(must(w.lbs.PlanDelete(t.Context(), svc)).Changes()).To(disruptive)
	})
}

func TestDeniedExtrasLoseOnlyThemselves(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.WithPolicy(simaws.UpstreamPolicy()))
	network := w.service("network", "type=nlb", "target-group-attributes=proxy_protocol_v2.enabled=true")
	w.Expect(w.ensure(network).Warnings()).To(ConsistOf(HaveField("Message", ContainSubstring("elasticloadbalancing:ModifyTargetGroupAttributes"))))
	w.expectServing(network)

	classic := w.service("classic", "additional-resource-tags=a=1")
	w.ensure(classic)
	annotate(classic, "additional-resource-tags=a=1,b=2")
	w.ensure(classic)
	tags := must(w.elb.DescribeTags(t.Context(), &elb.DescribeTagsInput{LoadBalancerNames: []string{cloudprovider.LoadBalancerName(classic)}}))
	w.Expect(tags.TagDescriptions[0].Tags).To(ContainElement(HaveField("Key", HaveValue(Equal("b")))))
	w.restart()
	w.Expect(w.ensure(classic)).To(And(HaveField("Changes()", BeEmpty()), HaveField("Warnings()", warned("PermissionMissing"))))
}

func TestSubnetDiscovery(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	subnet := func(zone, cidr string, tags ...ec2types.Tag) {
		id := must(w.ec2.CreateSubnet(ctx, &ec2.CreateSubnetInput{VpcId: new(w.account.VPC()), AvailabilityZone: &zone, CidrBlock: &cidr})).Subnet.SubnetId
		must(w.ec2.CreateTags(ctx, &ec2.CreateTagsInput{Resources: []string{*id}, Tags: append(tags, ec2types.Tag{Key: new("Name"), Value: new("decoy")})}))
	}
	subnet("us-east-1a", "10.0.144.0/24", ec2types.Tag{Key: new(clusterTag), Value: new("shared")})
	subnet("us-east-1b", "10.1.144.0/24", ec2types.Tag{Key: new("kubernetes.io/cluster/other"), Value: new("owned")}, ec2types.Tag{Key: new("kubernetes.io/role/elb"), Value: new("1")})
	subnet(w.account.AddLocalZone(), "10.2.144.0/24", ec2types.Tag{Key: new("kubernetes.io/role/elb"), Value: new("1")})

	for internal, kind := range map[string]string{"false": "public", "0.0.0.0/0": "private"} {
		svc := w.service(kind, "internal="+internal)
		w.ensure(svc)
		chosen := must(w.ec2.DescribeSubnets(ctx, &ec2.DescribeSubnetsInput{SubnetIds: w.classic(svc).LoadBalancerDescriptions[0].Subnets})).Subnets
		w.Expect(chosen).To(And(HaveLen(3), HaveEach(HaveField("Tags", ContainElement(HaveField("Value", HaveValue(HavePrefix(kind))))))))
	}
	w.Expect(w.trySync(w.service("lost", "subnets=nowhere*"))).To(And(MatchError(ContainSubstring(`"nowhere*"`)), remedied("subnets")))
}

// each runs a step for all Services at once, and gives the calls that it cost.
func (w *world) each(step func(*v1.Service) (*cloudprovider.Plan, error)) sim.Counts {
	w.t.Helper()
	w.Calls.Reset()
	errs := make([]error, len(w.services))
	var running sync.WaitGroup
	for i, svc := range w.services {
		running.Go(func() {
			var plan *cloudprovider.Plan
			if plan, errs[i] = step(svc); errs[i] == nil && plan != nil {
				errs[i] = plan.Apply(w.t.Context())
			}
		})
	}
	running.Wait()
	w.Expect(errs).To(HaveEach(Succeed()))
	return w.Calls.Counts()
}

func TestCallsPerNLB(t *testing.T) {
	t.Parallel()
	const count = 20
	w, ctx := newWorld(t), t.Context()
	for i := range count {
		w.service(fmt.Sprint("web-service-", i), "type=nlb")
	}
	sync := func(svc *v1.Service) (*cloudprovider.Plan, error) { return nil, w.trySync(svc) }
	backends := func(svc *v1.Service) (*cloudprovider.Plan, error) { return w.lbs.PlanBackends(ctx, svc, w.nodes) }
	atMost := func(work string, counts sim.Counts, each float64) {
		t.Helper()
		t.Logf("%s: %d reads, %d writes", work, counts.Reads, counts.Writes)
		w.Expect(counts.Reads + counts.Writes).To(BeNumerically("<=", each*count))
	}

	atMost("create", w.each(sync), 7)
	w.addNode(sim.InstanceSpec{})
	atMost("join", w.each(backends), 1.2)
	w.nodes = w.nodes[1:]
	atMost("leave", w.each(backends), 1)
	w.restart()
	restart := w.each(sync)
	atMost("restart", restart, 4)
	w.Expect(restart.Writes).To(BeZero())

	w.each(func(svc *v1.Service) (*cloudprovider.Plan, error) { return w.lbs.PlanDelete(ctx, svc) })
	w.services = nil
	w.expectNoLeaks()
}

func TestNLBChecksCanComeFasterThanTheDefaultTimeout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.service("web", "type=nlb", "healthcheck-interval=5")
	w.ensure(svc)
	w.expectServing(svc)

	group := must(w.elbv2.DescribeTargetGroups(t.Context(), nil)).TargetGroups[0]
	must(w.elbv2.ModifyTargetGroup(t.Context(), &elbv2.ModifyTargetGroupInput{
		TargetGroupArn: group.TargetGroupArn, HealthCheckIntervalSeconds: new(int32(30)), HealthCheckTimeoutSeconds: new(int32(10)),
	}))
	w.restart()
	w.Expect(describe(w.ensure(svc))).To(ConsistOf(ContainSubstring("every 5 s")))
}

func TestRemediesFitTheRefusal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	lone := w.service("lone", "internal=true", "subnets=public-us-east-1a")
	w.ensure(lone)
	annotate(lone, "subnets=private-us-east-1a")
	w.Expect(w.trySync(lone)).To(remedied("subnet of another zone"))

	w.Expect(w.trySync(w.service("tls", "type=nlb", "ssl-cert="+certificate, "ssl-negotiation-policy=strict"))).To(remedied("ssl-negotiation-policy"))

	// A creation needs more actions than its own.
	w.Expect(w.account.SetPolicy(`{"Version": "2012-10-17", "Statement": [
		{"Effect": "Allow", "Action": ["*"], "Resource": "*"}, {"Effect": "Deny", "Action": ["ec2:CreateTags"], "Resource": "*"}]}`)).To(Succeed())
	w.Expect(w.trySync(w.service("untagged"))).To(remedied("allow ec2:CreateTags"))
}
