package gce_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (w *world) setClusterID(id string) {
	w.t.Helper()
	w.Expect(w.kube.CoreV1().ConfigMaps("kube-system").Update(w.ctx, &v1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "ingress-uid"}, Data: map[string]string{"uid": id},
	}, metav1.UpdateOptions{})).NotTo(BeNil())
}

func (w *world) registerNodes() {
	w.t.Helper()
	for _, node := range w.nodes {
		w.Expect(w.kube.Tracker().Add(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: v1.NodeSpec{ProviderID: node.ProviderID}})).To(Succeed())
	}
}

func TestAListedLoadBalancerIsOwnedOnlyOnEvidence(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	entry := func(owned bool, edits ...edit) cloudprovider.LoadBalancer {
		svc := w.ensure(service(edits...))
		return cloudprovider.LoadBalancer{
			Name: cloudprovider.LoadBalancerName(svc), Address: ipOf(svc), Owned: owned,
			Service: types.NamespacedName{Namespace: "shop", Name: "web"},
		}
	}
	w.registerNodes()
	ours := []cloudprovider.LoadBalancer{entry(true), entry(true, local, withUDP), entry(true, internal, local), entry(true, internal, sharing)}

	w.setClusterID("other")
	w.nodes = nil
	w.addNodes(1, "")
	foreign, unproven := entry(false), entry(false, local)
	w.setClusterID(clusterID)

	lister := w.lbs.(cloudprovider.LoadBalancerLister)
	w.Expect(lister.List(w.ctx)).To(ConsistOf(append(ours, unproven)))
	w.restart()
	lister = w.lbs.(cloudprovider.LoadBalancerLister)
	for _, lb := range ours {
		w.Expect(w.apply(lister.PlanDeleteListed(w.ctx, lb))).To(Succeed())
	}
	w.Expect(w.cloud.LoadBalancers()).To(ConsistOf(HaveField("Name", foreign.Name), HaveField("Name", unproven.Name)))
	w.Expect(w.cloud.Leaks(sim.Live{})).NotTo(ContainElement(HaveField("Name", ContainSubstring(clusterID))))

	w.sim.Grant(roleWithout("targetPools.list")...)
	w.Expect(lister.List(w.ctx)).Error().To(MatchError(cloudprovider.ErrNotPermitted))
}

func TestNodesAreListedOnlyWhereTheyAreTheEvidence(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	lister := w.lbs.(cloudprovider.LoadBalancerLister)
	nodeList := HaveField("GetResource().Resource", "nodes")
	w.ensure(service())
	w.Expect(lister.List(w.ctx)).To(HaveLen(1))
	w.Expect(w.kube.Actions()).NotTo(ContainElement(nodeList))

	w.ensure(service(local))
	w.Expect(lister.List(w.ctx)).To(HaveLen(2))
	w.Expect(w.kube.Actions()).To(ContainElement(And(nodeList, HaveField("ListOptions.Limit", BeNumerically(">", 0)))))
}

// deleteOrphans does what one run of the command does, in a new process.
func (w *world) deleteOrphans(live *v1.Service) error {
	if err := w.start(); err != nil {
		return err
	}
	lister := w.lbs.(cloudprovider.LoadBalancerLister)
	listed, err := lister.List(w.ctx)
	for _, lb := range listed {
		if lb.Owned && lb.Name != cloudprovider.LoadBalancerName(live) {
			err = errors.Join(err, w.apply(lister.PlanDeleteListed(w.ctx, lb)))
		}
	}
	return err
}

func TestAnOrphansCheckIsNotDeletedWhileItIsMarked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.OperationTime(20*time.Millisecond))
	// A change of scheme was cut short, and left a check without its pool.
	name := cloudprovider.LoadBalancerName(w.ensure(service(internal)))
	operation := w.byHand(http.MethodPost, "global/httpHealthChecks", `{"name":"`+name+`"}`)
	w.byHand(http.MethodPost, "global/operations/"+operation["name"].(string)+"/wait", "")
	w.Expect(w.deleteOrphans(service())).To(Succeed())
	w.expectNoLeaks()
}

func TestASecondRunFinishesAnOrphanWhereverTheFirstStopped(t *testing.T) {
	for name, edits := range map[string][]edit{
		"external": {withUDP}, "external Local": {local},
		"internal": {internal, withUDP}, "internal Local": {internal, local}, "shared backend": {internal, sharing},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.registerNodes()
			neighbour := w.ensure(service(append(edits, clusterWide)...))
			stops := func(fault sim.Fault) bool {
				w.ensure(service(edits...))
				w.fault(fault)
				err := w.deleteOrphans(neighbour)
				w.cloud.Calls.ClearFaults()
				w.Expect(w.deleteOrphans(neighbour)).To(Succeed(), "after %+v", fault)
				w.expectNoLeaks(neighbour)
				return err != nil
			}
			w.Expect(stops(sim.Fault{Call: "firewalls.delete", Error: "invalid"})).To(BeTrue())
			stops(sim.Fault{Call: "addresses.delete", Error: "invalid"})
			passed := 0
			for stops(sim.Fault{Call: sim.AnyCall, Error: "invalid", Skip: passed}) {
				passed++
			}
			w.Expect(passed).To(BeNumerically(">", 10))
			w.expectServing(neighbour, w.nodes)
		})
	}
}
