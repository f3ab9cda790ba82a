//go:build peers

// Package apiserver_test compares Isobar's API server with kube-apiserver on an etcd without fsync.
package apiserver_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
)

const upstream = "kube-apiserver"

var cpu, memory = bench.Seconds("server CPU"), bench.Megabytes("peak memory")

// contenders give the same work to both servers, and add what it cost them.
func contenders(work func(driver, bench.Sample)) []bench.Contender {
	run := func(d driver, server *peer.Process, pids ...int) bench.Sample {
		prepare(d, server)
		sample, before := bench.Sample{}, bench.UsageOf(d, pids...)
		work(d, sample)
		after := bench.UsageOf(d, pids...)
		sample[cpu], sample[memory] = after.CPUSeconds-before.CPUSeconds, after.PeakMegabytes
		return sample
	}
	return []bench.Contender{
		{Name: bench.Isobar, Run: func(b *testing.B) bench.Sample {
			s := peer.StartStandalone(b)
			return run(newDriver(b, s.Config), s.Process, s.PID())
		}},
		{Name: upstream, Run: func(b *testing.B) bench.Sample {
			s := peer.StartAPIServer(b)
			return run(newDriver(b, s.Config), s.Process, s.PID(), s.Etcd.PID())
		}},
	}
}

// prepare makes what the objects need, and waits out kube-apiserver's pause after a new definition.
func prepare(d driver, server *peer.Process) {
	post := func(path, body string) error {
		return d.send(request{method: http.MethodPost, path: path, body: []byte(body)}, io.Discard)
	}
	d.check(post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", widgetDefinition))
	server.Await(d, "custom resources", func() bool {
		return post(widgets+"?dryRun=All", string(d.encode(shape{}.codec(), widget("first")))) == nil
	})
	if account := "/api/v1/namespaces/default/serviceaccounts"; d.send(request{method: http.MethodGet, path: account + "/default"}, io.Discard) != nil {
		d.check(post(account, `{"metadata": {"name": "default"}}`))
	}
}

func BenchmarkAPIRequests(b *testing.B) {
	requests(b, fmt.Sprintf("Requests from %d clients, and events to %d watchers", clients, watchers), shapes())
}

func BenchmarkAPIOtherShapes(b *testing.B) {
	requests(b, "API requests on kinds and shapes that the server was not tuned on", otherShapes())
}

func requests(b *testing.B, work string, shapes []shape) {
	var rates []bench.Metric
	for _, s := range shapes {
		for _, verb := range verbs {
			rates = append(rates, rate(s, verb))
		}
	}
	bench.Run(b, bench.Row{
		Work: work,
		Contenders: contenders(func(d driver, sample bench.Sample) {
			for _, s := range shapes {
				d.measure(s, sample)
			}
		}),
		Metrics: append(rates, cpu, memory),
		Targets: []bench.Target{
			bench.BeatsOnAverage(upstream, 2, rates...), neverSlower(rates), bench.Beats(upstream, cpu, 3), bench.Beats(upstream, memory, 3),
		},
	})
}

// neverSlower gives the verdict on the first rate that is lower than the peer's.
func neverSlower(rates []bench.Metric) bench.Target {
	return func(result bench.Result) bench.Verdict {
		for _, metric := range rates {
			if verdict := bench.Beats(upstream, metric, 1)(result); !verdict.Met {
				return verdict
			}
		}
		return bench.Verdict{Target: "no rate lower than " + upstream, Measured: "none", Met: true}
	}
}

// BenchmarkAPIScale fills a large cluster while kubelets watch their own Pods.
func BenchmarkAPIScale(b *testing.B) {
	const podsPerNode = 10
	nodeCount, kubelets := bench.Scaled(b, 5000), bench.Scaled(b, 1000)
	fill, list := bench.Seconds("fill"), bench.Seconds("list all Pods")
	s := shape{path: pods, mediaType: runtime.ContentTypeProtobuf}
	node := func(i int) string { return fmt.Sprint("node-", i%nodeCount) }
	work := func(d driver, sample bench.Sample) {
		create := func(path string, obj object) request {
			return request{method: http.MethodPost, path: path, accept: s.mediaType, body: d.encode(s.codec(), obj)}
		}
		newNodes := each(nodeCount, func(i int) request { return create(nodes, smallNode(node(i))) })
		newPods := each(podsPerNode*nodeCount, func(i int) request {
			pod := largePod(fmt.Sprint("pod-", i)).(*corev1.Pod)
			pod.Spec.NodeName, pod.Spec.Containers = node(i), []corev1.Container{{Name: "app", Image: "example.com/app:1"}}
			return create(pods, pod)
		})
		from, start := d.resourceVersion(pods), time.Now()
		d.run(newNodes, nil)
		var watching errgroup.Group
		for i := range kubelets {
			watching.Go(d.watch(s, "spec.nodeName="+node(i), from, podsPerNode))
		}
		d.run(newPods, nil)
		d.check(watching.Wait())
		sample[fill], start = time.Since(start).Seconds(), time.Now()
		d.check(d.send(request{method: http.MethodGet, path: pods, accept: s.mediaType}, io.Discard))
		sample[list] = time.Since(start).Seconds()
	}
	bench.Run(b, bench.Row{
		Work:       fmt.Sprintf("%d Nodes, %d Pods and %d watchers", nodeCount, podsPerNode*nodeCount, kubelets),
		Contenders: contenders(work),
		Metrics:    []bench.Metric{fill, list, cpu, memory},
		Targets:    []bench.Target{bench.Beats(upstream, fill, 2), bench.Beats(upstream, memory, 3)},
	})
}
