// Package simtest serves a simulated cloud with no cluster around it, for the
// tests of providers and of simulators.
package simtest

import (
	"errors"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Cloud is a running simulated cloud.
type Cloud struct {
	sim.Cloud
	sim.World
	Fleet *sim.Fleet
}

// Start serves the driver's cloud on loopback until the test ends. By default
// it has three zones, and every running instance passes every health check;
// adjust can change that.
func Start(tb testing.TB, driver sim.Driver, adjust ...func(*sim.World)) *Cloud {
	tb.Helper()
	server := httptest.NewUnstartedServer(nil)
	clock := &sim.Clock{}
	world := sim.World{
		URL:         "http://" + server.Listener.Addr().String(),
		ClusterName: "isobar",
		Zones:       3,
		Clock:       clock,
		Calls:       sim.NewCalls(clock),
		Probe:       func(string, sim.Probe) bool { return true },
	}
	tb.Cleanup(func() {
		world.Calls.ClearFaults()
		server.Close()
	})
	for _, change := range adjust {
		change(&world)
	}
	cloud, err := driver(world)
	if err != nil {
		tb.Fatalf("start the simulated cloud: %v", err)
	}
	server.Config.Handler = cloud
	server.Start()
	return &Cloud{Cloud: cloud, World: world, Fleet: sim.NewFleet(cloud, func(string) {})}
}

// ProviderConfig gives what the cloud's [sim.Access.Factory] needs. Its Client
// fails, so a test whose provider needs a cluster replaces it.
func (c *Cloud) ProviderConfig() cloudprovider.Config {
	noCluster := errors.New("this simulated cloud has no cluster")
	return cloudprovider.Config{
		File:         c.Access().Config,
		FileName:     "cloud.conf",
		ClusterName:  c.ClusterName,
		Client:       func(string) (kubernetes.Interface, error) { return nil, noCluster },
		ClientConfig: func(string) (*rest.Config, error) { return nil, noCluster },
		Clock:        c.Clock,
		ObserveCall:  func(cloudprovider.Call) {},
	}
}
