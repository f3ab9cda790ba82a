//go:build peers

package gce_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/e2e/internal/peer"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// variedServices adds, to one of every kind, those whose resources differ in shape.
func variedServices() []*v1.Service {
	standard := newService("External", v1.ServiceExternalTrafficPolicyCluster)
	standard.Annotations["cloud.google.com/network-tier"] = "Standard"
	standard.Spec.SessionAffinity = v1.ServiceAffinityClientIP
	standard.Spec.LoadBalancerSourceRanges = []string{"10.0.0.0/8", "203.0.113.0/24"}
	standard.Spec.Ports = []v1.ServicePort{
		{Name: "a", Port: 54, Protocol: v1.ProtocolUDP}, {Name: "b", Port: 53, Protocol: v1.ProtocolUDP}, {Name: "c", Port: 500, Protocol: v1.ProtocolUDP},
	}

	shared := newService("Internal", v1.ServiceExternalTrafficPolicyCluster)
	shared.Annotations["cloud.google.com/load-balancer-backend-share"] = "true"
	shared.Annotations["networking.gke.io/internal-load-balancer-allow-global-access"] = "true"
	shared.Annotations["networking.gke.io/internal-load-balancer-subnet"] = gce.SpareSubnetwork
	for i, name := range []string{"a", "b", "c", "d", "e"} {
		shared.Spec.Ports = append(shared.Spec.Ports, v1.ServicePort{Name: name, Port: int32(81 + i)})
	}
	return append(everyKind(), standard, shared)
}

func TestTakeover(t *testing.T) {
	t.Parallel()
	c := cluster.Start(t, cluster.WithCloud(gce.Cloud()), cluster.ExternalCCM(), cluster.WithRoutes())
	u := newUser(t, c.Client())
	start := func(program string) *peer.Process {
		return peer.Command{Name: program, Args: managerFlags(c.Kubeconfig(t), c.CloudConfig(t)), Env: c.Environ(t)}.Start(t)
	}
	expectTraffic := func() {
		t.Helper()
		for _, target := range u.targets() {
			u.Eventually(func() error { return c.TraceFrom(t, netip.MustParseAddr(insider), target).Err() }).Should(Succeed())
		}
	}
	empty := ids(inventory(u, c))

	t.Log("upstream builds")
	upstream := start(upstreamProgram)
	u.awaitNodes(3)
	u.deploy(variedServices())
	expectTraffic()
	upstream.Kill()
	built, addresses, nodes := inventory(u, c), u.addresses(), u.nodes()

	t.Log("Isobar starts with the same flags, and then once more to finish whatever was left")
	c.ResetCalls()
	isobar := start("cloud-controller-manager")
	u.Eventually(u.services).Should(HaveEach(HaveField("Finalizers", ContainElement(HavePrefix("gke.networking.io/l4-")))))
	u.Expect(isobar.Stop()).To(BeZero())
	c.StartManager(t)
	c.Settle(t)

	// Upstream lets the health checks of all external Services reach only the IP
	// of the one that wrote this firewall last.
	for link, resource := range built {
		if strings.HasSuffix(link, "-node-http-hc") {
			u.Expect(resource).To(HaveKey("destinationRanges"))
			delete(resource, "destinationRanges")
		}
	}
	// Upstream writes its lists in a random order, which means nothing to the cloud.
	anyOrder := cmpopts.SortSlices(func(a, b any) bool { return fmt.Sprint(a) < fmt.Sprint(b) })
	u.Expect(inventory(u, c)).To(BeComparableTo(built, anyOrder))
	u.Expect(c.Calls().Writes).To(Equal(1), "%v", c.Calls().ByCall)
	u.Expect(u.addresses()).To(Equal(addresses))
	for i, node := range u.nodes() {
		u.Expect(node.Spec).To(Equal(nodes[i].Spec))
		u.Expect(node.Labels).To(Equal(nodes[i].Labels))
		u.Expect(node.Status.Addresses).To(Equal(nodes[i].Status.Addresses))
	}
	expectTraffic()

	t.Log("it maintains what it adopted")
	added := c.AddInstances(t, 1, sim.InstanceSpec{})[0]
	u.Eventually(c.Cloud().LoadBalancers).Should(HaveEach(HaveField("Backends", ContainElement(HaveField("NodeName", added.NodeName)))))

	t.Log("upstream can have it back, and recreates nothing either")
	u.awaitNodes(4)
	c.StopManager(t)
	kept := ids(inventory(u, c))
	upstream = start(upstreamProgram)
	upstream.Await(t, "a sync of each Service", func() bool {
		return strings.Count(upstream.Output(), `reason="EnsuredLoadBalancer"`) >= len(addresses)
	})
	upstream.Kill()
	u.Expect(ids(inventory(u, c))).To(Equal(kept))
	u.Expect(u.addresses()).To(Equal(addresses))

	t.Log("Isobar deletes it all")
	c.StartManager(t)
	// A Service deleted before its first sync would wait out the last leader's writes.
	c.Settle(t)
	u.deleteServices()
	for _, instance := range c.Instances() {
		c.TerminateInstance(t, instance.NodeName)
	}
	u.Eventually(func() map[string]any { return ids(inventory(u, c)) }).Should(Equal(empty))
}

func ids(resources map[string]map[string]any) map[string]any {
	byLink := map[string]any{}
	for link, resource := range resources {
		byLink[link] = resource["id"]
	}
	return byLink
}

// inventory gives every resource that a controller manager can write, by link.
// Each holds its ID, which a recreated one would not keep.
func inventory(u user, c *cluster.Cluster) map[string]map[string]any {
	u.t.Helper()
	simulator := gce.From(c.Cloud())
	collections := []string{"global/firewalls", "global/routes", "global/healthChecks", "global/httpHealthChecks"}
	for _, name := range []string{"addresses", "forwardingRules", "targetPools", "backendServices"} {
		collections = append(collections, "regions/"+gce.Region+"/"+name)
	}
	for _, zone := range simulator.Zones() {
		collections = append(collections, "zones/"+zone+"/instanceGroups")
	}
	client := oauth2.NewClient(u.t.Context(), simulator.OwnerCredentials())
	resources := map[string]map[string]any{}
	for _, collection := range collections {
		request, err := http.NewRequestWithContext(u.t.Context(), http.MethodGet, simulator.URL()+"/compute/v1/projects/"+gce.Project+"/"+collection, nil)
		u.Expect(err).NotTo(HaveOccurred())
		response, err := client.Do(request)
		u.Expect(response, err).To(HaveHTTPStatus(http.StatusOK))
		var list struct{ Items []map[string]any }
		u.Expect(json.NewDecoder(response.Body).Decode(&list)).To(Succeed())
		u.Expect(response.Body.Close()).To(Succeed())
		for _, item := range list.Items {
			resources[item["selfLink"].(string)] = item
		}
	}
	return resources
}
