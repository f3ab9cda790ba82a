package gce_test

import (
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (w *world) setClusterID(id string) {
	w.t.Helper()
	w.Expect(w.kube.CoreV1().ConfigMaps("kube-system").Update(w.ctx, &v1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "ingress-uid"}, Data: map[string]string{"uid": id},
	}, metav1.UpdateOptions{})).NotTo(BeNil())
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
	for _, node := range w.nodes {
		w.Expect(w.kube.Tracker().Add(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: v1.NodeSpec{ProviderID: node.ProviderID}})).To(Succeed())
	}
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

func TestAnOrphanStaysOwnedUntilItsFirewallAndAddressAreGone(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		for _, call := range []string{"firewalls.delete", "addresses.delete"} {
			w := newWorld(t)
			w.ensure(service(scheme, withUDP))
			deleteListed := func() error {
				w.restart()
				lister := w.lbs.(cloudprovider.LoadBalancerLister)
				listed, err := lister.List(w.ctx)
				w.Expect(listed, err).To(ConsistOf(HaveField("Owned", true)), call)
				return w.apply(lister.PlanDeleteListed(w.ctx, listed[0]))
			}
			w.fault(sim.Fault{Call: call, Error: "forbidden", Times: 1})
			w.Expect(deleteListed()).NotTo(Succeed())
			w.Expect(deleteListed()).To(Succeed())
			w.expectNoLeaks()
		}
	})
}
