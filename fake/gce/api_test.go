package gce_test

import (
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

const (
	reserve = "POST " + inRegion + "/addresses "
	allowed = "'allowed':[{'IPProtocol':'tcp'}]"
)

func TestBadRequestsAreRefusedByName(t *testing.T) {
	p := start(t)
	p.do(externalBalancer("out")...)
	p.do(internalBalancer("in")...)
	const (
		unmodelled = "400 notSimulated"
		invalid    = "400 invalid"
		used       = "400 resourceInUseByAnotherResource"
		pool       = inRegion + "/targetPools/out"
		group      = inZoneA + "/instanceGroups/k8s-ig"
		route      = "POST global/routes {'name':'r','network':'" + network + "',"
	)
	for _, test := range []struct{ request, want, text string }{
		{"GET global/urlMaps/x", unmodelled, "global/urlMaps/x"},
		{"GET /compute/beta/projects/" + gce.Project, unmodelled, "/compute/beta"},
		{"POST " + node1 + "/reset", unmodelled, "reset"},
		{"GET global/firewalls?fields=items/name", unmodelled, "fields"},
		{"GET " + node1 + "?filter=x", unmodelled, "filter"},
		{reserve + "{'name':'a','prefixLength':24}", unmodelled, "prefixLength"},
		{externalRule("r", "out", "'ipProtocol':'TCP'"), unmodelled, "ipProtocol"},
		{reserve + "{'name':", invalid, "JSON"},
		{reserve + strings.Repeat(" ", 5<<20), invalid, "at most"},
		{reserve + "{'name':'Upper'}", invalid, "resource.name"},
		{reserve + "{'name':'" + strings.Repeat("a", 64) + "'}", invalid, "resource.name"},
		{"GET global/routes?maxResults=501", invalid, "maxResults"},
		{"GET global/routes?pageToken=x", invalid, "pageToken"},
		{"GET global/routes?filter=colour%3Dred", invalid, "colour"},
		{"DELETE global/routes/r?requestId=00000000-0000-0000-0000-000000000000", invalid, "requestId"},
		{"GET zones/us-central1-z/instances/x", invalid, "Unknown zone"},
		{"GET /compute/v1/projects/other/zones", "404 notFound", "projects/other"},

		{externalBalancer("out")[0], "409 alreadyExists", "httpHealthChecks/out"},
		{"DELETE global/httpHealthChecks/out", used, "is already being used by"},
		{"DELETE " + pool, used, "forwardingRules/out"},
		{"DELETE " + inRegion + "/backendServices/in", used, "forwardingRules/in"},
		{"DELETE " + group, used, "backendServices/in"},

		{externalRule("r", "none", "'portRange':'80'"), "404 notFound", "targetPools/none"},
		{externalRule("r", "out", "'ports':['80']"), invalid, "only portRange"},
		{externalRule("r", "out", "'portRange':'90-80'"), invalid, "90-80"},
		{externalRule("r", "out", "'IPAddress':'198.19.9.9'"), invalid, "was not found in region"},
		{internalRule("r", "in", "'ports':['1','2','3','4','5','6']"), invalid, "At most 5"},
		{internalRule("r", "in", "'ports':['1'],'allPorts':true"), invalid, "mutually exclusive"},
		{internalRule("r", "in", "'ports':['1'],'IPProtocol':'UDP'"), invalid, "protocol is TCP"},
		{internalRule("r", "in", "'ports':['1'],'IPAddress':'10.9.9.9'"), invalid, "outside the subnetwork"},
		{internalRule("r", "in", "'ports':['1'],'IPAddress':'10.128.0.2'"), invalid, node1},
		{reserve + "{'name':'a','address':'198.19.9.9'}", invalid, "not allocated to the project"},
		{reserve + "{'name':'a','addressType':'INTERNAL'}", invalid, "subnetwork must be specified"},

		{members(pool+"/addInstance", inZoneA+"/instances/none"), "404 notFound", "instances/none"},
		{members(pool+"/addInstance", "zones/europe-west1-b/instances/x"), invalid, "region"},
		{members(pool+"/removeInstance", node1, inZoneA+"/instances/none"), invalid, "instances/none"},
		{"POST " + pool + "/addHealthCheck {'healthChecks':[{'healthCheck':'global/httpHealthChecks/out'}]}", invalid, "Only one"},
		{"POST " + inRegion + "/targetPools {'name':'p','healthChecks':['global/healthChecks/in']}", invalid, "httpHealthChecks"},
		{members(group+"/addInstances", node1), "400 memberAlreadyExists", node1},
		{members(group+"/addInstances", node2), invalid, "zone"},
		{members(group+"/removeInstances", node1, node2), "400 memberNotFound", node2},
		{"PATCH global/healthChecks/in {'timeoutSec':9}", invalid, "timeoutSec"},

		{"POST global/firewalls {'name':'f'," + allowed + "}", "404 notFound", "networks/default"},
		{firewall("f", "'priority':1"), invalid, "allowed and denied"},
		{firewall("f", allowed+",'sourceRanges':['10.0.0.0/8','::/0']"), invalid, "IPv4 and IPv6"},
		{firewall("f", allowed+",'targetTags':['A']"), invalid, "targetTags"},
		{firewall("f", "'allowed':[{'IPProtocol':'tcp','ports':["+strings.Repeat("'1',", 100)+"'1']}]"), invalid, "At most 100"},
		{route + "'destRange':'10.128.1.0/24','nextHopInstance':'" + node1 + "'}", invalid, "hides"},
		{route + "'destRange':'10.0.0.0/24'}", invalid, "next hop"},
	} {
		p.refuses(test.request, test.want, test.text)
	}
	equal(t, "pool after the refusals", len(p.do("GET "+pool).Instances), 2)
	equal(t, "group after the refusals", p.do("GET "+group).Size, 1)
}

func TestTokenIsForOneRun(t *testing.T) {
	p := start(t)
	for _, token := range []oauth2.TokenSource{nil, start(t).token} {
		p.token = token
		p.refuses("GET "+node1, "401 authError", "credentials")
	}
}

func TestPermissionsCoverWhatAWriteUses(t *testing.T) {
	p := start(t, gce.Permissions("compute.targetPools.create", "compute.addresses.create"))
	controller := p
	controller.token = p.simulator.ControllerCredentials()
	pool := "POST " + inRegion + "/targetPools {'name':'p','instances':['" + node1 + "']}"
	controller.refuses(pool, "403 forbidden", "compute.instances.use")
	controller.do(reserve + "{'name':'a'}")
	controller.refuses(reserve+"{'name':'b','addressType':'INTERNAL'}", "403 forbidden", "createInternal")
	p.do("GET " + node1)
	equal(t, "denials", p.simulator.Denials(), "[{targetPools.insert compute.instances.use} {addresses.insert compute.addresses.createInternal}]")

	p.simulator.Grant("compute.targetPools.create", "compute.instances.use")
	controller.do(pool)
}

func TestSharedVPCKeepsFirewallsInTheHostProject(t *testing.T) {
	p := start(t, gce.SharedVPC())
	body := "global/firewalls {'name':'f','network':'" + p.simulator.Network() + "'," + allowed + "}"
	p.refuses("POST "+body, "400 invalid", "must be in the project")
	p.do("POST /compute/v1/projects/" + gce.HostProject + "/" + body)
	p.refuses("GET global/firewalls/f", "404 notFound", "")
}

func TestResourceQuota(t *testing.T) {
	p := start(t, gce.ResourceQuota(gce.StaticAddresses, 1))
	p.do(reserve + "{'name':'a'}")
	p.refuses(reserve+"{'name':'b'}", "403 quotaExceeded", "'STATIC_ADDRESSES' exceeded. Limit: 1.0")
	p.do("DELETE "+inRegion+"/addresses/a", reserve+"{'name':'b'}")
}

func TestRateQuotaRefillsEachMinute(t *testing.T) {
	p := start(t, gce.RateQuota(gce.RegionalReads, 2))
	p.Clock.Advance(p.Clock.Now().Truncate(time.Minute).Add(time.Minute).Sub(p.Clock.Now()))
	p.do("GET "+node1, "GET "+subnet)
	p.refuses("GET "+node1, "403 rateLimitExceeded", "regional reads")
	p.do("GET " + network)
	p.Clock.Advance(time.Minute)
	p.do("GET " + node1)
	equal(t, "throttled", p.Calls.Counts().Throttled, 1)
}

func TestFaults(t *testing.T) {
	p := start(t)
	fail := func(code string, timing sim.Timing) {
		check(t, p.Calls.AddFault(sim.Fault{Call: "addresses.insert", Error: code, Timing: timing, Times: 1}))
	}
	fail("rateLimitExceeded", sim.Before)
	p.refuses(reserve+"{'name':'a'}", "403 rateLimitExceeded", "Injected")
	fail("QUOTA_EXCEEDED", sim.Before)
	equal(t, "code in the operation", p.do(reserve + "{'name':'a'}").Error.Errors[0].Code, "QUOTA_EXCEEDED")
	p.refuses("GET "+inRegion+"/addresses/a", "404 notFound", "")

	// The reply is lost. The request ID makes it safe to ask again.
	const once = "POST " + inRegion + "/addresses?requestId=5b2f6a54-7c51-4c34-9b0c-0d6c7c1f0a11 {'name':'a'}"
	fail("backendError", sim.After)
	p.refuses(once, "503 backendError", "")
	first := p.do(once)
	p.do("DELETE " + inRegion + "/addresses/a")
	equal(t, "operation of a repeat", p.do(once).Name, first.Name)
	p.refuses("GET "+inRegion+"/addresses/a", "404 notFound", "")
}

// finish ends an operation by moving the clock on.
func (p project) finish(operation reply) reply {
	p.tb.Helper()
	p.Clock.Advance(time.Hour)
	return p.do("POST " + strings.TrimPrefix(operation.SelfLink, linkStart) + "/wait")
}

func TestRunningOperationsKeepOthersOut(t *testing.T) {
	p := start(t, gce.OperationTime(time.Hour))
	const notReady, healthCheck = "400 resourceNotReady", "global/httpHealthChecks/out"
	makeCheck, makePool := externalBalancer("out")[0], externalBalancer("out")[1]

	creating := p.do(makeCheck)
	p.refuses(makeCheck, "409 alreadyExists", "")
	p.refuses(makePool, notReady, healthCheck)
	p.refuses("DELETE "+healthCheck, notReady, healthCheck)
	p.finish(creating)

	deleting := p.do("DELETE " + healthCheck)
	p.do("GET " + healthCheck)
	p.refuses(makePool, notReady, healthCheck)
	p.finish(deleting)
	p.refuses("GET "+healthCheck, "404 notFound", "")
}

func TestOperationFailsOnWhatHappenedMeanwhile(t *testing.T) {
	p := start(t, gce.OperationTime(time.Hour))
	p.finish(p.do("POST " + inRegion + "/targetPools {'name':'p'}"))
	first := p.do(members(inRegion+"/targetPools/p/addInstance", node1))
	second := p.do(members(inRegion+"/targetPools/p/addInstance", node2))
	check(t, p.Fleet.SetState("isobar-node-2", sim.Terminated))
	equal(t, "errors of the first", p.finish(first).Error.Errors, "[]")
	equal(t, "code of the second", p.finish(second).Error.Errors[0].Code, "RESOURCE_NOT_FOUND")
	equal(t, "members", p.do("GET "+inRegion+"/targetPools/p").Instances, []string{linkStart + node1})
}

func TestRealisticOperationsTakeTime(t *testing.T) {
	p := populate(t, simtest.Start(t, gce.Cloud(), func(world *sim.World) { world.Realistic = true }))
	operation := p.do(firewall("f", allowed))
	equal(t, "status at first", operation.Status, "RUNNING")
	equal(t, "status later", p.finish(operation).Status, "DONE")
}

func TestTooManyZonesAreRefused(t *testing.T) {
	_, err := gce.Cloud()(sim.World{Zones: 5})
	equal(t, "error", err, "the region us-central1 offers 1 to 4 zones, not 5")
}
