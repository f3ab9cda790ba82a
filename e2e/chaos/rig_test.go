package chaos

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/e2e/internal/backends"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	timeout, poll = time.Minute, 2 * time.Millisecond
	// step passes on the cluster's clock with each look.
	step = 2 * time.Second
)

// rig is a cluster under test.
type rig struct {
	*cluster.Cluster
	Gomega
	*breaches
	t        *testing.T
	witness  *witness
	services corev1.ServiceInterface
	// always must hold at every look.
	always func() error
}

func newRig(t *testing.T, cloud cloud, options ...cluster.Option) *rig {
	r := &rig{Gomega: NewWithT(t), breaches: &breaches{}, t: t}
	r.witness, r.always = newWitness(r.breaches), r.verdict
	r.Cluster = cluster.Start(t, append(options, cluster.WithCloud(cloud.driver()), cluster.WrapProvider(r.witness.watch))...)
	r.services = r.Client().CoreV1().Services("default")
	r.Expect(backends.Run(t.Context(), r.Client(), "default")).To(Succeed())
	r.startReferee()
	return r
}

// await runs the clock until the condition holds.
func (r *rig) await(what string, condition func() error) {
	r.t.Helper()
	r.Eventually(func() error {
		if err := r.always(); err != nil {
			return StopTrying("a promise was broken").Wrap(err)
		}
		err := condition()
		if err != nil {
			r.Advance(step)
		}
		return err
	}, timeout, poll).Should(Succeed(), what)
}

func (r *rig) create(name string, kind kind) {
	r.t.Helper()
	_, err := r.services.Create(r.t.Context(), &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: maps.Clone(kind.annotations)},
		Spec: v1.ServiceSpec{
			Type: v1.ServiceTypeLoadBalancer, Selector: backends.Selector(),
			Ports: []v1.ServicePort{{Name: "http", Port: 80}},
		},
	}, metav1.CreateOptions{})
	r.Expect(err).NotTo(HaveOccurred())
}

// get gives nil for a Service that does not exist.
func (r *rig) get(name string) *v1.Service {
	r.t.Helper()
	svc, err := r.services.Get(r.t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	r.Expect(err).NotTo(HaveOccurred())
	return svc
}

func (r *rig) edit(name string, change func(*v1.Service)) {
	r.t.Helper()
	r.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		svc := r.get(name)
		if svc == nil || svc.DeletionTimestamp != nil {
			return nil
		}
		change(svc)
		_, err := r.services.Update(r.t.Context(), svc, metav1.UpdateOptions{})
		return err
	})).To(Succeed())
}

func (r *rig) delete(name string) {
	r.t.Helper()
	if err := r.services.Delete(r.t.Context(), name, metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
		r.Expect(err).NotTo(HaveOccurred())
	}
}

// client is a source that every range in these tests admits.
func client(kind kind) netip.Addr {
	if kind.inside {
		return netip.MustParseAddr("10.128.9.9")
	}
	return netip.MustParseAddr("192.0.2.1")
}

func (r *rig) reach(name string, kind kind, port int32) error {
	return r.TraceFrom(r.t, client(kind), "default/"+name+":"+strconv.Itoa(int(port))).Err()
}

// inOrder checks a Service against the cloud by its traffic and its backends.
func (r *rig) inOrder(name string, kind kind) error {
	svc := r.get(name)
	switch {
	case svc == nil:
		return nil
	case svc.DeletionTimestamp != nil || len(svc.Status.Conditions) > 0:
		return fmt.Errorf("%s is being deleted or is failing: %v", name, svc.Status.Conditions)
	case svc.Spec.Type != v1.ServiceTypeLoadBalancer && len(svc.Finalizers) > 0:
		return fmt.Errorf("%s still has the finalizers %s", name, svc.Finalizers)
	case svc.Spec.Type != v1.ServiceTypeLoadBalancer:
		return nil
	}
	for _, port := range svc.Spec.Ports {
		if err := r.reach(name, kind, port.Port); err != nil {
			return fmt.Errorf("%s:%d: %w", name, port.Port, err)
		}
	}
	if len(svc.Spec.LoadBalancerSourceRanges) > 0 && r.Trace(r.t, fmt.Sprintf("default/%s:%d", name, svc.Spec.Ports[0].Port)).Err() == nil {
		return fmt.Errorf("%s admits a source outside its ranges", name)
	}
	return r.allBehind(cloudprovider.LoadBalancerName(svc), slices.DeleteFunc(r.Instances(), func(i sim.Instance) bool { return !i.Up() }))
}

func (r *rig) allBehind(balancer string, instances []sim.Instance) error {
	all := r.Cloud().LoadBalancers()
	at := slices.IndexFunc(all, func(lb sim.LoadBalancer) bool { return lb.Name == balancer })
	for _, instance := range instances {
		if at < 0 || !slices.ContainsFunc(all[at].Backends, func(b sim.Backend) bool { return b.NodeName == instance.NodeName }) {
			return fmt.Errorf("the load balancer %s lacks the backend %s", balancer, instance.NodeName)
		}
	}
	return nil
}

func (r *rig) allInOrder(kinds map[string]kind) (err error) {
	for name, kind := range kinds {
		err = errors.Join(err, r.inOrder(name, kind))
	}
	return err
}

func (r *rig) noLeaks() error {
	if leaks := r.Leaks(r.t); len(leaks) > 0 {
		return fmt.Errorf("leaked: %v", leaks)
	}
	return nil
}

// converge waits until all is in order and stays so while the clock jumps past
// every window and back-off, but not as far as an audit.
func (r *rig) converge(kinds map[string]kind) {
	r.t.Helper()
	all := func() error { return errors.Join(r.noLeaks(), r.allInOrder(kinds)) }
	r.await("convergence", all)
	r.Advance(5 * time.Minute)
	r.await("convergence after late effects", func() error {
		stop := r.Hurry(step/10, poll)
		r.Settle(r.t)
		stop()
		return all()
	})
}

// audit makes every Service's audit due, and counts the writes that follow.
func (r *rig) audit() int {
	r.t.Helper()
	r.ResetCalls()
	r.Advance(manager.DefaultOptions().Service.AuditPeriod)
	defer r.Hurry(step/10, poll)()
	r.Settle(r.t)
	return r.Calls().Writes
}
