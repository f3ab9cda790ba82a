//go:build peers

package kubectl

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

const (
	inNamespace = "--namespace=ingress-nginx"
	ingress     = "service/ingress-nginx-controller"
	hasAddress  = "--for=jsonpath={.status.loadBalancer.ingress[0].ip}"
)

// terminal is a shell whose editor changes a port.
type terminal struct{ *peer.Terminal }

func up(t *testing.T, flags ...string) terminal {
	term := peer.Up(t, flags...)
	term.Env = append(term.Env, `KUBE_EDITOR=sed -i.bak 's/ port: 443/ port: 8443/'`)
	return terminal{term}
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

func (term terminal) expectInitializedNodes() {
	term.T.Helper()
	term.Eventually(func() string {
		return term.Kubectl("get", "nodes", "--no-headers", "-o", `custom-columns=A:.spec.providerID,B:.metadata.labels.topology\.kubernetes\.io/zone,`+
			`C:.metadata.labels.node\.kubernetes\.io/instance-type,D:.status.addresses[0].address,E:.spec.taints`)
	}).Should(MatchRegexp(`^(fake://fake-1./vm-\d+ +fake-1. +fake.medium +10\.[\d.]+ +<none>\n){3}$`))
}

func TestNodesAreInitialized(t *testing.T) {
	term := up(t)
	term.expectInitializedNodes()
	term.Expect(term.Kubectl("get", "nodes")).To(MatchRegexp(`node-1 +Ready +<none> +\d+s +v1\.37`))
	term.Expect(term.Kubectl("describe", "node", "node-1")).To(ContainSubstring("HolderIdentity:  node-1"))
}

func TestKubectlWorksOnALoadBalancer(t *testing.T) {
	term, services := up(t), ingressServices(t)
	term.Kubectl("apply", "-f", services)
	term.Kubectl("wait", inNamespace, ingress, hasAddress)
	term.Expect(term.Kubectl("apply", "-f", services)).To(MatchRegexp(`^(\S+ unchanged\n){3}$`))
	term.Expect(term.Kubectl("apply", "--server-side", "-f", services)).To(MatchRegexp(`^(\S+ serverside-applied\n){3}$`))
	term.Expect(term.Kubectl("describe", inNamespace, ingress)).To(MatchRegexp(`(?s)LoadBalancer Ingress: +198\.18\.0\.1.*EnsuredLoadBalancer`))
	term.Expect(term.Kubectl("explain", "service.spec.loadBalancerSourceRanges")).To(ContainSubstring("restrict"))

	watch := term.Command("kubectl", "get", inNamespace, ingress, "--watch").Start(t)
	watch.AwaitOutput(t, "198.18.0.1")
	term.Kubectl("edit", inNamespace, ingress)
	watch.AwaitOutput(t, "8443:")
	term.Kubectl("patch", inNamespace, ingress, "--patch", `{"spec":{"loadBalancerSourceRanges":["192.0.2.0/24"]}}`)
	term.Eventually(func() peer.Result {
		return term.Command("isobar", "trace", "ingress-nginx/ingress-nginx-controller:8443").Try(t)
	}).Should(And(HaveField("ExitCode", 1), HaveField("Stdout", MatchRegexp(`ok +listener +TCP 8443.*\nDROP +firewall .*192\.0\.2\.0/24`))))

	term.Kubectl("delete", inNamespace, ingress)
	term.Expect(term.Isobar("leaks")).To(BeEmpty())
}

func TestInstancesStopStartAndTerminate(t *testing.T) {
	term := up(t)
	term.Kubectl("create", "service", "loadbalancer", "web", "--tcp=80")
	taints := func() string { return term.Kubectl("get", "node", "node-2", "-o", "jsonpath={.spec.taints}") }
	term.Isobar("instance", "stop", "node-2")
	term.Eventually(taints).Should(ContainSubstring("node.cloudprovider.kubernetes.io/shutdown"))
	term.Isobar("instance", "start", "node-2")
	term.Eventually(taints).Should(BeEmpty())

	term.Eventually(term.Isobar).WithArguments("status").Should(MatchRegexp(`default/web .* 3/3`))
	term.Isobar("instance", "terminate", "node-2")
	term.Kubectl("wait", "--for=delete", "node/node-2")
	term.Eventually(term.Isobar).WithArguments("status").Should(MatchRegexp(`default/web .* 2/2`))
}

func TestHalfMadeLoadBalancerLeaksNothing(t *testing.T) {
	term := up(t)
	term.Isobar("fault", "add", "--call", "CreateLoadBalancer", "--error", "QuotaExceeded")
	term.Kubectl("apply", "-f", ingressServices(t))
	term.Kubectl("wait", inNamespace, ingress, "--for=condition=LoadBalancerFailing")
	term.Expect(term.Isobar("calls")).To(MatchRegexp(`CreatePool +1`))
	term.Kubectl("delete", inNamespace, ingress)
	term.Expect(term.Isobar("leaks")).To(BeEmpty())
}

func TestManagerInAnotherProcess(t *testing.T) {
	term := up(t, "--external-ccm")
	term.Expect(term.Isobar("status")).To(MatchRegexp(`node-3 +Uninitialized`))
	manager := term.Command("cloud-controller-manager", "--cloud-provider=fake", "--secure-port=0",
		"--cloud-config", filepath.Join(term.Dir, "cloud.conf"), "--kubeconfig", filepath.Join(term.Dir, "kubeconfig")).Start(t)
	term.expectInitializedNodes()
	term.Kubectl("apply", "-f", ingressServices(t))
	term.Kubectl("wait", inNamespace, ingress, hasAddress)
	term.Expect(manager.Stop()).To(BeZero())
}

func TestAttachUsesAnotherAPIServerAndLeavesNoNodes(t *testing.T) {
	server := peer.StartAPIServer(t)
	term := up(t, "--attach", server.Kubeconfig)
	term.expectInitializedNodes()
	term.Expect(term.Kubectl("version")).To(ContainSubstring("Server Version: v1.34"))
	term.Isobar("down")
	term.Expect(term.Kubectl("--kubeconfig", server.Kubeconfig, "get", "nodes", "-o", "name")).To(BeEmpty())
}

func TestSpecsRunOnAClusterThatTheyTakeForReal(t *testing.T) {
	term, report := up(t, "--cloud=aws"), filepath.Join(t.TempDir(), "junit.xml")
	peer.Go(t, peer.Root(t), "test", "-count=1", "./e2e", "--kubeconfig", filepath.Join(term.Dir, "kubeconfig"), "--provider=aws", "--destructive", "--junit", report).Run(t)
	term.Expect(os.ReadFile(report)).To(MatchRegexp(`<testsuites tests="5" disabled="0" errors="0" failures="0"`))
	term.Expect(term.Isobar("leaks")).To(BeEmpty())
}
