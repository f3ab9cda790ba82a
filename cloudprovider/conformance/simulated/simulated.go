// Package simulated makes a conformance harness, with every hook, out of a
// simulated cloud.
package simulated

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	kubefake "k8s.io/client-go/kubernetes/fake"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance"
	"github.com/isobar-k8s/isobar/fake/fakecloud"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
)

const instances = 3

// Cloud is what a harness must be told of a simulated cloud.
type Cloud struct {
	Driver sim.Driver
	// Factory, if set, gives the provider to check instead of the cloud's own.
	Factory func(sim.Access) cloudprovider.Factory
	// ProviderID gives the provider ID that an instance should get.
	ProviderID func(sim.Instance) string
	// MissingID is a well-formed instance ID that the cloud never hands out.
	MissingID string
	// Refusal is an error code that the provider does not retry by itself.
	Refusal string
	// Service becomes [conformance.Harness.Service].
	Service func(*v1.Service)
}

// Fake describes the fake cloud.
func Fake() Cloud {
	return Cloud{
		Driver:     fakecloud.Cloud(),
		ProviderID: func(instance sim.Instance) string { return "fake://" + instance.Zone + "/" + instance.ID },
		MissingID:  "vm-99999",
		Refusal:    "Unavailable",
	}
}

// Harness starts the cloud, with three instances, and its provider.
func (c Cloud) Harness(t *testing.T) conformance.Harness {
	t.Helper()
	cloud := simtest.Start(t, c.Driver)
	h := hooks(cloud, c.Refusal)
	h.Service = c.Service
	for range instances {
		instance, err := cloud.Fleet.Add(sim.InstanceSpec{})
		if err != nil {
			t.Fatal(err)
		}
		h.Instances = append(h.Instances, c.known(instance))
	}
	h.Missing = c.known(sim.Instance{ID: c.MissingID, NodeName: c.MissingID, Zone: cloud.Cloud.Zones()[0]})

	factory := cloud.Access().Factory
	if c.Factory != nil {
		factory = c.Factory(cloud.Access())
	}
	cfg, cluster := cloud.ProviderConfig(), clusterOf(h.Instances)
	cfg.Client = func(string) (kubernetes.Interface, error) { return cluster, nil }
	h.Restart = func() (cloudprovider.Interface, error) { return factory(t.Context(), cfg) }
	var err error
	if h.Provider, err = h.Restart(); err != nil {
		t.Fatalf("start the provider: %v", err)
	}
	return h
}

func (c Cloud) known(instance sim.Instance) conformance.Instance {
	return conformance.Instance{NodeName: instance.NodeName, ProviderID: c.ProviderID(instance), Zone: instance.Zone, InternalIP: instance.IP}
}

// clusterOf serves a provider that reads Nodes by itself.
func clusterOf(instances []conformance.Instance) kubernetes.Interface {
	var nodes []runtime.Object
	for _, instance := range instances {
		nodes = append(nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: instance.NodeName}, Spec: v1.NodeSpec{ProviderID: instance.ProviderID}})
	}
	return kubefake.NewSimpleClientset(nodes...)
}

func hooks(cloud *simtest.Cloud, refusal string) conformance.Harness {
	states := map[cloudprovider.InstanceState]sim.State{
		cloudprovider.InstanceRunning: sim.Running, cloudprovider.InstanceStopped: sim.Stopped, cloudprovider.InstanceDestroyed: sim.Terminated,
	}
	return conformance.Harness{
		Advance: cloud.Clock.Advance,
		Writes:  func() int { return cloud.Calls.Counts().Writes },
		Trace: func(packet conformance.Packet) ([]conformance.Arrival, error) {
			trace := cloud.Trace(sim.Packet{From: packet.From, Address: packet.Address, Port: packet.Port, Protocol: v1.ProtocolTCP})
			var arrivals []conformance.Arrival
			for _, arrival := range trace.Arrivals {
				arrivals = append(arrivals, conformance.Arrival{NodeName: arrival.NodeName, Port: arrival.Port})
			}
			return arrivals, trace.Err()
		},
		Resources: func() (names []string) {
			for _, resource := range cloud.Leaks(sim.Live{}) {
				names = append(names, resource.Kind+" "+resource.Name)
			}
			return names
		},
		Fail: func(pass int) (func(), error) {
			return cloud.Calls.ClearFaults, cloud.Calls.AddFault(sim.Fault{Call: sim.AnyCall, Error: refusal, Skip: pass})
		},
		Stall: func(onCall func()) (func(), error) {
			return cloud.Calls.ClearFaults, cloud.Calls.AddFault(sim.Fault{Call: sim.AnyCall, Delay: time.Hour, OnHit: onCall})
		},
		LoseZone: func(zone string) (func(), error) {
			// Restoring cannot fail for a zone that could be lost.
			return func() { _ = cloud.Fleet.SetZoneReachable(zone, true) }, cloud.Fleet.SetZoneReachable(zone, false)
		},
		SetState: func(nodeName string, state cloudprovider.InstanceState) error {
			return cloud.Fleet.SetState(nodeName, states[state])
		},
	}
}
