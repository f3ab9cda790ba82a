//go:build peers

package scheduler

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/isobar-k8s/isobar/e2e/bench"
	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	namespace = "bench"
	writers   = 16
	// podsPerService makes the spreading scores work, on both sides.
	podsPerService = 100
)

var (
	elapsed = bench.Seconds("first create to last binding")
	rate    = bench.PerSecond("Pods bound")
	cpu     = bench.Seconds("CPU of server and scheduler")
)

// A stack starts an API server with a scheduler, and gives their processes.
type stack func(b *testing.B) (kubeconfig string, pids []int)

func up(b *testing.B, flags ...string) (string, []int) {
	dir := b.TempDir()
	process := peer.Command{Name: "isobar", Args: append([]string{"up", "--dir", dir}, flags...)}.Start(b)
	process.AwaitOutput(b, "ready")
	return filepath.Join(dir, "kubeconfig"), []int{process.PID()}
}

func isobar(b *testing.B) (string, []int) {
	return up(b, "--nodes=0", "--external-ccm", "--controllers=scheduler")
}

func upstream(b *testing.B) (string, []int) {
	server := peer.StartAPIServer(b)
	return server.Kubeconfig, []int{server.PID(), server.Etcd.PID(), peer.StartScheduler(b, server.Kubeconfig).PID()}
}

func BenchmarkScheduler(b *testing.B) {
	pods, nodes := bench.Scaled(b, 5000), bench.Scaled(b, 500)
	bench.Run(b, bench.Row{
		Work: fmt.Sprintf("%d Pods on %d Nodes", pods, nodes),
		Contenders: []bench.Contender{
			{Name: bench.Isobar, Run: binding(isobar, pods, nodes)},
			{Name: "kube-scheduler", Run: binding(upstream, pods, nodes)},
		},
		Metrics: []bench.Metric{elapsed, cpu},
		Targets: []bench.Target{bench.Beats("kube-scheduler", elapsed, 2)},
	})
}

func BenchmarkTenTimesThePods(b *testing.B) {
	const tenth = "Isobar with a tenth of the Pods"
	pods, nodes := bench.Scaled(b, 50_000), bench.Scaled(b, 500)
	bench.Run(b, bench.Row{
		Work: fmt.Sprintf("%d Pods on %d Nodes", pods, nodes),
		Contenders: []bench.Contender{
			{Name: bench.Isobar, Run: binding(isobar, pods, nodes)},
			{Name: tenth, Run: binding(isobar, pods/10, nodes)},
		},
		Metrics: []bench.Metric{rate, cpu},
		Targets: []bench.Target{bench.Beats(tenth, rate, 0.8)},
	})
}

func BenchmarkIdleCluster(b *testing.B) {
	// The window holds one heartbeat of every Node.
	const warmUp, window = 5 * time.Second, 20 * time.Second
	nodes, load := bench.Scaled(b, 1000), bench.Metric{Name: "share of a core", Unit: "%"}
	bench.Run(b, bench.Row{
		Work: fmt.Sprintf("An idle cluster of %d Nodes", nodes),
		Contenders: []bench.Contender{{Name: bench.Isobar, Run: func(b *testing.B) bench.Sample {
			_, pids := up(b, "--nodes", strconv.Itoa(nodes))
			<-time.After(warmUp)
			before := bench.UsageOf(b, pids...)
			<-time.After(window)
			return bench.Sample{load: 100 * (bench.UsageOf(b, pids...).CPUSeconds - before.CPUSeconds) / window.Seconds()}
		}}},
		Metrics: []bench.Metric{load},
		Targets: []bench.Target{bench.AtMost(load, 5)},
	})
}

func binding(start stack, pods, nodes int) func(*testing.B) bench.Sample {
	return func(b *testing.B) bench.Sample {
		kubeconfig, pids := start(b)
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		NewWithT(b).Expect(err).NotTo(HaveOccurred())
		config.QPS, config.ContentType = -1, runtime.ContentTypeProtobuf
		client := kubernetes.NewForConfigOrDie(config).CoreV1()
		populate(b, client, nodes, pods/podsPerService)
		// The first Pod shows that the scheduler has filled its caches.
		place(b, client, "first", 1)
		began, before := time.Now(), bench.UsageOf(b, pids...)
		place(b, client, "pod", pods)
		seconds := time.Since(began).Seconds()
		return bench.Sample{elapsed: seconds, rate: float64(pods) / seconds, cpu: bench.UsageOf(b, pids...).CPUSeconds - before.CPUSeconds}
	}
}

func createAll[T any](b *testing.B, count int, create func(i int) (T, error)) {
	NewWithT(b).Expect(errors.Join(loop.Each(count, writers, func(i int) error {
		_, err := create(i)
		return err
	})...)).To(Succeed())
}

func populate(b *testing.B, client corev1.CoreV1Interface, nodes, services int) {
	ctx, opts, g := b.Context(), metav1.CreateOptions{}, NewWithT(b)
	g.Expect(client.Namespaces().Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, opts)).NotTo(BeNil())
	g.Expect(client.ServiceAccounts(namespace).Create(ctx, &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, opts)).NotTo(BeNil())
	size := v1.ResourceList{v1.ResourceCPU: resource.MustParse("16"), v1.ResourceMemory: resource.MustParse("64Gi"), v1.ResourcePods: resource.MustParse("110")}
	createAll(b, nodes, func(i int) (*v1.Node, error) {
		name := fmt.Sprint("node-", i)
		return client.Nodes().Create(ctx, &v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name, v1.LabelTopologyZone: fmt.Sprint("zone-", i%3)}},
			Status:     v1.NodeStatus{Capacity: size, Allocatable: size},
		}, opts)
	})
	createAll(b, services, func(i int) (*v1.Service, error) {
		return client.Services(namespace).Create(ctx, &v1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("app-", i)},
			Spec:       v1.ServiceSpec{Selector: app(i), Ports: []v1.ServicePort{{Port: 80}}},
		}, opts)
	})
}

func app(i int) map[string]string { return map[string]string{"app": strconv.Itoa(i)} }

// place creates Pods, and returns when a watch has shown them all bound.
func place(b *testing.B, client corev1.CoreV1Interface, prefix string, count int) {
	ctx, g := b.Context(), NewWithT(b)
	list, err := client.Pods(namespace).List(ctx, metav1.ListOptions{})
	g.Expect(err).NotTo(HaveOccurred())
	bindings, err := watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion,
		cache.NewFilteredListWatchFromClient(client.RESTClient(), "pods", namespace, func(opts *metav1.ListOptions) { opts.FieldSelector = "spec.nodeName!=" }))
	g.Expect(err).NotTo(HaveOccurred())
	done := make(chan error, 1)
	go func() {
		bound := 0
		_, err := watchtools.UntilWithoutRetry(ctx, bindings, func(event watch.Event) (bool, error) {
			if event.Type == watch.Added {
				bound++
			}
			return bound == count, nil
		})
		done <- err
	}()
	requests := v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("128Mi")}
	createAll(b, count, func(i int) (*v1.Pod, error) {
		return client.Pods(namespace).Create(ctx, &v1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(prefix, "-", i), Labels: app(i / podsPerService)},
			Spec: v1.PodSpec{
				Containers: []v1.Container{{Name: "main", Image: "app", Resources: v1.ResourceRequirements{Requests: requests}}},
				// No controller runs that would lift the taint of a new Node.
				Tolerations: []v1.Toleration{{Key: v1.TaintNodeNotReady, Operator: v1.TolerationOpExists}},
			},
		}, metav1.CreateOptions{})
	})
	g.Eventually(done, 20*time.Minute).Should(Receive(Succeed()))
}
