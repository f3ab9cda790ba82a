package gce_test

import (
	"net/netip"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

const rules = inRegion + "/forwardingRules/"

func TestExternalIPSurvivesOnlyWhileReserved(t *testing.T) {
	p := start(t)
	p.do(externalBalancer("out")...)
	ip := p.do("GET " + rules + "out").IPAddress
	again := externalRule("out", "out", "'portRange':'81','IPAddress':'"+ip+"'")

	p.do(reserve + "{'name':'a','address':'" + ip + "'}")
	equal(t, "promoted address", p.do("GET "+inRegion+"/addresses/a").Status, "IN_USE")
	p.refuses(reserve+"{'name':'b','address':'"+ip+"'}", "400 invalid", "already reserved")
	p.do("DELETE " + rules + "out")
	p.refuses(externalRule("out", "out", "'networkTier':'STANDARD','IPAddress':'a'"), "400 invalid", "PREMIUM")
	p.do(again, "DELETE "+inRegion+"/addresses/a")
	equal(t, "demoted IP", p.do("GET "+rules+"out").IPAddress, ip)

	p.do("DELETE " + rules + "out")
	p.refuses(again, "400 invalid", "was not found")
	equal(t, "the lost IP came back", p.do(externalBalancer("out")[2], "GET "+rules+"out").IPAddress == ip, false)
}

func TestALegacyNetworkHasNoSubnetworksAndNoInternalAddresses(t *testing.T) {
	p := start(t, gce.LegacyNetwork())
	p.refuses("GET "+inRegion+"/subnetworks/isobar", "404 notFound", "")
	p.refuses(reserve+"{'name':'a','addressType':'INTERNAL'}", "400 invalid", "legacy")
	steps := internalBalancer("in")
	p.do(steps[:len(steps)-1]...)
	p.refuses(steps[len(steps)-1], "400 invalid", "legacy")
}

func TestRulesShareOnlyAReservedIP(t *testing.T) {
	p := start(t)
	p.do(externalBalancer("out")...)
	ip := p.do("GET " + rules + "out").IPAddress
	udp := externalRule("udp", "out", "'portRange':'80','IPProtocol':'UDP','IPAddress':'"+ip+"'")
	p.refuses(udp, "400 invalid", "in-use")
	p.do(reserve+"{'name':'a','address':'"+ip+"'}", udp)
	p.refuses(externalRule("overlap", "out", "'portRange':'79-81','IPAddress':'a'"), "400 invalid", "in-use")
	p.refuses("DELETE "+inRegion+"/addresses/a", "400 resourceInUseByAnotherResource", "")
	equal(t, "load balancers", len(p.LoadBalancers()), 1)

	p.do(internalBalancer("in")...)
	ip = p.do("GET " + rules + "in").IPAddress
	address := reserve + "{'addressType':'INTERNAL','subnetwork':'" + subnet + "','address':'" + ip + "',"
	second := internalRule("second", "in", "'ports':['81'],'IPAddress':'"+ip+"'")
	p.do(address + "'name':'plain'}")
	p.refuses(second, "400 invalid", "in-use")
	p.refuses(address+"'name':'twice'}", "409 alreadyExists", ip)
	p.do("DELETE "+inRegion+"/addresses/plain", address+"'name':'shared','purpose':'SHARED_LOADBALANCER_VIP'}", second)
}

func TestRecreatedInstanceLeavesItsGroupButNotItsPool(t *testing.T) {
	p := start(t)
	p.do(externalBalancer("out")...)
	p.do(internalBalancer("in")...)
	check(t, p.simulator.RecreateInstance("isobar-node-1"))
	equal(t, "group", p.do("GET "+inZoneA+"/instanceGroups/k8s-ig").Size, 0)

	check(t, p.Fleet.SetState("isobar-node-2", sim.Terminated))
	equal(t, "pool", len(p.do("GET "+inRegion+"/targetPools/out").Instances), 2)
	p.do(members(inRegion+"/targetPools/out/removeInstance", node2))
	equal(t, "pool after a removal", p.do("GET "+inRegion+"/targetPools/out").Instances, []string{linkStart + node1})
}

func TestInstanceIsInOneLoadBalancedGroup(t *testing.T) {
	p := start(t)
	p.do(internalBalancer("in")...)
	const other, refusal = inZoneA + "/instanceGroups/other", "400 instanceInMultipleLoadBalancedIgs"
	p.do("POST "+inZoneA+"/instanceGroups {'name':'other'}", members(other+"/addInstances", node1))
	p.refuses(backendService("second", "in", "other"), refusal, node1)
	p.do(members(other+"/removeInstances", node1), backendService("second", "in", "other"))
	p.refuses(members(other+"/addInstances", node1), refusal, node1)

	p.launch(1, zoneA)
	check(t, p.simulator.EditInstance("isobar-node-4", func(vm *gce.Instance) { vm.NetworkInterfaces[0].Subnetwork += "-2" }))
	p.refuses(members(inZoneA+"/instanceGroups/k8s-ig/addInstances", inZoneA+"/instances/isobar-node-4"), "400 wrongSubnetwork", "isobar-node-4")
}

func TestTraceFollowsRulesFirewallsAndHealth(t *testing.T) {
	p := populate(t, simtest.Start(t, gce.Cloud(), func(world *sim.World) {
		world.Probe = func(node string, probe sim.Probe) bool {
			return node == "isobar-node-1" && probe == sim.Probe{Port: 10256, Path: "/healthz"}
		}
	}))
	p.do(externalBalancer("out")...)
	p.do(internalBalancer("in")...)
	out, in := p.do("GET "+rules+"out").IPAddress, p.do("GET "+rules+"in").IPAddress
	trace := func(from, to string, port int32) sim.Trace {
		return p.Trace(sim.Packet{From: netip.MustParseAddr(from), Address: to, Port: port, Protocol: v1.ProtocolTCP})
	}
	drops := func(trace sim.Trace, text string) {
		t.Helper()
		if err := trace.Err(); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("want a drop with %q, got:\n%s", text, trace)
		}
	}
	const client = "203.0.113.7"
	drops(trace(client, "198.19.9.9", 80), "no forwarding rule")
	drops(trace(client, out, 81), "listener")
	drops(trace(client, in, 80), "outside its network")
	drops(trace(client, out, 80), "implied ingress rule")

	p.do(firewall("web", "'allowed':[{'IPProtocol':'tcp','ports':['80']}],'targetTags':['"+gce.NodeTag+"'],'destinationRanges':['"+out+"']"))
	drops(trace("10.128.0.4", in, 80), "implied ingress rule")
	equal(t, "arrivals with no healthy backend", trace(client, out, 80).Arrivals, "[{isobar-node-1 80 true} {isobar-node-2 80 true}]")

	p.do(firewall("checks", "'allowed':[{'IPProtocol':'tcp','ports':['10256']}],'sourceRanges':['35.191.0.0/16','209.85.0.0/16']"))
	equal(t, "arrivals", trace(client, out, 80).Arrivals, "[{isobar-node-1 80 true}]")
	equal(t, "load balancers", p.LoadBalancers(),
		"[{in internal "+in+" [{isobar-node-1 false}]} {out external "+out+" [{isobar-node-1 true} {isobar-node-2 false}]}]")

	p.do(firewall("block", "'denied':[{'IPProtocol':'all'}],'sourceRanges':['"+client+"']"))
	drops(trace(client, out, 80), "the firewall block denies")
	p.do("PATCH global/firewalls/block {'priority':1001}")
	check(t, trace(client, out, 80).Err())

	check(t, p.simulator.EditInstance("isobar-node-1", func(vm *gce.Instance) { vm.Tags.Items = nil }))
	drops(trace(client, out, 80), "to isobar-node-1")
	check(t, p.Fleet.SetState("isobar-node-1", sim.Stopped))
	check(t, p.Fleet.SetZoneReachable(zoneB, false))
	drops(trace(client, out, 80), "no running instance")
}

func TestLeaks(t *testing.T) {
	p := start(t)
	const name = "a0123456789abcdef0123456789abcde"
	p.do(externalBalancer(name)...)
	p.do(externalBalancer("foreign")...)
	p.do(firewall("k8s-fw-"+name, allowed), firewall("k8s-"+name+"-http-hc", allowed),
		"POST global/routes {'name':'isobar-1','description':'k8s-node-route','network':'"+network+"','destRange':'100.96.0.0/24','nextHopInstance':'"+node1+"'}")
	live := sim.Live{
		Services: []*v1.Service{{ObjectMeta: metav1.ObjectMeta{UID: "01234567-89ab-cdef-0123-456789abcdef"}}},
		Nodes: []*v1.Node{
			{ObjectMeta: metav1.ObjectMeta{Name: "isobar-node-1.c.internal"}, Spec: v1.NodeSpec{PodCIDRs: []string{"100.96.0.0/24"}}},
			{ObjectMeta: metav1.ObjectMeta{Name: "isobar-node-2"}},
		},
	}
	equal(t, "all alive", p.Leaks(live), "[]")
	equal(t, "without the Service", len(p.Leaks(sim.Live{Nodes: live.Nodes})), 5)
	equal(t, "without a Node", p.Leaks(sim.Live{Services: live.Services, Nodes: live.Nodes[1:]}),
		"[{targetPool member "+name+"/isobar-node-1} {route isobar-1}]")

	// Parts that the live Service's rule does not lead to.
	p.do(reserve+"{'name':'"+name+"'}", firewall("k8s-cid-node-hc", allowed), "POST "+inZoneA+"/instanceGroups {'name':'k8s-ig--cid'}")
	equal(t, "leftovers", p.Leaks(live), "[{address "+name+"} {instanceGroup k8s-ig--cid} {firewall k8s-cid-node-hc}]")
}
