//go:build peers

package manager

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers/service"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const ours, upstream = "cloud-controller-manager", "aws-cloud-controller-manager"

// fleet is an AWS cluster on kube-apiserver whose controller managers come and go.
type fleet struct {
	*cluster.Cluster
	Gomega
	t      *testing.T
	server *peer.APIServer
	// hostnames are those of the Services that exist.
	hostnames map[string]string
	made      int
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	g, server := NewWithT(t), peer.StartAPIServer(t)
	g.SetDefaultEventuallyTimeout(2 * time.Minute)
	g.SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	c := cluster.Start(t, cluster.WithCloud(aws.Cloud()), cluster.Attach(server.Config), cluster.ExternalCCM())
	return &fleet{Cluster: c, Gomega: g, t: t, server: server, hostnames: map[string]string{}}
}

// candidate starts a controller manager, and returns once it asks for the Lease.
func (f *fleet) candidate(program string) *peer.Process {
	process := managerCommand(f.t, f.Cluster, program, f.server.Kubeconfig, "--configure-cloud-routes=false", "--node-monitor-period=200ms",
		"--leader-elect-lease-duration=6s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=500ms").Start(f.t)
	process.Await(f.t, "the election", func() bool { return strings.Contains(strings.ToLower(process.Output()), "attempting to acquire") })
	return process
}

func leads(process *peer.Process) bool {
	return strings.Contains(strings.ToLower(process.Output()), "successfully acquired lease")
}

// disturb replaces the oldest instance and adds a Service, of each kind in turn.
func (f *fleet) disturb() {
	running := slices.DeleteFunc(f.Instances(), func(i sim.Instance) bool { return !i.Up() })
	f.AddInstances(f.t, 1, sim.InstanceSpec{})
	f.TerminateInstance(f.t, running[0].NodeName)
	f.made++
	svc := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("web-", f.made)},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}},
	}
	if f.made%2 == 0 {
		svc.Annotations = map[string]string{"service.beta.kubernetes.io/aws-load-balancer-type": "nlb"}
	}
	f.Expect(f.Client().CoreV1().Services("default").Create(f.t.Context(), svc, metav1.CreateOptions{})).NotTo(BeNil())
	f.hostnames[svc.Name] = ""
}

func (f *fleet) deleteService(name string) {
	f.Expect(f.Client().CoreV1().Services("default").Delete(f.t.Context(), name, metav1.DeleteOptions{})).To(Succeed())
	delete(f.hostnames, name)
}

// converge waits for one Node per running instance, one load balancer per Service
// with all of them behind it, and nothing else. No hostname may change.
func (f *fleet) converge() {
	f.t.Helper()
	f.Eventually(func(g Gomega) {
		var running []string
		for _, instance := range f.Instances() {
			if instance.Up() {
				running = append(running, instance.NodeName)
			}
		}
		nodes, err := f.Client().CoreV1().Nodes().List(f.t.Context(), metav1.ListOptions{})
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(nodes.Items).To(HaveLen(len(running)))
		for _, node := range nodes.Items {
			g.Expect(node.Name).To(BeElementOf(running))
			g.Expect(cloudprovider.NodeOf(&node).Initializing).To(BeFalse())
		}
		for name, known := range f.hostnames {
			svc, err := f.Client().CoreV1().Services("default").Get(f.t.Context(), name, metav1.GetOptions{})
			g.Expect(err).NotTo(HaveOccurred())
			addresses := service.Addresses(svc.Status.LoadBalancer)
			g.Expect(addresses).To(HaveLen(1))
			if f.hostnames[name] = addresses[0]; known != "" && known != addresses[0] {
				StopTrying("the hostname of " + name + " has changed").Now()
			}
		}
		g.Expect(f.Cloud().LoadBalancers()).To(And(HaveLen(len(f.hostnames)), Not(ContainElement(HaveField("Backends", Not(HaveLen(len(running))))))))
		g.Expect(f.Leaks(f.t)).To(BeEmpty())
	}).Should(Succeed())
}

func TestRollingSwapWithUpstream(t *testing.T) {
	f := newFleet(t)
	leader := f.candidate(upstream)
	f.converge()
	f.disturb()
	f.disturb()
	f.converge()
	for i, program := range []string{ours, upstream} {
		standby := f.candidate(program)
		f.disturb()
		f.deleteService(fmt.Sprint("web-", i+1))
		f.converge()
		f.Expect(leads(standby)).To(BeFalse(), "%s leads beside the old leader", program)

		f.disturb()
		leader.Stop()
		f.disturb()
		f.converge()
		f.Expect(leads(standby)).To(BeTrue())
		leader = standby
	}
	// Only the two deleted Services have lost a load balancer.
	calls := f.Calls().ByCall
	f.Expect(calls["elb:DeleteLoadBalancer"] + calls["elbv2:DeleteLoadBalancer"]).To(Equal(2))
}

func TestKilledLeaderIsReplaced(t *testing.T) {
	f := newFleet(t)
	leader := f.candidate(ours)
	f.converge()
	f.candidate(ours)
	f.AddFault(t, sim.Fault{Call: "CreateLoadBalancer", Times: 1, OnHit: leader.Kill})
	f.disturb()
	f.converge()
	f.Expect(leader.Ended()).To(BeTrue())
}

func TestAPIServerRestarts(t *testing.T) {
	f := newFleet(t)
	process := f.candidate(ours)
	f.converge()
	f.disturb()
	f.converge()
	f.server.Restart(t)
	// The cluster removes its Nodes, and the test's cleanups would end the new server first.
	defer func() { f.Expect(f.Close()).To(Succeed()) }()
	// A leader that could not renew its Lease exits, and a kubelet starts it again.
	f.candidate(ours)
	f.disturb()
	f.converge()
	if process.Ended() {
		f.Expect(process.Output()).To(ContainSubstring("lost the Lease"))
	}
}

func TestCloudIsCutOff(t *testing.T) {
	f := newFleet(t)
	process := f.candidate(ours)
	f.converge()
	f.disturb()
	f.converge()

	stopped := f.Instances()[2].NodeName
	f.AddFault(t, sim.Fault{Call: sim.AnyCall, Error: "Unavailable"})
	f.ResetCalls()
	f.StopInstance(t, stopped)
	f.disturb()
	f.Eventually(f.Calls).Should(HaveField("ByCall", HaveKeyWithValue("ec2:DescribeInstances", BeNumerically(">", 20))))
	f.Expect(f.Client().CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})).To(HaveField("Items", HaveLen(4)))

	f.ClearFaults()
	f.StartInstance(t, stopped)
	f.converge()
	f.Expect(process.Ended()).To(BeFalse())
}

func TestPlanRunsUnderTheChartsReadOnlyRoles(t *testing.T) {
	f := newFleet(t)
	chart("provider=aws,plan=true")(t, f.server, "plan")
	result := managerCommand(t, f.Cluster, ours, kubeconfigOf(t, f.server, "plan"), "plan", "--use-service-account-credentials").Try(t)
	f.Expect(result.Stdout).To(ContainSubstring("remove the uninitialized taint"), result.Stderr)
	f.Expect(result.Stderr).NotTo(ContainSubstring("forbidden"))
	f.Expect(f.Calls().Writes).To(BeZero())
}
