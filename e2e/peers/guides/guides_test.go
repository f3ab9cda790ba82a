//go:build peers

// Package guides_test follows the guides, in modules outside the checkout.
package guides_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

// copyOf copies a folder of the checkout to a place outside it.
func copyOf(t *testing.T, folder string) string {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	NewWithT(t).Expect(os.CopyFS(dir, os.DirFS(filepath.Join(peer.Root(t), folder)))).To(Succeed())
	return dir
}

// run has no time limit of its own, because a cold build takes minutes.
func run(t *testing.T, dir string, env []string, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env = dir, peer.Environ(env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// moduleOf is copyOf for a module, which it points at the checkout.
func moduleOf(t *testing.T, folder string) string {
	t.Helper()
	dir := copyOf(t, folder)
	run(t, dir, nil, "go", "mod", "edit", "-replace", "github.com/isobar-k8s/isobar="+peer.Root(t))
	return dir
}

func goTest(t *testing.T, dir, packages string, env ...string) string {
	t.Helper()
	return run(t, dir, env, "go", "test", "-mod=mod", "-vet=off", "-count=1", "-v", packages)
}

func TestWriteAProvider(t *testing.T) {
	g, dir := NewWithT(t), moduleOf(t, "examples/provider")
	output := goTest(t, dir, "./...")
	g.Expect(output).To(And(ContainSubstring("--- PASS: TestConformance "), ContainSubstring("--- PASS: TestEndToEnd ")))
	g.Expect(regexp.MustCompile(`--- SKIP: (\S+)`).FindAllString(output, -1)).To(ConsistOf("--- SKIP: TestConformance/LoadBalancers/Listing"))
}

func TestTestAnOperator(t *testing.T) {
	NewWithT(t).Expect(goTest(t, moduleOf(t, "examples/operator"), "./...")).To(And(
		ContainSubstring("--- PASS: TestControllers "), ContainSubstring("--- PASS: TestWebsiteOutlivesAFaultAndANode ")))
}

func TestOnlyTheSuiteFileDiffersFromEnvtest(t *testing.T) {
	g, dir := NewWithT(t), moduleOf(t, "examples/operator")
	suite, err := os.ReadFile("testdata/envtest_suite_test.go")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(filepath.Join(dir, "internal/controller/suite_test.go"), suite, 0o600)).To(Succeed())
	g.Expect(goTest(t, dir, "./internal/controller",
		"TEST_ASSET_KUBE_APISERVER="+peer.Path(t, "kube-apiserver"), "TEST_ASSET_ETCD="+peer.Path(t, "server"),
		"KUBEBUILDER_CONTROLPLANE_START_TIMEOUT=2m",
	)).To(ContainSubstring("--- PASS: TestControllers "))
}

func TestTestAChart(t *testing.T) {
	dir, isobar := copyOf(t, "examples/chart"), peer.Path(t, "isobar")
	path := strings.Join([]string{filepath.Dir(isobar), filepath.Dir(peer.Path(t, "helm")), os.Getenv("PATH")}, string(os.PathListSeparator))
	output := run(t, dir, []string{"PATH=" + path, "ISOBAR_DIR=" + t.TempDir()}, isobar, "up", "--cloud", "aws", "--artifacts", "artifacts", "--", "./test.sh")
	NewWithT(t).Expect(output).To(And(MatchRegexp(`ok +node port`), MatchRegexp(`DROP +firewall`)))
}

func TestConformanceOfCloudProviderAWS(t *testing.T) {
	NewWithT(t).Expect(goTest(t, moduleOf(t, "e2e/peers/guides/testdata/adapted"), ".")).To(ContainSubstring("--- PASS: TestConformance "))
}
