package manager_test

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/cluster"
)

// These tests drive the controllers through a real API server, on the fake
// cloud, with a provider whose answers about instances they can replace.

type harness struct {
	*cluster.Cluster
	Gomega
	t *testing.T

	mu sync.Mutex
	// answers replace the cloud's by Node name, and under "*" for all others.
	answers map[string]cloudprovider.InstanceResult
	// recheck is the delay that every full plan asks for, unless it is zero.
	recheck atomic.Int64
}

func start(t *testing.T, options ...cluster.Option) *harness {
	t.Parallel()
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(30 * time.Second)
	g.SetDefaultEventuallyPollingInterval(2 * time.Millisecond)
	h := &harness{Gomega: g, t: t, answers: map[string]cloudprovider.InstanceResult{}}
	h.Cluster = cluster.Start(t, append(options, cluster.WrapProvider(h.script))...)
	return h
}

func (h *harness) script(factory cloudprovider.Factory) cloudprovider.Factory {
	return func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
		provider, err := factory(ctx, cfg)
		return scriptedProvider{provider, h}, err
	}
}

type scriptedProvider struct {
	cloudprovider.Interface
	h *harness
}

func (p scriptedProvider) Instances() cloudprovider.Instances { return p }
func (scriptedProvider) AllocatesPodCIDRs() bool              { return true }

func (p scriptedProvider) LoadBalancers() (cloudprovider.LoadBalancers, bool) {
	balancers, offered := p.Interface.LoadBalancers()
	return recheckingBalancers{balancers, balancers.(cloudprovider.LoadBalancerLister), &p.h.recheck}, offered
}

func (p scriptedProvider) Lookup(ctx context.Context, nodes []cloudprovider.Node) []cloudprovider.InstanceResult {
	results := p.Interface.Instances().Lookup(ctx, nodes)
	p.h.mu.Lock()
	defer p.h.mu.Unlock()
	for i, node := range nodes {
		for _, key := range []string{"*", node.Name} {
			if answer, ok := p.h.answers[key]; ok {
				results[i] = answer
			}
		}
	}
	return results
}

func (h *harness) answer(nodeName string, result cloudprovider.InstanceResult) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answers[nodeName] = result
}

func (h *harness) answerTruthfully() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.answers)
}

var notFound = cloudprovider.InstanceResult{Err: cloudprovider.InstanceNotFound}

// pass lets the time go by in the given number of steps, settling after each.
func (h *harness) pass(total time.Duration, steps int) {
	h.t.Helper()
	h.Settle(h.t)
	for range steps {
		h.Advance(total / time.Duration(steps))
		h.Settle(h.t)
	}
}

// addNode registers a Node that has no kubelet, and so is not Ready.
func (h *harness) addNode(name string, changes ...func(*v1.Node)) {
	h.t.Helper()
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, change := range changes {
		change(node)
	}
	_, err := h.Client().CoreV1().Nodes().Create(h.t.Context(), node, metav1.CreateOptions{})
	h.Expect(err).NotTo(HaveOccurred())
}

func tainted(node *v1.Node) {
	node.Spec.Taints = []v1.Taint{{Key: cloudprovider.UninitializedTaint, Effect: v1.TaintEffectNoSchedule}}
}

func withID(id string) func(*v1.Node) { return func(node *v1.Node) { node.Spec.ProviderID = id } }

// node gives nil for a Node that does not exist.
func (h *harness) node(name string) *v1.Node {
	h.t.Helper()
	node, err := h.Client().CoreV1().Nodes().Get(h.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	h.Expect(err).NotTo(HaveOccurred())
	return node
}

func (h *harness) nodes() []v1.Node {
	h.t.Helper()
	list, err := h.Client().CoreV1().Nodes().List(h.t.Context(), metav1.ListOptions{})
	h.Expect(err).NotTo(HaveOccurred())
	return list.Items
}

func (h *harness) initializing(name string) bool {
	return cloudprovider.NodeOf(h.node(name)).Initializing
}

func (h *harness) patchNode(name, patch string, subresources ...string) {
	h.t.Helper()
	_, err := h.Client().CoreV1().Nodes().Patch(h.t.Context(), name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, subresources...)
	h.Expect(err).NotTo(HaveOccurred())
}

func (h *harness) setReady(name string, status v1.ConditionStatus) {
	h.t.Helper()
	h.patchNode(name, `{"status":{"conditions":[{"type":"Ready","status":"`+string(status)+`"}]}}`, "status")
}

func (h *harness) addService(name string, changes ...func(*v1.Service)) {
	h.t.Helper()
	svc := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer, Ports: []v1.ServicePort{{Port: 80}}},
	}
	for _, change := range changes {
		change(svc)
	}
	_, err := h.Client().CoreV1().Services("default").Create(h.t.Context(), svc, metav1.CreateOptions{})
	h.Expect(err).NotTo(HaveOccurred())
}

// expose adds a Service and waits for its address.
func (h *harness) expose(name string) {
	h.t.Helper()
	h.addService(name)
	h.Eventually(h.service).WithArguments(name).Should(hasAddress)
	h.Settle(h.t)
}

var hasAddress = HaveField("Status.LoadBalancer.Ingress", Not(BeEmpty()))

// service gives nil for a Service that does not exist.
func (h *harness) service(name string) *v1.Service {
	h.t.Helper()
	svc, err := h.Client().CoreV1().Services("default").Get(h.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	h.Expect(err).NotTo(HaveOccurred())
	return svc
}

func (h *harness) patchService(name, patch string) {
	h.t.Helper()
	_, err := h.Client().CoreV1().Services("default").Patch(h.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	h.Expect(err).NotTo(HaveOccurred())
}

func (h *harness) deleteService(name string) {
	h.t.Helper()
	h.Expect(h.Client().CoreV1().Services("default").Delete(h.t.Context(), name, metav1.DeleteOptions{})).To(Succeed())
}

// expectEvent waits for an Event about the named object whose "Reason: message" matches.
func (h *harness) expectEvent(name, pattern string) {
	h.t.Helper()
	h.Eventually(func() ([]string, error) {
		list, err := h.Client().CoreV1().Events("").List(h.t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.name=" + name})
		var lines []string
		for _, event := range list.Items {
			lines = append(lines, event.Reason+": "+event.Message)
		}
		return lines, err
	}).Should(ContainElement(MatchRegexp(pattern)))
}

// backends gives the Nodes behind the only load balancer.
func (h *harness) backends() []string {
	var names []string
	for _, backend := range h.Cloud().LoadBalancers()[0].Backends {
		names = append(names, backend.NodeName)
	}
	slices.Sort(names)
	return names
}

func (h *harness) restart() {
	h.t.Helper()
	h.StopManager(h.t)
	h.StartManager(h.t)
}

// monitorPeriod is so long that only the test's clock starts a periodic pass.
const monitorPeriod = time.Minute

func slowMonitor(opts *manager.Options) { opts.Lifecycle.Period = monitorPeriod }
