package gce_test

import (
	"context"
	"net/netip"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	typeAnnotation = "networking.gke.io/load-balancer-type"
	poll           = 5 * time.Millisecond
)

// world is the cluster of one of GCE's own specs.
type world struct {
	*cluster.Cluster
	ctx context.Context
}

func start(ctx context.Context, cloud sim.Driver, options ...cluster.Option) world {
	GinkgoHelper()
	return world{Cluster: launch(append(options, cluster.WithCloud(cloud))...), ctx: ctx}
}

// launch starts the cloud controllers on a fast clock, so that no spec waits out
// a realistic cloud's first calls.
func launch(options ...cluster.Option) *cluster.Cluster {
	GinkgoHelper()
	c := cluster.Start(GinkgoT(), append(options, cluster.ExternalCCM())...)
	defer c.Hurry(time.Second, time.Millisecond)()
	c.StartManager(GinkgoT())
	c.Settle(GinkgoT())
	return c
}

func (w world) sim() *gce.Simulator { return gce.From(w.Cloud()) }

// await runs the cluster's clock fast until a condition holds.
func (w world) await(look any, matcher OmegaMatcher) {
	GinkgoHelper()
	defer w.Hurry(time.Second, time.Millisecond)()
	Eventually(look, time.Minute, poll).Should(matcher)
}

func (w world) services() corev1.ServiceInterface { return w.Client().CoreV1().Services("default") }

func (w world) service(name string) func() (*v1.Service, error) {
	return func() (*v1.Service, error) { return w.services().Get(w.ctx, name, metav1.GetOptions{}) }
}

func (w world) nodes() ([]v1.Node, error) {
	list, err := w.Client().CoreV1().Nodes().List(w.ctx, metav1.ListOptions{})
	return list.Items, err
}

// expose makes a Service of the scheme that has TCP port 80 and the
// other ports. It waits until all Nodes serve it.
func (w world) expose(name, scheme string, ports ...v1.ServicePort) {
	GinkgoHelper()
	Expect(w.services().Create(w.ctx, &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{typeAnnotation: scheme}},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: append(ports, v1.ServicePort{Name: "http", Port: 80})},
	}, metav1.CreateOptions{})).NotTo(BeNil())
	w.await(w.reached(name, 80, v1.ProtocolTCP), HaveLen(len(w.Instances())))
}

func (w world) patch(name, patch string) {
	GinkgoHelper()
	Expect(w.services().Patch(w.ctx, name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})).NotTo(BeNil())
}

func (w world) ip(name string) string {
	svc, err := w.service(name)()
	if err != nil || len(svc.Status.LoadBalancer.Ingress) == 0 {
		return ""
	}
	return svc.Status.LoadBalancer.Ingress[0].IP
}

// reached gives the instances that a packet from the cluster's network gets to.
func (w world) reached(name string, port int32, protocol v1.Protocol) func() []sim.Arrival {
	from := netip.MustParsePrefix(gce.NodeRange).Addr().Next()
	return func() []sim.Arrival {
		return w.Cloud().Trace(sim.Packet{From: from, Address: w.ip(name), Port: port, Protocol: protocol}).Arrivals
	}
}

func (w world) events(name string) func() ([]v1.Event, error) {
	return func() ([]v1.Event, error) {
		list, err := w.Client().CoreV1().Events("default").List(w.ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		return list.Items, err
	}
}

// deleteAll requires that the Services go, and leave nothing.
func (w world) deleteAll(names ...string) {
	GinkgoHelper()
	for _, name := range names {
		Expect(w.services().Delete(w.ctx, name, metav1.DeleteOptions{})).To(Succeed())
	}
	w.await(func() (*v1.ServiceList, error) { return w.services().List(w.ctx, metav1.ListOptions{}) },
		HaveField("Items", HaveEach(HaveField("Name", Not(BeElementOf(names))))))
	Expect(w.Leaks(GinkgoT())).To(BeEmpty())
}
