package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/internal/folder"
	"github.com/isobar-k8s/isobar/internal/maintest"
)

func TestMain(m *testing.M) { maintest.Main(m, main) }

// site is a cluster that waits for a controller manager.
type site struct {
	*cluster.Cluster
	Gomega
	t *testing.T
}

func newSite(t *testing.T, options ...cluster.Option) *site {
	t.Parallel()
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(maintest.Patience)
	return &site{Cluster: cluster.Start(t, append(options, cluster.ExternalCCM())...), Gomega: g, t: t}
}

// command gives the program its cluster and cloud. Later flags win.
func (s *site) command(args ...string) *exec.Cmd {
	return maintest.Command(s.t, s.Environ(s.t), append([]string{
		"--cloud-provider=" + s.Cloud().Access().Provider, "--cloud-config=" + s.CloudConfig(s.t), "--kubeconfig=" + s.Kubeconfig(s.t),
		"--cluster-name=isobar", "--secure-port=0",
	}, args...)...)
}

func (s *site) start(args ...string) *gexec.Session { return maintest.Start(s.t, s.command(args...)) }
func (s *site) run(args ...string) maintest.Result  { return maintest.Run(s.t, s.command(args...)) }

func (s *site) awaitInitializedNodes() {
	s.t.Helper()
	s.Eventually(func() (*v1.NodeList, error) {
		return s.Client().CoreV1().Nodes().List(s.t.Context(), metav1.ListOptions{})
	}).
		Should(HaveField("Items", HaveEach(Satisfy(func(node v1.Node) bool { return !cloudprovider.NodeOf(&node).Initializing }))))
}

func (s *site) addService(name string) {
	s.Expect(s.Client().CoreV1().Services("default").Create(s.t.Context(), &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})).NotTo(BeNil())
}

func (s *site) patchService(name, patch string, subresources ...string) {
	s.Expect(s.Client().CoreV1().Services("default").Patch(s.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)).NotTo(BeNil())
}

func (s *site) leaseHolder() (string, error) {
	lease, err := s.Client().CoordinationV1().Leases("kube-system").Get(s.t.Context(), "cloud-controller-manager", metav1.GetOptions{})
	if err != nil {
		return "", err
	}
	return *lease.Spec.HolderIdentity, nil
}

func TestDeployedCommandLinesStartUnchanged(t *testing.T) {
	const cidr = "--cluster-cidr=100.96.0.0/11 "
	onAWS, onGCE, onFake := cluster.WithCloud(aws.Cloud()), cluster.WithCloud(gce.Cloud(gce.AliasRanges())), cluster.WithNodes(1)
	for name, deployed := range map[string]struct {
		cloud cluster.Option
		flags string
	}{
		"AWS chart":   {onAWS, "--v=2"},
		"kOps on AWS": {onAWS, cidr + "--allocate-node-cidrs=true --configure-cloud-routes=false --leader-elect=true --v=2 --use-service-account-credentials=true"},
		"kOps on GCE": {onGCE, cidr + "--allocate-node-cidrs=true --cidr-allocator-type=CloudAllocator --leader-elect=true --controllers=*,-node-ipam-controller,-node-route-controller"},
		"Cluster API": {onGCE, cidr + "--leader-elect=true --use-service-account-credentials --allocate-node-cidrs=true --configure-cloud-routes=false --cidr-allocator-type=CloudAllocator"},
		"tagging":     {onAWS, "--controllers=*,tagging --tags=team=a --resources=instance"},
		"others": {onFake, "-v=2 --logging-format=json --profiling=false --controllers *,-route --node-status-update-frequency=1m0s --allow-untagged-cloud " +
			"--webhook-secure-port=0 --feature-gates=CloudControllerManagerWatchBasedRoutesReconciliation=true --enable-leader-migration --concurrent_service_syncs=2"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, deployed.cloud)
			session := s.start(strings.Fields(deployed.flags)...)
			s.awaitInitializedNodes()
			s.Eventually(session.Terminate()).Should(gexec.Exit(0))
		})
	}
}

func TestFailureToStartIsOneLineWithItsFix(t *testing.T) {
	s := newSite(t, cluster.WithCloud(aws.Cloud()))
	save := func(content []byte, err error) string {
		path := filepath.Join(t.TempDir(), "file")
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
		return path
	}
	expect := func(cmd *exec.Cmd, pattern string) {
		t.Helper()
		result := maintest.Run(t, cmd)
		s.Expect(result.Status).To(Equal(1), result.Stderr)
		s.Expect(result.Stderr).To(MatchRegexp(`^([IW]\d{4} .*\n)*cloud-controller-manager: .*%s.*\n$`, pattern))
	}
	expect(s.command("--cloud-provider=azure"), "aws, fake, gce")
	expect(s.command("--controllers=nodes"), `"nodes" is not in the list`)
	expect(s.command("--cluster-cidr=10.0.0.0"), "--cluster-cidr")
	expect(s.command("--drift=ignore"), "repair or report")
	expect(s.command("stray"), "stray")
	expect(s.command("--cloud-config=missing"), "--cloud-config: open missing")
	expect(s.command("--cloud-config="+save([]byte("[Global]\nDisableSecurityGroupIngress = maybe\n"), nil)), "line 2")
	expect(s.command("--cloud-config="+save([]byte("[Global]\nRegion = eu-west-9\n"), nil)), "to fix: .*(?i:region)")
	expect(s.command("--kubeconfig="+save(folder.Kubeconfig(s.ConfigFor(t, "guest")))), `"guest" cannot list .*to fix: bind a role`)

	anonymous := s.command()
	anonymous.Env = append(slices.DeleteFunc(anonymous.Env, func(pair string) bool { return strings.Contains(pair, "ACCESS_KEY") }), "AWS_EC2_METADATA_DISABLED=true")
	expect(anonymous, "to fix: ")
	s.Expect(aws.Of(s.Cloud()).SetPolicy(`{"Statement":[{"Effect":"Allow","Action":"ec2:CreateTags","Resource":"*"}]}`)).To(Succeed())
	expect(s.command(), "to fix: allow ec2:Describe")
}

func TestLeaderHandsOverAndStopsWhenRobbed(t *testing.T) {
	s := newSite(t)
	// The Lease would outlast the test if it were not released.
	flags := []string{"--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=5m", "--leader-elect-retry-period=50ms"}
	leader := s.start(flags...)
	s.awaitInitializedNodes()
	first, err := s.leaseHolder()
	s.Expect(err).NotTo(HaveOccurred())
	standby := s.start(flags...)
	s.Eventually(standby.Err).Should(gbytes.Say("Attempting to acquire"))

	s.Eventually(leader.Terminate()).Should(gexec.Exit(0))
	s.addService("web")
	s.Eventually(s.Cloud().LoadBalancers).Should(HaveLen(1))
	s.Expect(s.leaseHolder()).NotTo(BeElementOf(first, ""))

	s.Expect(s.Client().CoordinationV1().Leases("kube-system").Patch(t.Context(), "cloud-controller-manager", types.MergePatchType,
		[]byte(`{"spec":{"holderIdentity":"another"}}`), metav1.PatchOptions{})).NotTo(BeNil())
	s.Eventually(standby).Should(gexec.Exit(1))
	s.Expect(standby.Err).To(gbytes.Say(`lost the Lease kube-system/cloud-controller-manager to "another"`))
	s.Expect(s.leaseHolder()).To(Equal("another"))
}

func TestHealthIsOpenAndMetricsAreGuarded(t *testing.T) {
	s := newSite(t)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(listener.Close()).To(Succeed())
	session := s.start("--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", listener.Addr().(*net.TCPAddr).Port), "--cluster-cidr=100.96.0.0/11", "--v=4",
		"--authentication-kubeconfig="+s.Kubeconfig(t), "--authorization-kubeconfig="+s.Kubeconfig(t), "--authentication-skip-lookup")
	s.awaitInitializedNodes()

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	get := func(path, token string) (string, error) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+listener.Addr().String()+path, nil)
		s.Expect(err).NotTo(HaveOccurred())
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := client.Do(request)
		if err != nil {
			return "", err
		}
		defer func() { _ = response.Body.Close() }()
		body, err := io.ReadAll(response.Body)
		return response.Status + "\n" + string(body), err
	}
	for _, path := range []string{"/healthz", "/livez", "/readyz"} {
		s.Expect(get(path, "")).To(Equal("200 OK\nok"), path)
	}
	s.Expect(get("/metrics", "")).To(HavePrefix("403"))
	token := s.Config().BearerToken
	for _, metric := range []string{
		`node_controller_initial_node_sync_delay_seconds_count 3`, `cloud_node_lifecycle_controller_monitor_nodes_duration_seconds_count`,
		`service_controller_loadbalancer_sync_total`, `route_controller_route_sync_total{outcome="changed"`,
		`running_managed_controllers{manager="cloud-controller-manager",name="service"} 1`, `workqueue_adds_total{name="Nodes"}`,
		`rest_client_requests_total`, `leader_election_master_status{name="cloud-controller-manager"} 1`, `kubernetes_build_info`,
		`isobar_cloud_calls_total{action="DescribeInstances",result="success"}`, `isobar_halted_node_deletions 0`, `isobar_orphaned_load_balancers`,
	} {
		s.Eventually(get).WithArguments("/metrics", token).Should(ContainSubstring(metric))
	}
	_, cloudToken, _ := strings.Cut(strings.TrimSpace(string(s.Cloud().Access().Config)), "Token = ")
	s.Expect(string(session.Err.Contents())).NotTo(Or(ContainSubstring(token), ContainSubstring(cloudToken)))
}
