package gce_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (w *world) ensureMany(count int, edits ...edit) []*v1.Service {
	w.t.Helper()
	services := make([]*v1.Service, count)
	for i := range services {
		services[i] = service(edits...)
	}
	w.each(services, w.syncOnly)
	return services
}

func TestANodeChangeCostsOneWritePerPoolAndOneForAllGroups(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.OperationTime(time.Millisecond))
	services := slices.Concat(w.ensureMany(20, external), w.ensureMany(20, internal))
	w.provider.Instances().Lookup(w.ctx, w.addNodes(1, ""))
	for _, nodes := range [][]cloudprovider.Node{w.nodes, w.nodes[1:]} {
		w.nodes = nodes
		counts := w.calls(func() { w.each(services, w.syncBackends) })
		w.Expect(counts.Writes).To(Equal(21))
		w.Expect(counts.ByCall).To(HaveLen(5), "two writes, their waits, and the group's members")
		for _, svc := range services {
			w.expectServing(svc, w.nodes)
		}
	}
	w.Expect(w.calls(func() { w.each(services, w.syncBackends) }).ByCall).To(BeEmpty())
}

func TestABurstOfServicesNeedsNoQuotaOfAddresses(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.ResourceQuota(simgce.StaticAddresses, 0))
	counts := w.calls(func() { w.expectServing(w.ensureMany(20)[0], w.nodes) })
	w.Expect(counts.Writes).To(Equal(20*3+2), "a pool, a rule and a firewall each, and the shared check with its firewall")
}

func TestZonesComeAndGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	all := w.nodes
	w.nodes = all[:1]
	services := []*v1.Service{w.ensure(service()), w.ensure(service(internal, withUDP)), w.ensure(service(internal, sharing))}
	for _, nodes := range [][]cloudprovider.Node{all, all[2:], nil, all[:2]} {
		w.nodes = nodes
		w.each(services, w.syncBackends)
		w.expectNoLeaks(services...)
		for _, svc := range services {
			if w.Expect(w.changes(svc)).To(BeEmpty()); len(nodes) > 0 {
				w.expectServing(svc, nodes)
			}
		}
	}
	w.nodes = nil
	w.Expect(w.syncOnly(service())).To(advises("no Node", "add a Node"))
}

func TestARecreatedVMReturnsToItsGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.ensure(service(internal))
	w.Expect(w.sim.RecreateInstance(w.nodes[0].Name)).To(Succeed())
	w.nodes[0].BootID = "second"
	w.Expect(w.syncBackends(svc)).To(Succeed())
	w.expectServing(svc, w.nodes)

	w.Expect(w.sim.RecreateInstance(w.nodes[1].Name)).To(Succeed())
	w.expectServing(w.ensure(svc), w.nodes)
}

func TestBadNodesDoNotHoldUpTheRest(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := w.ensure(service(scheme))
		added := w.addNodes(3, "us-central1-a")
		w.provider.Instances().Lookup(w.ctx, added)
		for _, node := range added[1:] {
			w.Expect(w.cloud.Fleet.SetState(node.Name, sim.Terminated)).To(Succeed())
		}
		good := slices.Clone(w.nodes[:4])
		w.nodes[3].ProviderID = ""
		w.nodes = append(w.nodes, cloudprovider.Node{Name: "laptop", ProviderID: "k3s://laptop"}, cloudprovider.Node{Name: "nowhere"})
		w.Expect(w.syncBackends(svc)).To(Succeed())
		w.expectServing(svc, good)
		w.Expect(w.changes(svc)).To(BeEmpty())
	})
}

func TestAVMThatAGroupRefusesIsAWarning(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc, good := w.ensure(service(internal)), slices.Clone(w.nodes)
	added := w.addNodes(2, "us-central1-a")
	w.Expect(w.sim.EditInstance(added[0].Name, func(vm *simgce.Instance) { vm.NetworkInterfaces[0].Subnetwork += "-other" })).To(Succeed())
	plan, err := w.sync(svc)
	w.Expect(plan.Warnings(), err).To(ConsistOf(HaveField("Message", ContainSubstring(added[0].Name))))
	w.expectServing(svc, append(good, added[1]))

	w.nodes[3].Labels = map[string]string{"cloud.google.com/gke-node-pool-subnet": "other"}
	w.Expect(w.changes(svc)).To(BeEmpty())
}

func TestManyVMsOfAnotherSubnetDoNotHoldUpAGroup(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addNodes(29, "us-central1-a")
	var good []cloudprovider.Node
	for i, node := range w.nodes {
		// These come first by name, so they would be the first in an empty group.
		if i >= 14 || !strings.Contains(node.ProviderID, "us-central1-a") {
			good = append(good, node)
			continue
		}
		w.Expect(w.sim.EditInstance(node.Name, func(vm *simgce.Instance) { vm.NetworkInterfaces[0].Subnetwork += "-other" })).To(Succeed())
	}
	svc := service(internal)
	plan, err := w.sync(svc)
	w.Expect(plan.Warnings(), err).To(ConsistOf(HaveField("Reason", "BackendRefused")))
	w.expectServing(svc, good)
}

func TestNodesOfWhichNoneHasAVMEmptyNoLoadBalancer(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := w.ensure(service(scheme))
		// Upstream does not read the project in a provider ID.
		for i := range w.nodes {
			w.nodes[i].ProviderID = strings.Replace(w.nodes[i].ProviderID, simgce.Project, simgce.ProjectNumber, 1)
		}
		w.restart()
		w.Expect(w.syncBackends(svc)).To(advises("no Node has a VM", "project-id"))
		w.Expect(w.syncOnly(svc)).To(advises("no Node has a VM", "project-id"))
		w.expectServing(svc, w.nodes)
	})
}

func TestAZonesOutageDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t, simgce.Setting("node-tags"))
		svc := w.ensure(service(scheme))
		w.Expect(w.cloud.Fleet.SetZoneReachable("us-central1-b", false)).To(Succeed())
		w.restart()
		w.addNodes(1, "us-central1-a")
		plan, err := w.sync(svc)
		w.Expect(texts(plan.Changes()), err).To(ConsistOf(HaveSuffix("(add isobar-node-4)")))
		w.Expect(w.cloud.Fleet.SetZoneReachable("us-central1-b", true)).To(Succeed())
		w.expectServing(svc, w.nodes)
	})
}

func TestManyNodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.addNodes(1300, "us-central1-a")
	counts := w.calls(func() { w.expectCount(w.ensure(service()), 1303) })
	w.Expect(counts.ByCall).To(And(HaveKeyWithValue("targetPools.addInstance", 2), HaveKeyWithValue("instances.list", 3)))
	w.expectCount(w.ensure(service(internal)), 1002)
}

func (w *world) expectCount(svc *v1.Service, backends int) {
	w.t.Helper()
	balancers := w.cloud.LoadBalancers()
	at := slices.IndexFunc(balancers, func(lb sim.LoadBalancer) bool { return lb.Address == ipOf(svc) })
	w.Expect(balancers[at].Backends).To(HaveLen(backends))
}

func TestSharedPartsGoWithTheirLastUser(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t, simgce.ErrorsInOperations(), simgce.OperationTime(time.Millisecond))
		services := w.ensureMany(10, scheme, sharing)

		// After a restart only the cloud knows the other users, and says so inside an operation.
		w.restart()
		w.Expect(w.remove(services[0])).To(Succeed())
		w.expectServing(services[1], w.nodes)
		plan, err := w.lbs.PlanDelete(w.ctx, services[0])
		w.Expect(plan.Changes(), err).To(BeEmpty())

		w.each(services[1:], w.remove)
		w.expectNoLeaks()
	})
}

func TestASharedPartStaysForAServiceThatIsOnlyPlanned(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		leaving, coming := w.ensure(service(scheme)), service(scheme)
		deletion, err := w.lbs.PlanDelete(w.ctx, leaving)
		w.Expect(err).NotTo(HaveOccurred())
		creation, err := w.lbs.Plan(w.ctx, coming, w.nodes)
		w.Expect(w.apply(deletion, err)).To(Succeed())
		w.Expect(creation.Apply(w.ctx)).To(Succeed())
		coming.Status.LoadBalancer = creation.Status()
		w.expectServing(coming, w.nodes)
	})
}

func TestAHalfMadeLoadBalancerIsDeletedWhateverTheServiceNowSays(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := service(scheme, local, withUDP)
		w.fault(sim.Fault{Call: "forwardingRules.insert", Error: "quotaExceeded"})
		w.Expect(w.syncOnly(svc)).NotTo(Succeed())
		w.Expect(w.names("global/firewalls")).To(HaveLen(2))

		w.restart()
		svc.Annotations, svc.Finalizers, svc.Spec = nil, nil, v1.ServiceSpec{Type: v1.ServiceTypeClusterIP}
		w.Expect(w.remove(svc)).To(Succeed())
		w.expectNoLeaks()
	})
}

func TestADeletionIsFinishedWithoutThePermissionsOfTheOtherScheme(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.Permissions(roleWithout("regionBackendServices.get", "regionBackendServices.list")...))
	svc := w.ensure(service())
	// Older versions of upstream give an external Service no finalizer of the provider.
	svc.Finalizers = nil
	w.fault(sim.Fault{Call: "targetPools.delete", Error: "invalid", Times: 1})
	w.Expect(w.remove(svc)).NotTo(Succeed())
	w.Expect(w.remove(svc)).To(Succeed())
	w.expectNoLeaks()
}

func TestAPartThatSomeoneElseUsesHoldsUpTheDeletion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.ErrorsInOperations())
	svc := w.ensure(service())
	w.byHand(http.MethodPost, regional+"forwardingRules",
		`{"name":"theirs","portRange":"22","target":"`+regional+`targetPools/`+cloudprovider.LoadBalancerName(svc)+`"}`)
	w.Expect(w.remove(svc)).To(advises("theirs", "detach"))
	w.byHand(http.MethodDelete, regional+"forwardingRules/theirs", "")
	w.Expect(w.remove(svc)).To(Succeed())
	w.expectNoLeaks()
}

func TestACreateIsUnknownOnlyIfItCanStillLand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.OperationTime(20*time.Millisecond))
	for unknown, fault := range map[bool]sim.Fault{
		true:  {Call: "regionOperations.wait", Error: "forbidden"},
		false: {Call: "targetPools.insert", Error: "QUOTA_EXCEEDED"},
	} {
		w.fault(fault)
		w.Expect(w.syncOnly(service(local))).To(HaveField("CreateUnknown", unknown))
		w.cloud.Calls.ClearFaults()
	}
}

// The node controller may be off, and then nothing else looks the old Nodes up.
func TestANodeThatJoinsAfterALongCalmDisplacesNoOther(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := w.ensure(service(scheme))
		w.cloud.Clock.Advance(45 * time.Minute)
		w.addNodes(1, "")
		w.Expect(w.syncBackends(svc)).To(Succeed())
		w.expectServing(svc, w.nodes)
	})
}

func TestAPauseDuringALookupDisplacesNoNode(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := w.ensure(service(scheme))
		w.addNodes(1, "")
		w.Expect(w.cloud.Calls.AddFault(sim.Fault{Call: sim.AnyCall, Times: 1, OnHit: func() { w.cloud.Clock.Advance(time.Hour) }})).To(Succeed())
		w.Expect(w.syncBackends(svc)).To(Succeed())
		w.expectServing(svc, w.nodes)
	})
}

func TestAKnownGroupIsReadOnceForAChangeOfNodes(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.ensure(service(internal))
	w.addNodes(1, "")
	counts := w.calls(func() { w.Expect(w.syncBackends(svc)).To(Succeed()) })
	w.Expect(counts.ByCall).To(HaveKeyWithValue("instanceGroups.listInstances", 1))
	w.expectServing(svc, w.nodes)
}
