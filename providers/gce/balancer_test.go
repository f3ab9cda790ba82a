package gce_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestResourcesHaveUpstreamsNamesAndMarks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	shared, mark := "k8s-"+clusterID+"-node", `{"kubernetes.io/service-name":"shop/web"}`
	named := func(edits ...edit) (string, string) {
		svc := w.ensure(service(edits...))
		return cloudprovider.LoadBalancerName(svc), ipOf(svc)
	}
	ext, ip := named(tcp(82, 80, 81, 443))
	extLocal, _ := named(local)
	in, _ := named(internal, tcp(1, 2, 3, 4, 5, 6))
	inLocal, _ := named(internal, local, sharing)
	inShared, _ := named(internal, sharing, sticky)

	w.Expect(w.names("global/firewalls")).To(ConsistOf(
		"k8s-fw-"+ext, "k8s-fw-"+extLocal, "k8s-fw-"+in, "k8s-fw-"+inLocal, "k8s-fw-"+inShared,
		shared+"-http-hc", "k8s-"+extLocal+"-http-hc", shared+"-hc", inLocal+"-hc"))
	w.Expect(w.names("global/httpHealthChecks")).To(ConsistOf(shared, extLocal))
	w.Expect(w.names("global/healthChecks")).To(ConsistOf(shared, inLocal))
	w.Expect(w.names(regional + "targetPools")).To(ConsistOf(ext, extLocal))
	w.Expect(w.names(regional + "backendServices")).To(ConsistOf(in, inLocal, "k8s-"+clusterID+"-internal-tcp-nmv1-1668fd70f588116e"))
	w.Expect(w.names("zones/us-central1-a/instanceGroups")).To(ConsistOf("k8s-ig--" + clusterID))
	w.Expect(w.names(regional + "addresses")).To(BeEmpty())

	w.Expect(w.get(regional + "forwardingRules/" + ext)).To(And(HaveKeyWithValue("description", mark), HaveKeyWithValue("portRange", "80-443")))
	w.Expect(w.get(regional + "forwardingRules/" + in)).To(HaveKeyWithValue("allPorts", true))
	w.Expect(w.get("global/firewalls/k8s-fw-" + ext)).To(And(
		HaveKeyWithValue("description", `{"kubernetes.io/service-name":"shop/web", "kubernetes.io/service-ip":"`+ip+`"}`),
		HaveKeyWithValue("destinationRanges", ConsistOf(ip)),
		HaveKeyWithValue("allowed", ConsistOf(HaveKeyWithValue("ports", ConsistOf("80-82", "443"))))))
	w.Expect(w.get("global/firewalls/" + shared + "-http-hc")).To(And(
		HaveKeyWithValue("description", `{"kubernetes.io/cluster-id":"`+clusterID+`"}`), Not(HaveKey("destinationRanges"))))
	w.Expect(w.get("global/httpHealthChecks/" + shared)).To(HaveKeyWithValue("description", `{"kubernetes.io/service-name":"`+shared+`"}`))
}

func TestOnlyAnEditThatReplacesARuleIsDisruptive(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := w.ensure(service(scheme))
		plan, err := w.sync(edited(svc, local, from("10.128.9.0/24", "2001:db8::/32")))
		w.Expect(plan.Changes(), err).NotTo(ContainElement(HaveField("Disruptive", true)))
		w.Expect(plan.Warnings()).To(ConsistOf(HaveField("Reason", "SourceRangeIgnored")))
		w.expectServing(svc, w.nodes)
		w.Expect(w.trace(svc, svc.Spec.Ports[0], "10.128.8.1").Err()).To(MatchError(ContainSubstring("firewall")))

		plan, err = w.sync(edited(svc, tcp(443)))
		w.Expect(plan.Changes(), err).To(ContainElement(And(HaveField("Disruptive", true), HaveField("Detail", ContainSubstring("443")))))
	})
}

func TestAPortChangeWhoseNewRuleFailsOnceKeepsItsIP(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := w.ensure(service(scheme))
		ip := ipOf(svc)
		w.fault(sim.Fault{Call: "forwardingRules.insert", Error: "QUOTA_EXCEEDED", Times: 1})
		w.Expect(w.syncOnly(edited(svc, tcp(443)))).To(And(advises("QUOTA_EXCEEDED", "quota"), MatchError(cloudprovider.ErrRefused)))

		svc.Status = v1.ServiceStatus{}
		w.restart()
		w.Expect(ipOf(w.ensure(service(scheme)))).NotTo(Equal(ip))
		w.Expect(ipOf(w.ensure(svc))).To(Equal(ip))
		w.expectServing(svc, w.nodes)
	})
}

func TestAUsersAddressIsUsedAndNeverReleased(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.ensure(service())
	ephemeral, mine := ipOf(svc), w.reserve("mine", "")

	counts := w.calls(func() {
		w.Expect(w.syncOnly(edited(svc, atIP("203.0.113.7")))).To(advises("203.0.113.7 is not a reserved", "gcloud"))
		w.Expect(w.syncOnly(edited(svc, atIP(mine), standard))).To(advises("PREMIUM", "network-tier"))
	})
	w.Expect(counts.Writes).To(BeZero())
	delete(svc.Annotations, "cloud.google.com/network-tier")

	w.fault(sim.Fault{Call: "forwardingRules.insert", Error: "invalid", Times: 1})
	w.Expect(w.syncOnly(svc)).NotTo(Succeed())
	w.Expect(ipOf(w.ensure(edited(svc, atIP(""))))).To(Equal(ephemeral), "a failed move can be taken back")

	w.Expect(ipOf(w.ensure(edited(svc, atIP(mine), withUDP)))).To(Equal(mine))
	w.fault(sim.Fault{Call: "forwardingRules.insert", Error: "invalid", Times: 1})
	w.Expect(w.syncOnly(edited(svc, atIP(""), tcp(443)))).NotTo(Succeed())
	w.Expect(ipOf(w.ensure(svc))).To(Equal(mine), "clearing the field keeps the IP")

	w.Expect(w.remove(svc)).To(Succeed())
	w.Expect(w.names(regional + "addresses")).To(ConsistOf("mine"))
}

func TestAnInternalIPCanBeAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.ensure(service(internal, atIP("10.128.7.7")))
	w.Expect(ipOf(svc)).To(Equal("10.128.7.7"))

	w.Expect(w.syncOnly(edited(svc, atIP("192.168.0.1")))).NotTo(Succeed())
	w.expectServing(svc, w.nodes)

	mine := w.reserve("mine", fmt.Sprintf(`,"addressType":"INTERNAL","subnetwork":%q`, w.sim.Subnetwork()))
	w.Expect(ipOf(w.ensure(edited(svc, atIP(mine))))).To(Equal(mine))
	w.Expect(w.syncOnly(edited(svc, withUDP))).To(advises("both TCP and UDP", "SHARED_LOADBALANCER_VIP"))
}

func TestDriftIsRepaired(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := w.ensure(service(scheme, local))
		name := cloudprovider.LoadBalancerName(svc)
		for _, drift := range []string{
			`{"disabled":true}`, `{"priority":2000}`, `{"targetTags":["other"]}`, `{"sourceTags":["other"]}`,
			`{"allowed":[{"IPProtocol":"udp","ports":["80"]}]}`, `{"allowed":[{"IPProtocol":"tcp"}]}`, `{"sourceRanges":["10.0.0.0/8"]}`,
		} {
			w.byHand(http.MethodPatch, "global/firewalls/k8s-fw-"+name, drift)
			w.Expect(w.changes(svc)).To(ConsistOf(HavePrefix("update firewall")), drift)
			w.ensure(svc)
		}
		checks, port := "global/httpHealthChecks/", `"port":1`
		ip := ipOf(svc)
		if w.byHand(http.MethodDelete, regional+"forwardingRules/"+name, ""); netip.MustParseAddr(ip).IsPrivate() {
			checks, port = "global/healthChecks/", `"httpHealthCheck":{"port":1}`
			defer func() { w.Expect(ipOf(svc)).To(Equal(ip)) }()
		}
		w.byHand(http.MethodPatch, checks+name, `{"checkIntervalSec":30,`+port+`}`)
		w.expectServing(w.ensure(svc), w.nodes)
		w.Expect(w.get(checks + name)).To(HaveKeyWithValue("checkIntervalSec", 30.0))
	})
}

func TestFirewallsThatUpstreamLeftAreCleanedUp(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.ensure(service(tcp(80, 81)))
	name := cloudprovider.LoadBalancerName(svc)
	w.byHand(http.MethodPatch, "global/firewalls/k8s-fw-"+name, `{"priority":999,"allowed":[{"IPProtocol":"tcp","ports":["81","80"]}]}`)
	w.Expect(w.changes(svc)).To(BeEmpty())

	w.byHand(http.MethodPost, "global/firewalls",
		fmt.Sprintf(`{"name":"k8s-fw-%s-deny","network":%q,"denied":[{"IPProtocol":"all"}],"sourceRanges":["0.0.0.0/0"]}`, name, w.sim.Network()))
	w.byHand(http.MethodPatch, "global/firewalls/k8s-"+clusterID+"-node-http-hc", `{"destinationRanges":["198.18.9.9"]}`)
	w.Expect(w.changes(svc)).To(ConsistOf(ContainSubstring("-deny"), ContainSubstring("destinations 198.18.9.9 -> none")))
	w.expectServing(w.ensure(svc), w.nodes)
}

func TestPlanningWritesNothingAndTheClusterIDIsAChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	configMaps := w.kube.CoreV1().ConfigMaps("kube-system")
	stored := func() map[string]string {
		configMap, err := configMaps.Get(w.ctx, "ingress-uid", metav1.GetOptions{})
		w.Expect(err).NotTo(HaveOccurred())
		return configMap.Data
	}
	w.Expect(configMaps.Delete(w.ctx, "ingress-uid", metav1.DeleteOptions{})).To(Succeed())
	w.kube.ClearActions()
	services := []*v1.Service{service(), service(internal)}
	counts := w.calls(func() {
		for _, svc := range services {
			w.Expect(w.changes(svc)[0]).To(HavePrefix("create ConfigMap kube-system/ingress-uid"))
			w.Expect(w.remove(svc)).To(Succeed())
		}
	})
	w.Expect(counts.Writes).To(BeZero())
	w.Expect(w.kube.Actions()).To(HaveEach(HaveField("GetVerb()", "get")))

	w.each(services, w.syncOnly)
	first := stored()
	w.Expect(first).To(And(HaveKeyWithValue("uid", MatchRegexp(`^[0-9a-f]{16}$`)), HaveKeyWithValue("provider-uid", first["uid"])))

	w.Expect(configMaps.Delete(w.ctx, "ingress-uid", metav1.DeleteOptions{})).To(Succeed())
	w.ensure(services[0])
	w.Expect(stored()).To(Equal(first), "a deleted ConfigMap comes back with the same ID")
}

func TestAPlanForAClusterIDThatLostTheRaceWritesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	configMaps := w.kube.CoreV1().ConfigMaps("kube-system")
	theirs, err := configMaps.Get(w.ctx, "ingress-uid", metav1.GetOptions{})
	w.Expect(configMaps.Delete(w.ctx, "ingress-uid", metav1.DeleteOptions{}), err).To(Succeed())
	plan, err := w.lbs.Plan(w.ctx, service(), w.nodes)
	w.Expect(configMaps.Create(w.ctx, theirs, metav1.CreateOptions{})).NotTo(BeNil())
	w.Expect(w.calls(func() { w.Expect(w.apply(plan, err)).To(MatchError(cloudprovider.ErrPending)) }).Writes).To(BeZero())
}

func TestABadServiceIsInvalidBeforeAnyWriteAndCanStillBeDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var odd []int32
	for port := range int32(101) {
		odd = append(odd, 2*port+1)
	}
	for message, edits := range map[string][]edit{
		`load-balancer-type: "INTERNAL" is not one of Internal`: {annotated("networking.gke.io/load-balancer-type", "INTERNAL")},
		`network-tier: "standard" is not one of Premium`:        {annotated("cloud.google.com/network-tier", "standard")},
		`global-access: "yes" is not one of true, false`:        {internal, annotated("networking.gke.io/internal-load-balancer-allow-global-access", "yes")},
		`subnet: "../a|b" is not`:                               {internal, annotated("networking.gke.io/internal-load-balancer-subnet", "../a|b")},
		`"10.0.0.0/33" is not a CIDR`:                           {from("10.0.0.0/33")},
		`hold no IPv4 range`:                                    {from("2001:db8::/32")},
		`loadBalancerIP: ".*" is not`:                           {atIP(".*")},
		`101 separate ports`:                                    {tcp(odd...)},
		`protocol SCTP`:                                         {func(svc *v1.Service) { svc.Spec.Ports[0].Protocol = v1.ProtocolSCTP }},
	} {
		svc := edited(w.ensure(service()), edits...)
		counts := w.calls(func() {
			w.Expect(w.syncOnly(svc)).To(And(MatchError(cloudprovider.ErrInvalid), MatchError(ContainSubstring(message))))
		})
		w.Expect(counts.Writes).To(BeZero())
		w.Expect(w.remove(svc)).To(Succeed())
		w.expectNoLeaks()
	}
	plan, err := w.sync(service(annotated("networking.gke.io/loadbalancer-type", "Internal")))
	w.Expect(plan.Warnings(), err).To(ConsistOf(HaveField("Message", ContainSubstring("did you mean networking.gke.io/load-balancer-type"))))
}

func TestOnlyTheTypeAnnotationThatDecidesIsChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.ensure(service(internal, annotated("cloud.google.com/load-balancer-type", "private")))
	w.Expect(svc.Finalizers).To(ConsistOf("gke.networking.io/l4-ilb-v1"))
}

func TestNodeTagsAreDiscovered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.Setting("node-tags"))
	retag := func(node cloudprovider.Node, tags ...string) {
		w.Expect(w.sim.EditInstance(node.Name, func(vm *simgce.Instance) { vm.Tags.Items = tags })).To(Succeed())
	}
	retag(w.nodes[1], "unrelated")
	svc := service()
	counts := w.calls(func() {
		w.Expect(w.syncOnly(svc)).To(And(advises("VM isobar-node-2", "node-tags"), Not(MatchError(cloudprovider.ErrInvalid))))
	})
	w.Expect(counts.Writes).To(BeZero())

	retag(w.nodes[1], "isobar", "isobar-node", "unrelated")
	firewall := "global/firewalls/k8s-fw-" + cloudprovider.LoadBalancerName(w.ensure(svc))
	w.Expect(w.get(firewall)).To(HaveKeyWithValue("targetTags", ConsistOf("isobar-node")))

	newcomer := w.addNodes(1, "")[0]
	retag(newcomer)
	plan, err := w.sync(svc)
	w.Expect(plan.Warnings(), err).To(ConsistOf(HaveField("Reason", "NodeTagMissing")), "firewalls that need no write hold nothing up")

	retag(newcomer, "isobar")
	w.provider.Instances().Lookup(w.ctx, w.nodes)
	plan, err = w.lbs.PlanBackends(w.ctx, svc, w.nodes)
	_, recheck := plan.Recheck()
	w.Expect(recheck, err).To(BeTrue(), "a new tag calls for a full plan")
	w.expectServing(w.ensure(svc), w.nodes)
}

func TestHealthCheckSourcesCanBeSet(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.options.HealthCheckSourceRanges = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	w.restart()
	w.ensure(service())
	w.Expect(w.get("global/firewalls/k8s-" + clusterID + "-node-http-hc")).To(HaveKeyWithValue("sourceRanges", ConsistOf("192.0.2.0/24")))
}

func TestTheTargetCanBeNamedOnTheService(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.options.ResourceAnnotations = true
	w.restart()
	svc, services := service(annotated("networking.gke.io/backend-service", "stale")), w.kube.CoreV1().Services("shop")
	w.Expect(services.Create(w.ctx, svc, metav1.CreateOptions{})).NotTo(BeNil())
	w.Expect(w.syncOnly(svc)).To(Succeed())
	stored, err := services.Get(w.ctx, svc.Name, metav1.GetOptions{})
	w.Expect(stored.Annotations, err).To(Equal(map[string]string{"networking.gke.io/target-pool": cloudprovider.LoadBalancerName(svc)}))
	w.Expect(w.changes(stored)).To(BeEmpty())
}

func TestServicesOfIngressGCEAreLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	finalized := func(finalizer string) edit { return func(svc *v1.Service) { svc.Finalizers = []string{finalizer} } }
	class := func(name string) edit { return func(svc *v1.Service) { svc.Spec.LoadBalancerClass = &name } }
	rbs := annotated("cloud.google.com/l4-rbs", "enabled")
	expectLeft := func(svc *v1.Service) {
		t.Helper()
		for _, step := range []func(*v1.Service) error{w.syncOnly, w.syncBackends, w.remove} {
			w.Expect(step(svc)).To(MatchError(cloudprovider.ErrHandledElsewhere))
		}
	}
	expectLeft(service(rbs))
	expectLeft(service(finalized("gke.networking.io/l4-netlb-v3")))
	expectLeft(service(internal, finalized("gke.networking.io/l4-ilb-v2")))
	expectLeft(service(class("networking.gke.io/l4-regional-external")))
	w.expectNoLeaks()

	ours := w.ensure(service(rbs, class("networking.gke.io/l4-regional-internal-legacy")))
	w.Expect(ours.Finalizers).To(ConsistOf("gke.networking.io/l4-ilb-v1"))
	ours.Spec.LoadBalancerClass = nil
	w.Expect(w.syncOnly(ours)).To(Succeed(), "ours makes way")
	w.expectNoLeaks()
	expectLeft(ours)

	old := w.ensure(service())
	w.options.RBSDefault = true
	w.restart()
	expectLeft(service())
	w.ensure(edited(old, tcp(443)))
}

func TestAlphaFeatures(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.Setting("alpha-features", "ILBSubsets", "SkipIGsManagement"))
	svc := service(internal)
	w.Expect(w.syncOnly(svc)).To(MatchError(cloudprovider.ErrHandledElsewhere))

	group := "zones/us-central1-a/instanceGroups/k8s-ig--" + clusterID + "-1"
	w.byHand(http.MethodPost, "zones/us-central1-a/instanceGroups", `{"name":"k8s-ig--`+clusterID+`-1"}`)
	w.byHand(http.MethodPost, group+"/addInstances", `{"instances":[{"instance":"zones/us-central1-a/instances/isobar-node-1"}]}`)
	svc.Finalizers = []string{"gke.networking.io/l4-ilb-v1"}
	w.expectServing(w.ensure(svc), w.nodes[:1])
	w.Expect(w.remove(svc)).To(Succeed())
	w.get(group)
}

func TestNetworks(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]simgce.Option{
		"links on another host": {simgce.LinkHost("compute.example.net")},
		"an auto-mode network":  {simgce.AutoNetwork(), simgce.Setting("subnetwork-name"), simgce.Setting("network-name")},
		"a legacy network":      {simgce.LegacyNetwork()},
		"bare names":            {simgce.SharedVPC(), simgce.Setting("subnetwork-name", "isobar"), simgce.Setting("network-name", "isobar")},
		"a project's number":    {simgce.Setting("subnetwork-name", "projects/"+simgce.ProjectNumber+"/"+regional+"subnetworks/isobar")},
		"FQDN Nodes":            {simgce.FQDNNodes()},
		"short pages":           {simgce.PageSize(1)},
		"no lists":              {simgce.Permissions(roleWithout("firewalls.list", "Rules.list", "Checks.list", "Services.list", "Pools.list")...)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, options...)
			services := []*v1.Service{w.ensure(service()), w.ensure(service(internal)), w.ensure(service(internal, local))}
			w.restart()
			w.Expect(w.calls(func() { w.each(services, w.syncBackends); w.each(services, w.syncOnly) }).Writes).To(BeZero())
			for _, svc := range services {
				w.expectServing(svc, w.nodes)
			}
			w.each(services, w.remove)
			w.expectNoLeaks()
		})
	}
	w := newWorld(t, simgce.Setting("subnetwork-name"))
	w.Expect(w.syncOnly(service(internal))).To(advises("no default subnet", "subnetwork-name"))
}

func TestOnASharedVPCOnlyADeniedFirewallIsLeftToTheAdmin(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.SharedVPC())
	w.fault(sim.Fault{Call: "firewalls.insert", Error: "rateLimitExceeded", Times: 2})
	svc := service()
	plan, err := w.sync(svc)
	w.Expect(plan.Warnings(), err).To(BeEmpty())
	w.expectServing(svc, w.nodes)

	w.fault(sim.Fault{Call: "firewalls.insert", Error: "quotaExceeded", Times: 1})
	w.Expect(w.syncOnly(service())).To(advises("quotaExceeded", "quota"))

	w.sim.Grant(roleWithout("firewalls.create", "firewalls.update", "firewalls.delete")...)
	plan, err = w.sync(service())
	w.Expect(plan.Warnings(), err).To(ConsistOf(And(
		HaveField("Reason", "LoadBalancerManualChange"),
		HaveField("Message", MatchRegexp(`gcloud compute firewall-rules create k8s-fw-a\w+ .*--allow tcp:80 .*--project isobar-host$`)))))
	w.Expect(w.remove(svc)).To(Succeed())
}

func TestTheAdminsCommandUndoesEveryDrift(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.SharedVPC())
	svc := w.ensure(service())
	w.sim.Grant(roleWithout("firewalls.update")...)
	w.inProject(simgce.HostProject, http.MethodPatch, "global/firewalls/k8s-fw-"+cloudprovider.LoadBalancerName(svc),
		`{"disabled":true,"priority":2000,"sourceTags":["other"]}`)
	plan, err := w.sync(svc)
	w.Expect(plan.Warnings(), err).To(ConsistOf(HaveField("Message", And(
		ContainSubstring(" --no-disabled "), ContainSubstring(" --priority 1000 "), ContainSubstring(" --source-tags '' ")))))
}
