package upstream_test

import (
	"context"
	"io"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8scloud "k8s.io/cloud-provider"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/cloudprovider/upstream"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/fakecloud"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	os.Exit(m.Run())
}

// replaced is the fake cloud's fleet with another provider.
type replaced struct {
	sim.Cloud
	factory cloudprovider.Factory
}

func (r replaced) Access() sim.Access {
	access := r.Cloud.Access()
	access.Factory = r.factory
	return access
}

func imported(cloud k8scloud.Interface, opts upstream.ImportOptions) cloudprovider.Factory {
	return upstream.Import(func(io.Reader) (k8scloud.Interface, error) { return cloud, nil }, opts)
}

func withProvider(factory cloudprovider.Factory) cluster.Option {
	return cluster.WithCloud(func(world sim.World) (sim.Cloud, error) {
		cloud, err := fakecloud.Cloud()(world)
		return replaced{cloud, factory}, err
	})
}

type world struct {
	*WithT
	*cluster.Cluster
	ctx context.Context
}

func start(t *testing.T, options ...cluster.Option) world {
	t.Helper()
	t.Parallel()
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(30 * time.Second)
	return world{g, cluster.Start(t, options...), t.Context()}
}

func (w world) createService() {
	w.Expect(w.Client().CoreV1().Services("default").Create(w.ctx, &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
}

func (w world) deleteService() {
	w.Expect(w.Client().CoreV1().Services("default").Delete(w.ctx, "web", metav1.DeleteOptions{})).To(Succeed())
	w.Eventually(func() error {
		w.Advance(time.Second)
		_, err := w.service()
		return err
	}).Should(Satisfy(apierrors.IsNotFound))
}

func (w world) service() (*v1.Service, error) {
	return w.Client().CoreV1().Services("default").Get(w.ctx, "web", metav1.GetOptions{})
}

func (w world) node(name string) (*v1.Node, error) {
	return w.Client().CoreV1().Nodes().Get(w.ctx, name, metav1.GetOptions{})
}

func (w world) awaitNodeGone(name string) {
	w.Eventually(func() error {
		w.Advance(10 * time.Second)
		_, err := w.node(name)
		return err
	}).Should(Satisfy(apierrors.IsNotFound))
}

func (w world) eventReasons() ([]string, error) {
	events, err := w.Client().CoreV1().Events("default").List(w.ctx, metav1.ListOptions{})
	var reasons []string
	for _, event := range events.Items {
		reasons = append(reasons, event.Reason)
	}
	return reasons, err
}

func haveIngress() OmegaMatcher { return HaveField("Status.LoadBalancer.Ingress", Not(BeEmpty())) }

func haveTaint(key string) OmegaMatcher {
	return HaveField("Spec.Taints", ContainElement(HaveField("Key", key)))
}
