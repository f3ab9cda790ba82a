//go:build peers

package aws_test

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/isobar-k8s/isobar/e2e/internal/backends"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/engine"
)

const upstreamBinary = "aws-cloud-controller-manager"

// managerFlags suit upstream and Isobar alike.
func managerFlags(kubeconfig, cloudConfig string) []string {
	return []string{
		"--cloud-provider=aws", "--cloud-config=" + cloudConfig, "--kubeconfig=" + kubeconfig,
		"--cluster-name=" + engine.ClusterName, "--cluster-cidr=" + engine.PodCIDR, "--route-reconciliation-period=1s",
		"--leader-elect=false", "--secure-port=0", "--kube-api-qps=1000", "--kube-api-burst=1000",
	}
}

// observer reads a cluster.
type observer struct {
	*WithT
	t      *testing.T
	client kubernetes.Interface
}

func newObserver(t *testing.T, client kubernetes.Interface) observer {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	g.SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	return observer{g, t, client}
}

func (o observer) check(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o observer) nodes() []v1.Node {
	list, err := o.client.CoreV1().Nodes().List(o.t.Context(), metav1.ListOptions{})
	o.check(err)
	return list.Items
}

// awaitNodes waits until there are so many Nodes, each initialised and with a route.
func (o observer) awaitNodes(count int) {
	o.t.Helper()
	o.Eventually(o.nodes).Should(And(HaveLen(count), HaveEach(And(
		HaveField("Spec.ProviderID", HavePrefix("aws:///us-east-1")),
		HaveField("Status.Addresses", ContainElement(HaveField("Type", v1.NodeExternalDNS))),
		HaveField("Status.Conditions", ContainElement(HaveField("Reason", "RouteCreated"))),
	))))
}

func (o observer) services() []v1.Service {
	list, err := o.client.CoreV1().Services(metav1.NamespaceDefault).List(o.t.Context(), metav1.ListOptions{})
	o.check(err)
	return slices.DeleteFunc(list.Items, func(svc v1.Service) bool { return svc.Spec.Type != v1.ServiceTypeLoadBalancer })
}

// hostnames has an entry for each Service that is not left to another controller.
func (o observer) hostnames() map[string]string {
	hostnames := map[string]string{}
	for _, svc := range o.services() {
		if svc.Annotations[annotationPrefix+"type"] != "external" {
			hostnames[svc.Name] = ""
		}
		for _, ingress := range svc.Status.LoadBalancer.Ingress {
			hostnames[svc.Name] += ingress.Hostname
		}
	}
	return hostnames
}

// expose creates Services, and waits for their hostnames.
func (o observer) expose(services ...*v1.Service) {
	o.t.Helper()
	for _, svc := range services {
		_, err := o.client.CoreV1().Services(svc.Namespace).Create(o.t.Context(), svc, metav1.CreateOptions{})
		o.check(err)
	}
	o.Eventually(o.hostnames).Should(HaveEach(HaveSuffix(".amazonaws.com")))
}

func (o observer) deleteServices() {
	o.t.Helper()
	for _, svc := range o.services() {
		o.check(o.client.CoreV1().Services(svc.Namespace).Delete(o.t.Context(), svc.Name, metav1.DeleteOptions{}))
	}
	o.Eventually(o.services).Should(BeEmpty())
}

// stage is a cluster on the AWS simulator with no controller manager running.
type stage struct {
	observer
	*cluster.Cluster
	account *aws.Account
	ec2     *ec2.Client
}

func newStage(t *testing.T, options ...aws.Option) *stage {
	c := cluster.Start(t, cluster.WithCloud(aws.Cloud(options...)), cluster.ExternalCCM(), cluster.WithRoutes())
	if err := backends.Run(t.Context(), c.Client(), metav1.NamespaceDefault); err != nil {
		t.Fatal(err)
	}
	account := aws.Of(c.Cloud())
	return &stage{newObserver(t, c.Client()), c, account, ec2.NewFromConfig(account.AdminConfig())}
}

func (s *stage) startUpstream() *peer.Process {
	return peer.Command{Name: upstreamBinary, Args: managerFlags(s.Kubeconfig(s.t), s.CloudConfig(s.t)), Env: s.Environ(s.t)}.Start(s.t)
}

// openGroup makes a user's own security group, which lets everything in.
func (s *stage) openGroup(name string) string {
	group, err := s.ec2.CreateSecurityGroup(s.t.Context(), &ec2.CreateSecurityGroupInput{GroupName: &name, Description: &name, VpcId: new(s.account.VPC())})
	s.check(err)
	_, err = s.ec2.AuthorizeSecurityGroupIngress(s.t.Context(), &ec2.AuthorizeSecurityGroupIngressInput{GroupId: group.GroupId, IpPermissions: []ec2types.IpPermission{
		{IpProtocol: new("-1"), IpRanges: []ec2types.IpRange{{CidrIp: new("0.0.0.0/0")}}},
	}})
	s.check(err)
	return *group.GroupId
}

// writes gives the names of the cloud calls that write, from a position in the log on.
func (s *stage) writes(from int) []string {
	var names []string
	for _, call := range s.CallLog()[from:] {
		if call.Write {
			names = append(names, call.Call)
		}
	}
	return names
}

// awaitTraffic waits until every load balancer has a healthy target, and packets pass the public ones.
func (s *stage) awaitTraffic() {
	s.t.Helper()
	s.Eventually(s.Cloud().LoadBalancers).Should(HaveEach(HaveField("Backends", ContainElement(HaveField("Healthy", true)))))
	s.Eventually(s.paths).Should(And(
		HaveEach(Or(Not(ContainSubstring("DROP")), ContainSubstring("is internal"))),
		// These turn healthy one by one, as the Pods start.
		HaveKeyWithValue("clb-local:http", ContainSubstring("3 of 3")),
		HaveKeyWithValue("nlb-local:http", ContainSubstring("3 of 3")),
	))
}

// paths gives, by Service and port, the cloud's part of a packet's way from the office.
func (s *stage) paths() map[string]string {
	paths := map[string]string{}
	for _, svc := range s.services() {
		for _, ingress := range svc.Status.LoadBalancer.Ingress {
			for _, port := range svc.Spec.Ports {
				packet := sim.Packet{From: netip.MustParsePrefix(officeRange).Addr().Next(), Address: ingress.Hostname, Port: port.Port, Protocol: port.Protocol}
				paths[svc.Name+":"+port.Name] = s.Cloud().Trace(packet).String()
			}
		}
	}
	return paths
}
