package main

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	"github.com/isobar-k8s/isobar/internal/maintest"
)

func TestMain(m *testing.M) { maintest.Main(m, main) }

// shell runs isobar on one folder, with a real account's profile in the environment.
type shell struct {
	Gomega
	t   *testing.T
	dir string
}

func newShell(t *testing.T) *shell {
	t.Parallel()
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(maintest.Patience)
	return &shell{Gomega: g, t: t, dir: filepath.Join(t.TempDir(), "it's a folder")}
}

func (s *shell) env() []string {
	return append(os.Environ(), "ISOBAR_DIR="+s.dir, "AWS_PROFILE=production")
}

func (s *shell) try(args ...string) maintest.Result {
	s.t.Helper()
	return maintest.Run(s.t, maintest.Command(s.t, s.env(), args...))
}

func (s *shell) run(args ...string) string {
	s.t.Helper()
	result := s.try(args...)
	s.Expect(result.Status).To(BeZero(), result.Stderr)
	return result.Stdout
}

func (s *shell) up(flags ...string) *gexec.Session {
	s.t.Helper()
	session := maintest.Start(s.t, maintest.Command(s.t, s.env(), append([]string{"up"}, flags...)...))
	s.Eventually(session).Should(gbytes.Say("^ready"))
	return session
}

// urls gives all that the folder's files point at.
func (s *shell) urls() []string {
	var urls []string
	for _, name := range []string{"kubeconfig", "cloud.conf", controlFile} {
		content, err := os.ReadFile(filepath.Join(s.dir, name))
		s.Expect(err).NotTo(HaveOccurred())
		urls = append(urls, regexp.MustCompile(`https?://127\.0\.0\.1:\d+`).FindString(string(content)))
	}
	return urls
}

func (s *shell) expectRefusal(pattern string, args ...string) {
	s.t.Helper()
	result := s.try(args...)
	s.Expect(result.Status).To(Equal(1), "%q", args)
	s.Expect(result.Stderr).To(MatchRegexp(`^isobar: .*%s.*\n$`, pattern))
}

func TestBadInputGetsOneClearLine(t *testing.T) {
	s := newShell(t)
	s.expectRefusal("unknown flag: --nods", "up", "--nods=3")
	s.expectRefusal("fake, aws and gce", "up", "--cloud=azure")
	s.expectRefusal("0 to 10000 Nodes", "up", "--nodes=-1")
	s.expectRefusal("1 to 26 zones", "up", "--zones=0", "--detach")
	s.expectRefusal(`no controller "cg"`, "up", "--controllers=*,-cg")
	s.expectRefusal("put a command after --", "up", "kubectl")
	s.expectRefusal("no-such-program", "up", "--", "no-such-program")
	s.expectRefusal("--attach missing", "up", "--attach=missing")
	s.expectRefusal("NS/NAME=HOST:PORT", "up", "--webhook-service=hook")
	s.expectRefusal(`unknown command "reboot"`, "instance", "reboot")
	s.expectRefusal("--dir is empty", "up", "--dir=", "--", "true")
	s.expectRefusal("isobar trace NS/NAME:PORT", "trace")
	s.expectRefusal("isobar instance stop NODE", "instance", "stop")
	s.expectRefusal("no cluster is running", "status")
	s.expectRefusal("no cluster is running", "down")

	s.up()
	s.expectRefusal("in use by a running cluster", "up")
	s.expectRefusal("text and json", "status", "-o", "yaml")
	s.expectRefusal("node-1, node-2, node-3", "instance", "stop", "node-9")
	s.expectRefusal("NoSchedule", "instance", "add", "--taints", "a=b:Never")
	s.expectRefusal("DescribeInstances", "fault", "add", "--call", "Describe", "--error", "X")
	s.expectRefusal(`"web" not found`, "trace", "default/web:80")
}

func TestInterruptLeavesNoPortAndNoSecret(t *testing.T) {
	s := newShell(t)
	session, urls := s.up(), s.urls()
	for _, name := range []string{"kubeconfig", "cloud.conf", "env", controlFile} {
		s.Expect(os.Stat(filepath.Join(s.dir, name))).To(HaveField("Mode()", os.FileMode(0o600)))
	}
	for _, url := range urls[1:] {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url+"/Status", strings.NewReader("{}"))
		s.Expect(err).NotTo(HaveOccurred())
		response, err := http.DefaultClient.Do(request)
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(response.Body.Close()).To(Succeed())
		s.Expect(response.StatusCode).To(Equal(http.StatusUnauthorized))
	}

	s.Eventually(session.Interrupt()).Should(gexec.Exit(0))
	s.Expect(session.Err.Contents()).To(BeEmpty())
	s.Expect(os.ReadDir(s.dir)).To(ConsistOf(HaveField("Name()", "isobar.lock")))
	for _, url := range urls {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", url[strings.Index(url, "127"):])
		s.Expect(err).NotTo(HaveOccurred())
		s.Expect(listener.Close()).To(Succeed())
	}
}

func TestFolderOfAKilledClusterIsTakenOver(t *testing.T) {
	s := newShell(t)
	s.Eventually(s.up().Kill()).Should(gexec.Exit())
	s.expectRefusal("no cluster is running", "status")
	s.up("--nodes=1")
	s.Expect(s.run("status")).To(And(ContainSubstring("node-1"), Not(ContainSubstring("node-2"))))
}

func TestCommandGetsTheClusterAndGivesItsStatus(t *testing.T) {
	s, artifacts := newShell(t), filepath.Join(t.TempDir(), "saved")
	result := s.try("up", "--artifacts", artifacts, "--", "sh", "-c", `test -f "$KUBECONFIG" && echo "profile: $AWS_PROFILE"; exit 7`)
	s.Expect(result).To(And(HaveField("Status", 7), HaveField("Stdout", "profile: \n")))
	s.Expect(os.ReadFile(filepath.Join(artifacts, "calls.log"))).To(ContainSubstring("DescribeInstances"))
	s.Expect(filepath.Join(artifacts, "events.log")).To(BeARegularFile())
	s.expectRefusal("no cluster is running", "status")
}

func TestDetachedClusterTakesCommands(t *testing.T) {
	s := newShell(t)
	s.Expect(s.run("up", "--detach", "--nodes=1", "--zones=2")).To(HavePrefix("ready"))
	defer s.try("down")

	s.run("fault", "add", "--call", "DescribeInstances", "--error", "Unavailable")
	s.Expect(s.run("fault", "list")).To(MatchRegexp(`DescribeInstances +Unavailable +0s +before +all`))
	s.Expect(s.run("instance", "add", "-n", "2", "--zone", "fake-1b", "--type", "large", "--labels", "a=b", "--taints", "c:NoExecute")).To(Equal("node-2\nnode-3\n"))
	s.Expect(s.run("status")).To(MatchRegexp(`node-3 +Uninitialized +vm-00003 +running +fake-1b +large`))
	s.run("fault", "clear")
	s.Eventually(s.run).WithArguments("status").Should(MatchRegexp(`node-3 +Ready`))

	var counts map[string]json.RawMessage
	s.Expect(json.Unmarshal([]byte(s.run("calls", "--reset", "-o", "json")), &counts)).To(Succeed())
	s.Expect(counts).To(And(HaveLen(4), HaveKey("reads"), HaveKey("writes"), HaveKey("throttled"), HaveKey("byCall")))
	s.Expect(s.run("leaks", "-o", "json")).To(MatchJSON("[]"))

	s.run("down")
	s.expectRefusal("no cluster is running", "status")
}
