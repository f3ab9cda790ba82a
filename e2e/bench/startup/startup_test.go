//go:build peers

package startup

import (
	"fmt"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/fake/cluster"
)

const kubeAPIServer = "kube-apiserver + etcd"

var ready, memory = bench.Seconds("ready"), bench.Megabytes("memory")

func realServer() bench.Contender {
	return bench.Contender{Name: kubeAPIServer, Run: func(b *testing.B) bench.Sample {
		server := peer.StartAPIServer(b)
		return bench.Sample{ready: server.StartTime.Seconds(), memory: bench.UsageOf(b, server.PID(), server.Etcd.PID()).Megabytes}
	}}
}

func BenchmarkUp(b *testing.B) {
	for _, cloud := range []string{"fake", "aws", "gce"} {
		b.Run(cloud, func(b *testing.B) {
			bench.Run(b, bench.Row{
				Work: fmt.Sprintf("`isobar up --cloud %s` to ready", cloud),
				Contenders: []bench.Contender{realServer(), {Name: bench.Isobar, Run: func(b *testing.B) bench.Sample {
					began := time.Now()
					up := peer.Command{Name: "isobar", Args: []string{"up", "--cloud", cloud, "--dir", b.TempDir()}}.Start(b)
					up.AwaitOutput(b, "ready")
					return bench.Sample{ready: time.Since(began).Seconds(), memory: bench.UsageOf(b, up.PID()).Megabytes}
				}}},
				Metrics: []bench.Metric{ready, memory},
				Targets: []bench.Target{bench.Beats(kubeAPIServer, ready, 10), bench.AtMost(memory, 120)},
			})
		})
	}
}

func BenchmarkFurtherCluster(b *testing.B) {
	count := bench.Scaled(b, 50)
	bench.Run(b, bench.Row{
		Work: fmt.Sprintf("A further cluster in one process, as the median of %d that run at once; memory is for all", count),
		Contenders: []bench.Contender{realServer(), {Name: bench.Isobar, Run: func(b *testing.B) bench.Sample {
			debug.FreeOSMemory()
			cluster.Start(b)
			var times []float64
			for range count - 1 {
				began := time.Now()
				cluster.Start(b)
				times = append(times, time.Since(began).Seconds())
			}
			return bench.Sample{ready: bench.Median(times), memory: bench.UsageOf(b, os.Getpid()).Megabytes}
		}}},
		Metrics: []bench.Metric{ready, memory},
		Targets: []bench.Target{bench.Beats(kubeAPIServer, ready, 50), bench.AtMost(memory, 1024)},
	})
}
