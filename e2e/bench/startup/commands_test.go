//go:build peers

package startup

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

// web has few backends, because no cloud puts thousands behind one load balancer.
const web = `
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web"}]}}
{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": {"type": "LoadBalancer", "selector": {"app": "web"}, "ports": [{"port": 80}]}}`

// BenchmarkCommands times each command on a large cluster, and on one a tenth of its size.
func BenchmarkCommands(b *testing.B) {
	const tenth = "Isobar with a tenth of the Nodes"
	nodes := bench.Scaled(b, 5000)
	for _, cloud := range []string{"fake", "aws", "gce"} {
		b.Run(cloud, func(b *testing.B) {
			row := bench.Row{
				Work: fmt.Sprintf("Each command on %d Nodes of the %s cloud", nodes, cloud),
				Contenders: []bench.Contender{
					{Name: bench.Isobar, Run: commands(cloud, nodes)},
					{Name: tenth, Run: commands(cloud, max(nodes/10, 1))},
				},
			}
			for _, name := range []string{
				"up", "instance add", "status", "trace", "leaks", "calls", "fault add", "instance stop", "manager plan", "manager orphans", "down",
			} {
				row.Metrics = append(row.Metrics, bench.Seconds(name))
			}
			bench.Run(b, row)
		})
	}
}

func commands(cloud string, nodes int) func(*testing.B) bench.Sample {
	return func(b *testing.B) bench.Sample {
		dir, sample := b.TempDir(), bench.Sample{}
		timed := func(name string, command peer.Command) string {
			began := time.Now()
			output := command.Run(b)
			sample[bench.Seconds(name)] = time.Since(began).Seconds()
			return output
		}
		isobar := func(args ...string) peer.Command {
			return peer.Command{Name: "isobar", Args: append(args, "--dir", dir)}
		}
		// The shell applies the cluster's environment.
		within := func(program string, args ...string) peer.Command {
			return peer.Command{Name: "/bin/sh", Args: append([]string{"-c", `. "$0" && exec "$@"`, filepath.Join(dir, "env"), peer.Path(b, program)}, args...)}
		}
		manager := func(verb string) peer.Command {
			return within("cloud-controller-manager", verb, "--cloud-provider", cloud, "--cluster-name=isobar", "--configure-cloud-routes=false",
				"--cloud-config", filepath.Join(dir, "cloud.conf"), "--kubeconfig", filepath.Join(dir, "kubeconfig"))
		}

		began := time.Now()
		up := isobar("up", "--cloud", cloud, "--nodes", strconv.Itoa(nodes)).Start(b)
		up.AwaitOutput(b, "ready")
		sample[bench.Seconds("up")] = time.Since(began).Seconds()
		within("kubectl", "label", "nodes", "--all", "node.kubernetes.io/exclude-from-external-load-balancers=true").Run(b)
		added := strings.Fields(timed("instance add", isobar("instance", "add", "-n", "9")))
		apply := within("kubectl", "apply", "-f", "-")
		apply.Stdin = web
		apply.Run(b)
		up.Await(b, "traffic", func() bool {
			return isobar("trace", "default/web:80").Try(b).ExitCode == 0 && manager("plan").Try(b).ExitCode == 0
		})

		timed("status", isobar("status"))
		timed("trace", isobar("trace", "default/web:80"))
		timed("leaks", isobar("leaks"))
		timed("calls", isobar("calls"))
		timed("manager plan", manager("plan"))
		timed("manager orphans", manager("orphans"))
		timed("fault add", isobar("fault", "add", "--call", "api:get:nodes", "--error", "Timeout"))
		timed("instance stop", isobar("instance", "stop", added[0]))
		timed("down", isobar("down"))
		return sample
	}
}
