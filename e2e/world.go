package e2e

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/e2e/internal/backends"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	simulatedTimeout, simulatedPoll = time.Minute, 2 * time.Millisecond
	realTimeout, realPoll           = 15 * time.Minute, 500 * time.Millisecond
	// clockStep passes with each look at a simulated cluster, so that a realistic
	// cloud's minutes take a moment.
	clockStep = 500 * time.Millisecond
)

// world is the cluster of the running spec.
type world struct {
	Target
	// cluster is nil on a real cluster.
	cluster   *cluster.Cluster
	client    kubernetes.Interface
	namespace string
}

func (w *world) start(ctx SpecContext) {
	switch options := append([]cluster.Option{cluster.WithRoutes()}, w.Options...); {
	case w.Real != nil:
		w.client = kubernetes.NewForConfigOrDie(w.Real)
	case w.Start != nil:
		w.cluster = w.Start(options...)
	default:
		w.cluster = cluster.Start(GinkgoT(), options...)
	}
	if w.cluster != nil {
		w.client = w.cluster.Client()
		w.eventually(func() []v1.Node { return w.nodes(ctx) }).Should(HaveEach(Satisfy(initialized)))
	}
	namespace, err := w.client.CoreV1().Namespaces().Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "isobar-e2e-"}}, metav1.CreateOptions{})
	Expect(err).NotTo(HaveOccurred())
	w.namespace = namespace.Name
	DeferCleanup(w.cleanUp)
	if w.cluster != nil {
		Expect(backends.Run(ctx, w.client, w.namespace)).To(Succeed())
	}
}

// cleanUp makes every spec a test of deletion too.
func (w *world) cleanUp(ctx SpecContext) {
	if w.cluster != nil {
		w.cluster.ClearFaults()
	}
	services, err := w.services().List(ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	for _, svc := range services.Items {
		w.deleteService(ctx, svc.Name)
	}
	if w.cluster != nil {
		w.eventually(w.leaks).Should(BeEmpty())
	}
	Expect(w.client.CoreV1().Namespaces().Delete(ctx, w.namespace, metav1.DeleteOptions{})).To(Succeed())
}

func (w *world) eventually(look any) AsyncAssertion {
	GinkgoHelper()
	if w.cluster == nil {
		return Eventually(look, realTimeout, realPoll)
	}
	return hurried{Eventually(look, simulatedTimeout, simulatedPoll), w.cluster}
}

// hurried runs the cluster's clock fast while an assertion waits.
type hurried struct {
	AsyncAssertion
	cluster *cluster.Cluster
}

func (h hurried) Should(matcher OmegaMatcher, description ...any) bool {
	GinkgoHelper()
	defer h.cluster.Hurry(clockStep, simulatedPoll)()
	return h.AsyncAssertion.Should(matcher, description...)
}

func initialized(node v1.Node) bool { return !cloudprovider.NodeOf(&node).Initializing }

func (w *world) nodes(ctx context.Context) []v1.Node {
	GinkgoHelper()
	list, err := w.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	Expect(err).NotTo(HaveOccurred())
	return list.Items
}

// node gives a function that reads a Node, or nil if it does not exist.
func (w *world) node(ctx context.Context, name string) func() (*v1.Node, error) {
	return func() (*v1.Node, error) {
		node, err := w.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return node, err
	}
}

func (w *world) services() corev1.ServiceInterface { return w.client.CoreV1().Services(w.namespace) }

func (w *world) service(ctx context.Context, name string) func() (*v1.Service, error) {
	return func() (*v1.Service, error) { return w.services().Get(ctx, name, metav1.GetOptions{}) }
}

// createService makes a LoadBalancer on port 80, with Pods behind it on a simulated cluster.
func (w *world) createService(ctx context.Context, name string, changes ...func(*v1.Service)) {
	GinkgoHelper()
	svc := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: maps.Clone(w.Annotations)},
		Spec: v1.ServiceSpec{
			Type: v1.ServiceTypeLoadBalancer, Selector: backends.Selector(),
			Ports: []v1.ServicePort{{Name: "http", Port: 80}},
		},
	}
	for _, change := range changes {
		change(svc)
	}
	_, err := w.services().Create(ctx, svc, metav1.CreateOptions{})
	Expect(err).NotTo(HaveOccurred())
}

// expose makes a Service, and gives its address once it has one.
func (w *world) expose(ctx context.Context, name string, changes ...func(*v1.Service)) string {
	GinkgoHelper()
	w.createService(ctx, name, changes...)
	w.eventually(w.address(ctx, name)).Should(Not(BeEmpty()))
	address, err := w.address(ctx, name)()
	Expect(err).NotTo(HaveOccurred())
	return address
}

func (w *world) address(ctx context.Context, name string) func() (string, error) {
	return func() (string, error) {
		svc, err := w.service(ctx, name)()
		if err != nil || len(svc.Status.LoadBalancer.Ingress) == 0 {
			return "", err
		}
		ingress := svc.Status.LoadBalancer.Ingress[0]
		return ingress.IP + ingress.Hostname, nil
	}
}

func (w *world) editService(ctx context.Context, name string, change func(*v1.Service)) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		svc, err := w.service(ctx, name)()
		if err == nil {
			change(svc)
			_, err = w.services().Update(ctx, svc, metav1.UpdateOptions{})
		}
		return err
	})).To(Succeed())
}

func (w *world) deleteService(ctx context.Context, name string) {
	GinkgoHelper()
	Expect(w.services().Delete(ctx, name, metav1.DeleteOptions{})).To(Or(Succeed(), MatchError(apierrors.IsNotFound, "IsNotFound")))
	w.eventually(func() error {
		svc, err := w.service(ctx, name)()
		if apierrors.IsNotFound(err) {
			return nil
		}
		return errors.Join(err, errors.New("the Service still exists: "+svc.Status.String()))
	}).Should(Succeed())
}

// events gives a function that lists "Reason: message" for one object's Events.
func (w *world) events(ctx context.Context, namespace, name string) func() ([]string, error) {
	return func() ([]string, error) {
		list, err := w.client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		var lines []string
		for _, event := range list.Items {
			lines = append(lines, event.Reason+": "+event.Message)
		}
		return lines, err
	}
}

// clients gives two ranges from which the load balancers can be reached.
func (w *world) clients() (first, second netip.Prefix) {
	if w.Internal {
		return netip.MustParsePrefix("10.200.1.0/24"), netip.MustParsePrefix("10.200.2.0/24")
	}
	return netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.51.100.0/24")
}

func (w *world) reaches(name, port string) func() error {
	clients, _ := w.clients()
	return w.reachesFrom(clients, name, port)
}

func (w *world) reachesFrom(clients netip.Prefix, name, port string) func() error {
	return func() error {
		return w.cluster.TraceFrom(GinkgoT(), clients.Addr().Next(), w.namespace+"/"+name+":"+port).Err()
	}
}

// backends gives the Nodes behind the spec's only load balancer.
func (w *world) backends() []string {
	var names []string
	for _, lb := range w.cluster.Cloud().LoadBalancers() {
		for _, backend := range lb.Backends {
			names = append(names, backend.NodeName)
		}
	}
	slices.Sort(names)
	return names
}

func (w *world) leaks() []sim.Resource { return w.cluster.Leaks(GinkgoT()) }
