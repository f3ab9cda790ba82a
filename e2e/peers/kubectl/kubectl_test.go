//go:build peers

package kubectl

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

const (
	inNamespace = "--namespace=ingress-nginx"
	ingress     = "service/ingress-nginx-controller"
	hasAddress  = "--for=jsonpath={.status.loadBalancer.ingress[0].ip}"
)

// terminal is a user's shell beside a running `isobar up`.
type terminal struct {
	Gomega
	t   *testing.T
	dir string
	env []string
}

func up(t *testing.T, flags ...string) *terminal {
	t.Parallel()
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	dir := t.TempDir()
	term := &terminal{Gomega: g, t: t, dir: dir, env: peer.Environ(
		"ISOBAR_DIR="+dir, "KUBECONFIG="+filepath.Join(dir, "kubeconfig"), "KUBECACHEDIR="+t.TempDir(),
		`KUBE_EDITOR=sed -i.bak 's/ port: 443/ port: 8443/'`,
	)}
	term.command("isobar", append([]string{"up"}, flags...)...).Start(t).AwaitOutput(t, "ready")
	return term
}

func (term *terminal) command(name string, args ...string) peer.Command {
	return peer.Command{Name: name, Args: args, Env: term.env}
}

func (term *terminal) kubectl(args ...string) string {
	term.t.Helper()
	return term.command("kubectl", args...).Run(term.t)
}

func (term *terminal) isobar(args ...string) string {
	term.t.Helper()
	return term.command("isobar", args...).Run(term.t)
}

// ingressServices saves the Namespace and the Services of ingress-nginx.
func ingressServices(t *testing.T) string {
	manifest, err := os.ReadFile(peer.Manifest(t, "ingress-nginx-aws.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	var kept []string
	for document := range strings.SplitSeq(string(manifest), "\n---\n") {
		if regexp.MustCompile(`(?m)^kind: (Namespace|Service)$`).MatchString(document) {
			kept = append(kept, document)
		}
	}
	path := filepath.Join(t.TempDir(), "services.yaml")
	if err := os.WriteFile(path, []byte(strings.Join(kept, "\n---\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func (term *terminal) expectInitializedNodes() {
	term.t.Helper()
	term.Eventually(func() string {
		return term.kubectl("get", "nodes", "--no-headers", "-o", `custom-columns=A:.spec.providerID,B:.metadata.labels.topology\.kubernetes\.io/zone,`+
			`C:.metadata.labels.node\.kubernetes\.io/instance-type,D:.status.addresses[0].address,E:.spec.taints`)
	}).Should(MatchRegexp(`^(fake://fake-1./vm-\d+ +fake-1. +fake.medium +10\.[\d.]+ +<none>\n){3}$`))
}

func TestNodesAreInitialized(t *testing.T) {
	term := up(t)
	term.expectInitializedNodes()
	term.Expect(term.kubectl("get", "nodes")).To(MatchRegexp(`node-1 +Ready +<none> +\d+s +v1\.37`))
	term.Expect(term.kubectl("describe", "node", "node-1")).To(ContainSubstring("HolderIdentity:  node-1"))
}

func TestKubectlWorksOnALoadBalancer(t *testing.T) {
	term, services := up(t), ingressServices(t)
	term.kubectl("apply", "-f", services)
	term.kubectl("wait", inNamespace, ingress, hasAddress)
	term.Expect(term.kubectl("apply", "-f", services)).To(MatchRegexp(`^(\S+ unchanged\n){3}$`))
	term.Expect(term.kubectl("apply", "--server-side", "-f", services)).To(MatchRegexp(`^(\S+ serverside-applied\n){3}$`))
	term.Expect(term.kubectl("describe", inNamespace, ingress)).To(MatchRegexp(`(?s)LoadBalancer Ingress: +198\.18\.0\.1.*EnsuredLoadBalancer`))
	term.Expect(term.kubectl("explain", "service.spec.loadBalancerSourceRanges")).To(ContainSubstring("restrict"))

	watch := term.command("kubectl", "get", inNamespace, ingress, "--watch").Start(t)
	watch.AwaitOutput(t, "198.18.0.1")
	term.kubectl("edit", inNamespace, ingress)
	watch.AwaitOutput(t, "8443:")
	term.kubectl("patch", inNamespace, ingress, "--patch", `{"spec":{"loadBalancerSourceRanges":["192.0.2.0/24"]}}`)
	term.Eventually(func() peer.Result {
		return term.command("isobar", "trace", "ingress-nginx/ingress-nginx-controller:8443").Try(t)
	}).Should(And(HaveField("ExitCode", 1), HaveField("Stdout", MatchRegexp(`ok +listener +TCP 8443.*\nDROP +firewall .*192\.0\.2\.0/24`))))

	term.kubectl("delete", inNamespace, ingress)
	term.Expect(term.isobar("leaks")).To(BeEmpty())
}

func TestInstancesStopStartAndTerminate(t *testing.T) {
	term := up(t)
	term.kubectl("create", "service", "loadbalancer", "web", "--tcp=80")
	taints := func() string { return term.kubectl("get", "node", "node-2", "-o", "jsonpath={.spec.taints}") }
	term.isobar("instance", "stop", "node-2")
	term.Eventually(taints).Should(ContainSubstring("node.cloudprovider.kubernetes.io/shutdown"))
	term.isobar("instance", "start", "node-2")
	term.Eventually(taints).Should(BeEmpty())

	term.Eventually(term.isobar).WithArguments("status").Should(MatchRegexp(`default/web .* 3/3`))
	term.isobar("instance", "terminate", "node-2")
	term.kubectl("wait", "--for=delete", "node/node-2")
	term.Eventually(term.isobar).WithArguments("status").Should(MatchRegexp(`default/web .* 2/2`))
}

func TestHalfMadeLoadBalancerLeaksNothing(t *testing.T) {
	term := up(t)
	term.isobar("fault", "add", "--call", "CreateLoadBalancer", "--error", "QuotaExceeded")
	term.kubectl("apply", "-f", ingressServices(t))
	term.kubectl("wait", inNamespace, ingress, "--for=condition=LoadBalancerFailing")
	term.Expect(term.isobar("calls")).To(MatchRegexp(`CreatePool +1`))
	term.kubectl("delete", inNamespace, ingress)
	term.Expect(term.isobar("leaks")).To(BeEmpty())
}

func TestManagerInAnotherProcess(t *testing.T) {
	term := up(t, "--external-ccm")
	term.Expect(term.isobar("status")).To(MatchRegexp(`node-3 +Uninitialized`))
	manager := term.command("cloud-controller-manager", "--cloud-provider=fake", "--secure-port=0",
		"--cloud-config", filepath.Join(term.dir, "cloud.conf"), "--kubeconfig", filepath.Join(term.dir, "kubeconfig")).Start(t)
	term.expectInitializedNodes()
	term.kubectl("apply", "-f", ingressServices(t))
	term.kubectl("wait", inNamespace, ingress, hasAddress)
	term.Expect(manager.Stop()).To(BeZero())
}

func TestAttachUsesAnotherAPIServerAndLeavesNoNodes(t *testing.T) {
	server := peer.StartAPIServer(t)
	term := up(t, "--attach", server.Kubeconfig)
	term.expectInitializedNodes()
	term.Expect(term.kubectl("version")).To(ContainSubstring("Server Version: v1.34"))
	term.isobar("down")
	term.Expect(term.kubectl("--kubeconfig", server.Kubeconfig, "get", "nodes", "-o", "name")).To(BeEmpty())
}

func TestSpecsRunOnAClusterThatTheyTakeForReal(t *testing.T) {
	term, report := up(t, "--cloud=aws"), filepath.Join(t.TempDir(), "junit.xml")
	peer.Go(t, peer.Root(t), "test", "-count=1", "./e2e", "--kubeconfig", filepath.Join(term.dir, "kubeconfig"), "--provider=aws", "--destructive", "--junit", report).Run(t)
	term.Expect(os.ReadFile(report)).To(MatchRegexp(`<testsuites tests="5" disabled="0" errors="0" failures="0"`))
	term.Expect(term.isobar("leaks")).To(BeEmpty())
}
