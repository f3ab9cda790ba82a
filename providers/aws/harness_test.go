package aws_test

import (
	"errors"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
	"github.com/isobar-k8s/isobar/providers/aws/internal/annotation"
)

const (
	certificate = "arn:aws:acm:us-east-1:123456789012:certificate/11111111-2222-3333-4444-555555555555"
	clusterTag  = "kubernetes.io/cluster/isobar"
	// client is inside officeRange.
	client      = "203.0.113.7"
	officeRange = "203.0.113.0/24"
	// settle outlasts everything that the provider takes on trust.
	settle = 15 * time.Minute
)

// world is the provider on the simulator, with the controllers played by the test.
type world struct {
	*WithT
	*simtest.Cloud
	t        *testing.T
	account  *simaws.Account
	provider cloudprovider.Interface
	lbs      cloudprovider.LoadBalancers
	ec2      *ec2.Client
	elb      *elb.Client
	elbv2    *elbv2.Client

	nodes    []cloudprovider.Node
	services []*v1.Service
	nextPort int32
	// extraConfig is added to the cloud config at the next restart.
	extraConfig string
}

// newWorld starts an account with three Nodes.
func newWorld(t *testing.T, options ...simaws.Option) *world {
	t.Helper()
	return worldOn(t, simtest.Start(t, simaws.Cloud(options...)))
}

func worldOn(t *testing.T, cloud *simtest.Cloud) *world {
	t.Helper()
	account := simaws.Of(cloud.Cloud)
	admin := account.AdminConfig()
	w := &world{
		WithT: NewWithT(t), Cloud: cloud, t: t, account: account, nextPort: 30000,
		ec2: ec2.NewFromConfig(admin), elb: elb.NewFromConfig(admin), elbv2: elbv2.NewFromConfig(admin),
	}
	for range 3 {
		w.addNode(sim.InstanceSpec{})
	}
	w.restart()
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// hastyClock turns each of the provider's waits into a jump.
type hastyClock struct{ *sim.Clock }

func (c hastyClock) NewTimer(d time.Duration) clock.Timer {
	c.Advance(d)
	return c.Clock.NewTimer(0)
}

// restart replaces the provider with one that remembers nothing.
func (w *world) restart() {
	w.t.Helper()
	cfg := w.ProviderConfig()
	cfg.Clock, cfg.File = hastyClock{w.Clock}, append(cfg.File, w.extraConfig...)
	provider, err := w.Access().Factory(w.t.Context(), cfg)
	w.Expect(err).NotTo(HaveOccurred())
	w.provider = provider
	w.lbs, _ = provider.LoadBalancers()
}

func nodeOf(instance sim.Instance) cloudprovider.Node {
	return cloudprovider.Node{Name: instance.NodeName, ProviderID: "aws:///" + instance.Zone + "/" + instance.ID, Labels: instance.Labels}
}

func idOf(node cloudprovider.Node) string {
	return node.ProviderID[strings.LastIndex(node.ProviderID, "/")+1:]
}

func (w *world) addNode(spec sim.InstanceSpec) cloudprovider.Node {
	node := nodeOf(must(w.Fleet.Add(spec)))
	w.nodes = append(w.nodes, node)
	return node
}

// service makes a Service on port 80. Annotations are "name=value", without their prefix.
func (w *world) service(name string, annotations ...string) *v1.Service {
	svc := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: uuid.NewUUID(), Annotations: map[string]string{}},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{w.port(80)}},
	}
	annotate(svc, annotations...)
	w.services = append(w.services, svc)
	return svc
}

func annotate(svc *v1.Service, annotations ...string) {
	for _, pair := range annotations {
		name, value, _ := strings.Cut(pair, "=")
		svc.Annotations[annotation.Prefix+name] = value
	}
}

func (w *world) nodePort() int32 {
	w.nextPort++
	return w.nextPort
}

func (w *world) port(number int32) v1.ServicePort {
	return v1.ServicePort{Protocol: v1.ProtocolTCP, Port: number, NodePort: w.nodePort()}
}

// sync plans and applies once.
func (w *world) sync(svc *v1.Service) (*cloudprovider.Plan, error) {
	plan, err := w.lbs.Plan(w.t.Context(), svc, w.nodes)
	if err == nil {
		err = plan.Apply(w.t.Context())
	}
	if err == nil {
		svc.Status.LoadBalancer = plan.Status()
	}
	return plan, err
}

func (w *world) trySync(svc *v1.Service) error {
	_, err := w.sync(svc)
	return err
}

// retry waits out what AWS is still working on.
func (w *world) retry(step func() error) error {
	for {
		err := step()
		if !errors.Is(err, cloudprovider.ErrPending) {
			return err
		}
		delay, _ := cloudprovider.RetryAfter(err)
		w.Clock.Advance(delay)
	}
}

func (w *world) ensure(svc *v1.Service) (plan *cloudprovider.Plan) {
	w.t.Helper()
	w.Expect(w.retry(func() (err error) {
		plan, err = w.sync(svc)
		return err
	})).To(Succeed())
	return plan
}

func (w *world) updateBackends(svc *v1.Service) *cloudprovider.Plan {
	w.t.Helper()
	plan, err := w.lbs.PlanBackends(w.t.Context(), svc, w.nodes)
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(plan.Apply(w.t.Context())).To(Succeed())
	return plan
}

func (w *world) tryDelete(svc *v1.Service) error {
	plan, err := w.lbs.PlanDelete(w.t.Context(), svc)
	if err != nil {
		return err
	}
	return plan.Apply(w.t.Context())
}

func (w *world) remove(svc *v1.Service) {
	w.t.Helper()
	w.Expect(w.retry(func() error { return w.tryDelete(svc) })).To(Succeed())
	w.forget(svc)
}

func (w *world) forget(svc *v1.Service) {
	w.services = slices.DeleteFunc(w.services, func(other *v1.Service) bool { return other == svc })
}

func hostname(svc *v1.Service) string { return svc.Status.LoadBalancer.Ingress[0].Hostname }

func (w *world) trace(svc *v1.Service, port v1.ServicePort, from string) sim.Trace {
	return w.Trace(sim.Packet{From: netip.MustParseAddr(from), Address: hostname(svc), Port: port.Port, Protocol: port.Protocol})
}

// expectServing checks that each port reaches its node port, on healthy Nodes only.
func (w *world) expectServing(svc *v1.Service) {
	w.t.Helper()
	for _, port := range svc.Spec.Ports {
		trace := w.trace(svc, port, client)
		w.Expect(trace.Err()).NotTo(HaveOccurred())
		w.Expect(trace.Arrivals).To(And(Not(BeEmpty()), HaveEach(HaveField("Port", port.NodePort))))
	}
	w.Expect(w.backends(svc)).To(ContainElement(HaveField("Healthy", true)))
}

func (w *world) backends(svc *v1.Service) []sim.Backend {
	for _, lb := range w.LoadBalancers() {
		if lb.Address == hostname(svc) {
			return lb.Backends
		}
	}
	return nil
}

func (w *world) expectConverged(svc *v1.Service) {
	w.t.Helper()
	plan, err := w.lbs.Plan(w.t.Context(), svc, w.nodes)
	w.Expect(err).NotTo(HaveOccurred())
	w.Expect(describe(plan)).To(BeEmpty())
	w.Expect(plan.Status()).To(Equal(svc.Status.LoadBalancer))
}

func describe(plan *cloudprovider.Plan) []string {
	var changes []string
	for _, change := range plan.Changes() {
		changes = append(changes, change.String())
	}
	return changes
}

// expectNoLeaks also demands, once no Service is left, that the Nodes' group is as it began.
func (w *world) expectNoLeaks() {
	w.t.Helper()
	live := sim.Live{Services: w.services}
	for _, node := range w.nodes {
		live.Nodes = append(live.Nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: v1.NodeSpec{ProviderID: node.ProviderID}})
	}
	w.Expect(w.Leaks(live)).To(BeEmpty())
	if len(w.services) == 0 {
		w.Expect(w.sources(w.account.NodeSecurityGroup())).To(ConsistOf(w.account.NodeSecurityGroup()))
	}
}

// sources gives the source of each of a group's rules.
func (w *world) sources(groupID string) []string {
	var sources []string
	for _, p := range must(w.ec2.DescribeSecurityGroups(w.t.Context(), &ec2.DescribeSecurityGroupsInput{GroupIds: []string{groupID}})).SecurityGroups[0].IpPermissions {
		for _, pair := range p.UserIdGroupPairs {
			sources = append(sources, *pair.GroupId)
		}
		for _, cidr := range p.IpRanges {
			sources = append(sources, *cidr.CidrIp)
		}
	}
	return sources
}

// group makes someone else's security group, which admits all of IPv4.
func (w *world) group(name string) string {
	id := *must(w.ec2.CreateSecurityGroup(w.t.Context(), &ec2.CreateSecurityGroupInput{
		GroupName: new(name + string(uuid.NewUUID())), Description: &name, VpcId: new(w.account.VPC()),
	})).GroupId
	w.authorize(id, ec2types.IpPermission{IpProtocol: new("-1"), IpRanges: []ec2types.IpRange{{CidrIp: new("0.0.0.0/0")}}})
	return id
}

func (w *world) authorize(groupID string, permissions ...ec2types.IpPermission) {
	must(w.ec2.AuthorizeSecurityGroupIngress(w.t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{GroupId: &groupID, IpPermissions: permissions}))
}

func (w *world) classic(svc *v1.Service) *elb.DescribeLoadBalancersOutput {
	return must(w.elb.DescribeLoadBalancers(w.t.Context(), &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{cloudprovider.LoadBalancerName(svc)}}))
}

func (w *world) fail(fault sim.Fault) {
	w.t.Helper()
	w.Expect(w.Calls.AddFault(fault)).To(Succeed())
}

func (w *world) callNames() []string { return slices.Sorted(maps.Keys(w.Calls.Counts().ByCall)) }

func warned(reason string) OmegaMatcher { return ContainElement(HaveField("Reason", reason)) }

func remedied(text string) OmegaMatcher {
	return WithTransform(cloudprovider.Remedy, ContainSubstring(text))
}

// eachKind runs a test for a CLB and for an NLB. It passes the type annotation.
func eachKind(t *testing.T, test func(t *testing.T, kind string)) {
	t.Helper()
	t.Parallel()
	for _, kind := range []string{"type=clb", "type=nlb"} {
		t.Run(kind, func(t *testing.T) { test(t, kind) })
	}
}
