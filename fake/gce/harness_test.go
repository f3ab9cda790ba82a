package gce_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	compute "cloud.google.com/go/compute/apiv1"
	"golang.org/x/oauth2"
	"google.golang.org/api/googleapi"
	"google.golang.org/api/option"

	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

const (
	zoneA = gce.Region + "-a"
	zoneB = gce.Region + "-b"
	// Partial URLs within the project.
	inRegion  = "regions/" + gce.Region
	inZoneA   = "zones/" + zoneA
	subnet    = inRegion + "/subnetworks/isobar"
	network   = "global/networks/isobar"
	node1     = inZoneA + "/instances/isobar-node-1"
	node2     = "zones/" + zoneB + "/instances/isobar-node-2"
	linkStart = "https://www.googleapis.com/compute/v1/projects/" + gce.Project + "/"
)

// project is a simulated cloud with one instance in each of three zones.
type project struct {
	*simtest.Cloud
	simulator *gce.Simulator
	tb        testing.TB
	token     oauth2.TokenSource
}

func start(tb testing.TB, options ...gce.Option) project {
	tb.Helper()
	return populate(tb, simtest.Start(tb, gce.Cloud(options...)))
}

func populate(tb testing.TB, cloud *simtest.Cloud) project {
	tb.Helper()
	simulator := gce.From(cloud.Cloud)
	p := project{Cloud: cloud, simulator: simulator, tb: tb, token: simulator.OwnerCredentials()}
	p.launch(3, "")
	return p
}

func (p project) launch(count int, zone string) {
	p.tb.Helper()
	for range count {
		_, err := p.Fleet.Add(sim.InstanceSpec{Zone: zone})
		check(p.tb, err)
	}
}

// client makes one of the SDK's clients.
func client[C io.Closer](p project, create func(context.Context, ...option.ClientOption) (C, error)) C {
	p.tb.Helper()
	made, err := create(p.tb.Context(), p.simulator.ClientOptions()...)
	check(p.tb, err)
	p.tb.Cleanup(func() { check(p.tb, made.Close()) })
	return made
}

// await fails the test unless a write of the SDK succeeds.
func (p project) await(operation *compute.Operation, err error) {
	p.tb.Helper()
	check(p.tb, err)
	check(p.tb, operation.Wait(p.tb.Context()))
}

// reply holds the fields that the tests read from any reply.
type reply struct {
	Name, ID, SelfLink, Status, Fingerprint, Address, IPAddress string
	Instances                                                   []string
	Size                                                        int
	Error                                                       struct {
		Errors []struct{ Code, Message string }
	}
	body []byte
}

// send makes a request such as "POST global/firewalls {…}", for what the SDK has
// no client or would not send. Single quotes in the body stand for double ones.
func (p project) send(request string) (reply, error) {
	p.tb.Helper()
	method, rest, _ := strings.Cut(request, " ")
	path, body, _ := strings.Cut(rest, " ")
	if !strings.HasPrefix(path, "/") {
		path = "/compute/v1/projects/" + gce.Project + "/" + path
	}
	sent, err := http.NewRequestWithContext(p.tb.Context(), method, p.URL+path, strings.NewReader(strings.ReplaceAll(body, "'", `"`)))
	check(p.tb, err)
	response, err := oauth2.NewClient(p.tb.Context(), p.token).Do(sent)
	check(p.tb, err)
	defer func() { check(p.tb, response.Body.Close()) }()
	if err := googleapi.CheckResponse(response); err != nil {
		return reply{}, err
	}
	var got reply
	got.body, err = io.ReadAll(response.Body)
	check(p.tb, cmp.Or(err, json.Unmarshal(got.body, &got)))
	return got, nil
}

// do sends requests that must be accepted, and gives the last reply.
func (p project) do(requests ...string) (last reply) {
	p.tb.Helper()
	for _, request := range requests {
		var err error
		if last, err = p.send(request); err != nil {
			p.tb.Fatalf("%s: %v", request, err)
		}
	}
	return last
}

// refuses checks that a request fails with a status and a reason, such as
// "404 notFound", and with a message that holds the text.
func (p project) refuses(request, statusAndReason, text string) {
	p.tb.Helper()
	_, err := p.send(request)
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok || fmt.Sprint(refusal.Code, " ", refusal.Errors[0].Reason) != statusAndReason || !strings.Contains(refusal.Message, text) {
		p.tb.Errorf("%.200s: got %v, want %s with %q", request, err, statusAndReason, text)
	}
}

// The requests that build an external and an internal load balancer.

func externalBalancer(name string) []string {
	return []string{
		"POST global/httpHealthChecks {'name':'" + name + "','port':10256,'requestPath':'/healthz'}",
		"POST " + inRegion + "/targetPools {'name':'" + name + "','instances':['/" + node1 + "','" + node2 + "'],'healthChecks':['global/httpHealthChecks/" + name + "']}",
		externalRule(name, name, "'portRange':'80'"),
	}
}

func externalRule(name, pool, fields string) string {
	return "POST " + inRegion + "/forwardingRules {'name':'" + name + "','target':'" + inRegion + "/targetPools/" + pool + "'," + fields + "}"
}

func internalBalancer(name string) []string {
	return []string{
		"POST global/healthChecks {'name':'" + name + "','type':'HTTP','httpHealthCheck':{'port':10256,'requestPath':'/healthz'}}",
		"POST " + inZoneA + "/instanceGroups {'name':'k8s-ig'}",
		members(inZoneA+"/instanceGroups/k8s-ig/addInstances", node1),
		backendService(name, name, "k8s-ig"),
		internalRule(name, name, "'ports':['80']"),
	}
}

func backendService(name, check, group string) string {
	return "POST " + inRegion + "/backendServices {'name':'" + name + "','loadBalancingScheme':'INTERNAL','protocol':'TCP'," +
		"'healthChecks':['global/healthChecks/" + check + "'],'backends':[{'group':'" + inZoneA + "/instanceGroups/" + group + "'}]}"
}

func internalRule(name, service, fields string) string {
	return "POST " + inRegion + "/forwardingRules {'name':'" + name + "','loadBalancingScheme':'INTERNAL','subnetwork':'" + subnet +
		"','backendService':'" + inRegion + "/backendServices/" + service + "'," + fields + "}"
}

func firewall(name, fields string) string {
	return "POST global/firewalls {'name':'" + name + "','network':'" + network + "'," + fields + "}"
}

func members(path string, instances ...string) string {
	return "POST " + path + " {'instances':[{'instance':'" + strings.Join(instances, "'},{'instance':'") + "'}]}"
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// equal compares values by how they print.
func equal(tb testing.TB, what string, got, want any) {
	tb.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		tb.Errorf("%s: got %v, want %v", what, got, want)
	}
}
