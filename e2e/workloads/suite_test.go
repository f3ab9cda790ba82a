// Package workloads_test checks the scheduler, the kubelets and the built-in
// controllers together, through the API of a whole cluster.
package workloads_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/kubelet/pods"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

const ns = metav1.NamespaceDefault

// The cluster of the running spec.
var (
	ctx  = context.Background()
	c    *cluster.Cluster
	core coreclient.CoreV1Interface
	apps appsclient.AppsV1Interface
)

func TestWorkloads(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(20 * time.Second)
	SetDefaultEventuallyPollingInterval(5 * time.Millisecond)
	RunSpecs(t, "Workloads")
}

func start(options ...cluster.Option) {
	c = cluster.Start(GinkgoT(), options...)
	core, apps = c.Client().CoreV1(), c.Client().AppsV1()
	settle()
}

func settle() { c.Settle(GinkgoT()) }

// hurry runs the cluster's clock fast for the rest of the spec.
func hurry() { DeferCleanup(c.Hurry(time.Minute, 5*time.Millisecond)) }

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

type client[T any] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
}

func create[T any](kind client[T], obj T) T {
	GinkgoHelper()
	return must(kind.Create(ctx, obj, metav1.CreateOptions{}))
}

func patch[T any](kind client[T], name, body string, subresource ...string) {
	GinkgoHelper()
	must(kind.Patch(ctx, name, types.StrategicMergePatchType, []byte(body), metav1.PatchOptions{}, subresource...))
}

func get[T any](kind client[T], name string) func() (T, error) {
	return func() (T, error) { return kind.Get(ctx, name, metav1.GetOptions{}) }
}

func gone[T any](kind client[T], name string) func() bool {
	return func() bool {
		_, err := get(kind, name)()
		return apierrors.IsNotFound(err)
	}
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func app(name string) map[string]string { return map[string]string{"app": name} }

func selector(name string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: app(name)}
}

func template(name, behavior string) v1.PodTemplateSpec {
	return v1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: app(name), Annotations: map[string]string{pods.Annotation: behavior}},
		Spec:       v1.PodSpec{Containers: []v1.Container{{Name: "main", Image: "v1"}}},
	}
}

func runPod(name, behavior string, changes ...func(*v1.PodSpec)) *v1.Pod {
	GinkgoHelper()
	t := template(name, behavior)
	t.Name = name
	for _, change := range changes {
		change(&t.Spec)
	}
	return create(core.Pods(ns), &v1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec})
}

func deploy(name string, replicas int32, changes ...func(*appsv1.DeploymentSpec)) {
	GinkgoHelper()
	d := &appsv1.Deployment{ObjectMeta: named(name), Spec: appsv1.DeploymentSpec{Replicas: &replicas, Selector: selector(name), Template: template(name, "")}}
	for _, change := range changes {
		change(&d.Spec)
	}
	create(apps.Deployments(ns), d)
}

func expose(name string, changes ...func(*v1.ServiceSpec)) {
	GinkgoHelper()
	svc := &v1.Service{ObjectMeta: named(name), Spec: v1.ServiceSpec{Selector: app(name), Ports: []v1.ServicePort{{Port: 80}}}}
	for _, change := range changes {
		change(&svc.Spec)
	}
	create(core.Services(ns), svc)
}

// release gives a patch that sets a workload's image and behaviour.
func release(image, behavior string) string {
	return `{"spec":{"template":{"metadata":{"annotations":{"` + pods.Annotation + `":"` + behavior + `"}},` +
		`"spec":{"containers":[{"name":"main","image":"` + image + `"}]}}}}`
}

func podsOf(name string) func() []v1.Pod {
	return func() []v1.Pod {
		return must(core.Pods(ns).List(ctx, metav1.ListOptions{LabelSelector: "app=" + name})).Items
	}
}

// tally counts an app's Pods by some property.
func tally(name string, property func(*v1.Pod) string) func() map[string]int {
	return func() map[string]int {
		counts := map[string]int{}
		for _, pod := range podsOf(name)() {
			counts[property(&pod)]++
		}
		return counts
	}
}

type counts = map[string]int

// versions counts an app's Pods by image and state, as in "v1" or "v2 unready".
func versions(name string) func() counts {
	return tally(name, func(pod *v1.Pod) string {
		switch image := pod.Spec.Containers[0].Image; {
		case pod.DeletionTimestamp != nil:
			return image + " terminating"
		case !podstate.Ready(pod):
			return image + " unready"
		default:
			return image
		}
	})
}

// spread counts an app's Pods by a label of their Nodes, with "" for unbound ones.
func spread(name, label string) func() counts {
	return tally(name, func(pod *v1.Pod) string {
		if pod.Spec.NodeName == "" {
			return ""
		}
		node, _ := get(core.Nodes(), pod.Spec.NodeName)()
		return node.Labels[label]
	})
}

// stays waits for a state, and checks that the controllers then leave it so.
func stays(look func() counts, want counts) {
	GinkgoHelper()
	Eventually(look).Should(Equal(want))
	settle()
	Expect(look()).To(Equal(want))
}

func eventsOf(name string) func() []string {
	return func() (lines []string) {
		for _, event := range must(core.Events(ns).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})).Items {
			lines = append(lines, event.Reason+": "+event.Message)
		}
		return lines
	}
}
