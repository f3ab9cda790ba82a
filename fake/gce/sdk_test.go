package gce_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/api/googleapi"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// The SDK drops fields that it does not know, so a misspelt one would go unseen.
func TestRepliesHoldOnlyFieldsOfTheRealAPI(t *testing.T) {
	p := start(t, gce.AliasRanges(), gce.DualStack(), gce.ErrorsInOperations())
	p.do(externalBalancer("out")...)
	p.do(internalBalancer("in")...)
	p.do(firewall("f", "'allowed':[{'IPProtocol':'tcp'}]"),
		"POST "+inRegion+"/addresses {'name':'a'}",
		"POST global/routes {'name':'r','network':'"+network+"','destRange':'10.0.0.0/24','nextHopInstance':'"+node2+"'}",
		"DELETE global/healthChecks/in")
	check(t, p.Fleet.SetState("isobar-node-2", sim.Stopped))
	for request, message := range map[string]proto.Message{
		"GET /compute/v1/projects/" + gce.ProjectNumber: &computepb.Project{},
		"GET regions":                                              &computepb.RegionList{},
		"GET zones":                                                &computepb.ZoneList{},
		"GET aggregated/instances":                                 &computepb.InstanceAggregatedList{},
		"GET global/networks":                                      &computepb.NetworkList{},
		"GET global/firewalls":                                     &computepb.FirewallList{},
		"GET global/routes":                                        &computepb.RouteList{},
		"GET global/healthChecks":                                  &computepb.HealthCheckList{},
		"GET global/operations":                                    &computepb.OperationList{},
		"GET " + inRegion + "/subnetworks":                         &computepb.SubnetworkList{},
		"GET " + inRegion + "/addresses":                           &computepb.AddressList{},
		"GET " + inRegion + "/forwardingRules":                     &computepb.ForwardingRuleList{},
		"GET " + inRegion + "/targetPools":                         &computepb.TargetPoolList{},
		"GET " + inRegion + "/backendServices":                     &computepb.BackendServiceList{},
		"GET " + inZoneA + "/instanceGroups":                       &computepb.InstanceGroupList{},
		"POST " + inZoneA + "/instanceGroups/k8s-ig/listInstances": &computepb.InstanceGroupsListInstances{},
	} {
		if body := p.do(request).body; !strings.Contains(string(body), "https://") {
			t.Errorf("%s gave no resource: %s", request, body)
		} else if err := protojson.Unmarshal(body, message); err != nil {
			t.Errorf("%s: %v", request, err)
		}
	}
}

func TestInstanceFollowsTheFleet(t *testing.T) {
	p := start(t, gce.FQDNNodes(), gce.AliasRanges(), gce.LinkHost("compute.googleapis.com"))
	instances := client(p, compute.NewInstancesRESTClient)
	request := &computepb.GetInstanceRequest{Project: gce.ProjectNumber, Zone: zoneB, Instance: "isobar-node-2"}
	get := func() *computepb.Instance {
		instance, err := instances.Get(t.Context(), request)
		check(t, err)
		return instance
	}
	const node = "isobar-node-2." + zoneB + ".c." + gce.Project + ".internal"
	launched, _ := p.Fleet.Get(node)
	running := get()
	equal(t, "link", running.GetSelfLink(), "https://compute.googleapis.com/compute/v1/projects/"+gce.Project+"/"+node2)
	equal(t, "IP", running.GetNetworkInterfaces()[0].GetNetworkIP(), launched.IP)
	equal(t, "alias range", running.GetNetworkInterfaces()[0].GetAliasIpRanges()[0].GetIpCidrRange(), "100.96.1.0/24")

	check(t, p.Fleet.SetState(node, sim.Stopped))
	equal(t, "status when stopped", get().GetStatus(), "TERMINATED")
	equal(t, "external IP when stopped", get().GetNetworkInterfaces()[0].GetAccessConfigs()[0].GetNatIP(), "")

	check(t, p.simulator.EditInstance(node, func(vm *gce.Instance) { vm.Status = "SUSPENDED" }))
	equal(t, "edited status", get().GetStatus(), "SUSPENDED")
	check(t, p.simulator.RecreateInstance(node))
	equal(t, "has its old ID when recreated", get().GetId() == running.GetId(), false)

	check(t, p.Fleet.SetState(node, sim.Terminated))
	_, err := instances.Get(t.Context(), request)
	if refusal, ok := errors.AsType[*googleapi.Error](err); !ok || refusal.Code != http.StatusNotFound || !strings.HasSuffix(refusal.Message, node2+"' was not found") {
		t.Errorf("a deleted instance gave %v", err)
	}
}

func TestListsArePagedAndFiltered(t *testing.T) {
	p := start(t)
	p.launch(1100, zoneA)
	instances := client(p, compute.NewInstancesRESTClient)
	count := func(filter string) (found int) {
		for _, err := range instances.List(t.Context(), &computepb.ListInstancesRequest{Project: gce.Project, Zone: zoneA, Filter: &filter}).All() {
			check(t, err)
			found++
		}
		return found
	}
	equal(t, "instances", count(""), 1101)
	equal(t, "pages", p.Calls.Reset().ByCall["instances.list"], 3)
	equal(t, "by pattern", count("name eq isobar-node-(1|2|1...)"), 105)
	equal(t, "by AIP-160", count(`(name = "isobar-node-1") OR (networkInterfaces.networkIP = 10.128.0.9)`), 2)

	var zones []string
	request := &computepb.ListZonesRequest{Project: gce.Project, Filter: new("region eq .*/regions/" + gce.Region), MaxResults: new(uint32(2))}
	for zone, err := range client(p, compute.NewZonesRESTClient).List(t.Context(), request).All() {
		check(t, err)
		zones = append(zones, zone.GetName())
	}
	equal(t, "zones", zones, p.Cloud.Cloud.Zones())
}

func TestAggregatedListSpansZones(t *testing.T) {
	p := start(t, gce.PageSize(2))
	p.launch(2, zoneA)
	found := map[string]int{}
	for pair, err := range client(p, compute.NewInstancesRESTClient).AggregatedList(t.Context(), &computepb.AggregatedListInstancesRequest{Project: gce.Project}).All() {
		check(t, err)
		found[pair.Key] += len(pair.Value.GetInstances())
	}
	equal(t, "instances", found, "map[zones/us-central1-a:3 zones/us-central1-b:1 zones/us-central1-c:1]")
	equal(t, "pages", p.Calls.Counts().Reads, 3)
}

func TestGroupListsItsMembers(t *testing.T) {
	p := start(t, gce.PageSize(1))
	p.launch(1, zoneA)
	const group, node4 = inZoneA + "/instanceGroups/g", inZoneA + "/instances/isobar-node-4"
	p.do("POST "+inZoneA+"/instanceGroups {'name':'g'}", members(group+"/addInstances", node4, node1))
	check(t, p.Fleet.SetState("isobar-node-1", sim.Stopped))

	var listed []string
	for member, err := range client(p, compute.NewInstanceGroupsRESTClient).ListInstances(t.Context(), &computepb.ListInstancesInstanceGroupsRequest{
		Project: gce.Project, Zone: zoneA, InstanceGroup: "g",
		InstanceGroupsListInstancesRequestResource: &computepb.InstanceGroupsListInstancesRequest{InstanceState: new("ALL")},
	}).All() {
		check(t, err)
		listed = append(listed, member.GetInstance())
	}
	equal(t, "members", listed, []string{linkStart + node1, linkStart + node4})
	running := p.do("POST " + group + "/listInstances {'instanceState':'RUNNING'}")
	equal(t, "the first running member is the second", strings.Contains(string(running.body), node4), true)
}

func TestUnreachableZoneIsNeverEmpty(t *testing.T) {
	p := start(t)
	check(t, p.Fleet.SetZoneReachable(zoneB, false))
	for _, path := range []string{node2, "zones/" + zoneB + "/instances", "aggregated/instances"} {
		p.refuses("GET "+path, "503 backendError", zoneB)
	}
	var partial computepb.InstanceAggregatedList
	check(t, protojson.Unmarshal(p.do("GET aggregated/instances?returnPartialSuccess=true").body, &partial))
	equal(t, "unreachables", partial.GetUnreachables(), []string{"zones/" + zoneB})
	equal(t, "warning", partial.GetItems()["zones/"+zoneB].GetWarning().GetCode(), "UNREACHABLE")
	equal(t, "instances elsewhere", len(partial.GetItems()[inZoneA].GetInstances()), 1)

	check(t, p.Fleet.SetZoneReachable(zoneB, true))
	p.do("GET " + node2)
}

func TestPatchMergesAndUpdateReplaces(t *testing.T) {
	p := start(t)
	firewalls := client(p, compute.NewFirewallsRESTClient)
	allowed := []*computepb.Allowed{{IPProtocol: new("tcp"), Ports: []string{"80-82"}}}
	show := func() string {
		f, err := firewalls.Get(t.Context(), &computepb.GetFirewallRequest{Project: gce.Project, Firewall: "f"})
		check(t, err)
		return fmt.Sprint(f.GetPriority(), f.GetSourceRanges(), f.GetTargetTags(), f.GetNetwork())
	}
	p.await(firewalls.Insert(t.Context(), &computepb.InsertFirewallRequest{Project: gce.Project, FirewallResource: &computepb.Firewall{
		Name: new("f"), Network: new(network), Allowed: allowed, Priority: new(int32(0)), TargetTags: []string{"a", "b"},
	}}))
	equal(t, "inserted", show(), "0 [0.0.0.0/0] [a b]"+linkStart+network)

	p.await(firewalls.Patch(t.Context(), &computepb.PatchFirewallRequest{Project: gce.Project, Firewall: "f", FirewallResource: &computepb.Firewall{
		TargetTags: []string{"c"},
	}}))
	equal(t, "patched", show(), "0 [0.0.0.0/0] [c]"+linkStart+network)

	p.await(firewalls.Update(t.Context(), &computepb.UpdateFirewallRequest{Project: gce.Project, Firewall: "f", FirewallResource: &computepb.Firewall{
		Network: new(network), Allowed: allowed,
	}}))
	equal(t, "updated", show(), "1000 [0.0.0.0/0] []"+linkStart+network)
}

func TestBackendServiceNeedsItsFingerprint(t *testing.T) {
	p := start(t)
	p.do(internalBalancer("in")...)
	services := client(p, compute.NewRegionBackendServicesRESTClient)
	service, err := services.Get(t.Context(), &computepb.GetRegionBackendServiceRequest{Project: gce.Project, Region: gce.Region, BackendService: "in"})
	check(t, err)
	service.SessionAffinity = new("CLIENT_IP")
	p.await(services.Update(t.Context(), &computepb.UpdateRegionBackendServiceRequest{
		Project: gce.Project, Region: gce.Region, BackendService: "in", BackendServiceResource: service,
	}))

	const path = inRegion + "/backendServices/in"
	p.refuses("PATCH "+path+" {'fingerprint':'"+service.GetFingerprint()+"'}", "412 conditionNotMet", "fingerprint")
	p.refuses("PATCH "+path+" {'description':'d'}", "412 conditionNotMet", "fingerprint")
	change := "PATCH " + path + " {'protocol':'UDP','fingerprint':'" + p.do("GET "+path).Fingerprint + "'}"
	p.refuses(change, "400 invalid", "forwardingRules/in")
	p.do("DELETE "+inRegion+"/forwardingRules/in", change)
}

func TestWaitBlocksUntilTheOperationEnds(t *testing.T) {
	const takes = 1000 * time.Hour
	p := start(t, gce.OperationTime(takes))
	operation, err := client(p, compute.NewAddressesRESTClient).Insert(t.Context(), &computepb.InsertAddressRequest{
		Project: gce.Project, Region: gce.Region, AddressResource: &computepb.Address{Name: new("a")},
	})
	check(t, err)
	equal(t, "target", operation.Proto().GetTargetLink(), linkStart+inRegion+"/addresses/a")
	equal(t, "address meanwhile", p.do("GET "+inRegion+"/addresses/a").Status, "RESERVING")

	operations := client(p, compute.NewRegionOperationsRESTClient)
	// wait moves the clock on by step for as long as the call blocks.
	wait := func(step time.Duration) computepb.Operation_Status {
		status := make(chan computepb.Operation_Status)
		go func() {
			got, _ := operations.Wait(t.Context(), &computepb.WaitRegionOperationRequest{Project: gce.Project, Region: gce.Region, Operation: operation.Name()})
			status <- got.GetStatus()
		}()
		for {
			select {
			case got := <-status:
				return got
			case <-time.After(5 * time.Millisecond):
				p.Clock.Advance(step)
			}
		}
	}
	began := p.Clock.Now()
	equal(t, "first wait", wait(10*time.Second), "RUNNING")
	equal(t, "it lasted two minutes", p.Clock.Since(began) >= 2*time.Minute, true)
	p.Clock.Advance(takes)
	equal(t, "second wait", wait(0), "DONE")
	equal(t, "address", p.do("GET "+inRegion+"/addresses/a").Status, "RESERVED")
	equal(t, "writes", p.Calls.Counts().Writes, 1)
}

func TestErrorArrivesInsideTheOperation(t *testing.T) {
	p := start(t, gce.ErrorsInOperations())
	p.do(internalBalancer("in")...)
	operation, err := client(p, compute.NewHealthChecksRESTClient).Delete(t.Context(), &computepb.DeleteHealthCheckRequest{Project: gce.Project, HealthCheck: "in"})
	check(t, err)
	if refusal, ok := errors.AsType[*googleapi.Error](operation.Wait(t.Context())); !ok || refusal.Code != http.StatusBadRequest {
		t.Errorf("waiting gave %v, want a 400", refusal)
	}
	failure := operation.Proto().GetError().GetErrors()[0]
	equal(t, "code", failure.GetCode(), "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE")
	equal(t, "names the user", strings.Contains(failure.GetMessage(), "is already being used by 'projects/"+gce.Project+"/"+inRegion+"/backendServices/in'"), true)
	p.do("GET global/healthChecks/in")
}
