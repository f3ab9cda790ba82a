//go:build peers

package install

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

const module = "github.com/isobar-k8s/isobar"

func tool(t *testing.T, name string, args ...string) peer.Command {
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatal(err)
	}
	return peer.Command{Name: path, Args: args, Timeout: 15 * time.Minute}
}

func expectPrograms(t *testing.T, dir, version string) {
	g := NewWithT(t)
	for _, program := range []string{"isobar", "cloud-controller-manager"} {
		g.Expect(peer.Command{Name: filepath.Join(dir, program), Args: []string{"--version"}}.Run(t)).To(ContainSubstring(version))
	}
	up := peer.Command{Name: filepath.Join(dir, "isobar"), Args: []string{"up", "--dir", t.TempDir(), "--", filepath.Join(dir, "isobar"), "status"}}
	g.Expect(up.Run(t)).To(MatchRegexp(`node-3 +Ready`))
}

// TestGoInstall fetches the checkout's last commit as the module, from a local git URL.
func TestGoInstall(t *testing.T) {
	origin, bin := filepath.Join(t.TempDir(), "isobar"), t.TempDir()
	commit := strings.TrimSpace(tool(t, "git", "-C", peer.Root(t), "rev-parse", "HEAD").Run(t))
	tool(t, "git", "clone", "--quiet", peer.Root(t), origin).Run(t)
	install := peer.Go(t, t.TempDir(), "install", module+"/cmd/...@"+commit)
	install.Env = append(install.Env, "GOBIN="+bin, "GOPRIVATE="+module,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+origin+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module, "GIT_ALLOW_PROTOCOL=file")
	install.Run(t)
	expectPrograms(t, bin, commit[:12])
}

// TestDist builds this machine's archive. Each other one would compile every library again.
func TestDist(t *testing.T) {
	dir, platform := t.TempDir(), runtime.GOOS+"-"+runtime.GOARCH
	tool(t, "make", "-C", peer.Root(t), "dist", "DIST="+dir, "VERSION=v9.9.9", "PLATFORMS="+platform).Run(t)
	tool(t, "tar", "-C", dir, "-xzf", filepath.Join(dir, "isobar-v9.9.9-"+platform+".tar.gz")).Run(t)
	expectPrograms(t, dir, "v9.9.9")

	// One library that runs a template makes the linker keep every method, which doubles the manager's size.
	manager, err := os.ReadFile(filepath.Join(dir, "cloud-controller-manager"))
	if err != nil {
		t.Fatal(err)
	}
	for method, used := range map[string]bool{"DescribeInstances": true, "RunInstances": false} {
		if linked := bytes.Contains(manager, []byte("ec2.(*Client)."+method)); linked != used {
			t.Errorf("the manager links EC2's %s: %t, want %t", method, linked, used)
		}
	}
}
