// Package fakecloud simulates the cloud of the fake provider.
//
// It has one region of up to 26 zones. With realistic behaviour a read takes
// 10 ms and a write 50 ms, and each call has a bucket of 100 that refills at 20
// a second. Its reads never lag.
package fakecloud

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"sync"

	"github.com/isobar-k8s/isobar/fake"
	"github.com/isobar-k8s/isobar/fake/internal/wire"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

const (
	region      = "fake-1"
	maxZones    = 26
	defaultType = "fake.medium"
)

// Cloud gives the driver of the fake cloud.
func Cloud() sim.Driver {
	return func(world sim.World) (sim.Cloud, error) {
		if world.Zones < 1 || world.Zones > maxZones {
			return nil, fmt.Errorf("the fake cloud has 1 to %d zones, not %d", maxZones, world.Zones)
		}
		token := rand.Text()
		c := &cloud{
			Server: rpc.NewServer(token), world: world, token: token,
			instances: map[string]wire.Instance{}, idByName: map[string]string{}, lostZones: map[string]bool{},
			firewalls: parts[wire.Firewall]{}, pools: parts[wire.Pool]{}, balancers: parts[wire.Balancer]{},
			routes: map[netip.Prefix]string{},
			// This range is set aside for benchmarks, so it leads nowhere.
			lastAddress: netip.MustParseAddr("198.18.0.0"),
		}
		for i := range world.Zones {
			c.zones = append(c.zones, fmt.Sprintf("%s%c", region, 'a'+i))
		}
		c.serveAPI()
		return c, nil
	}
}

// DeleteFirewall removes a load balancer's firewall behind the controllers'
// back. It panics if running is not the fake cloud.
func DeleteFirewall(running sim.Cloud, name string) {
	c := running.(*cloud)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.firewalls, name)
}

type cloud struct {
	*rpc.Server
	world sim.World
	token string
	zones []string

	mu          sync.Mutex
	instances   map[string]wire.Instance
	idByName    map[string]string
	lostZones   map[string]bool
	firewalls   parts[wire.Firewall]
	pools       parts[wire.Pool]
	balancers   parts[wire.Balancer]
	routes      map[netip.Prefix]string
	lastAddress netip.Addr
}

func (c *cloud) Access() sim.Access {
	return sim.Access{
		Provider: fake.Name,
		Config:   fmt.Appendf(nil, "[Global]\nEndpoint = %s\nToken = %s\n", c.world.URL, c.token),
		Factory:  fake.New,
	}
}

func (c *cloud) Zones() []string { return c.zones }

func (c *cloud) Launch(serial int, zone, instanceType string) (sim.Instance, error) {
	if instanceType == "" {
		instanceType = defaultType
	}
	instance := wire.Instance{
		ID: fmt.Sprintf("vm-%05d", serial), Name: fmt.Sprintf("node-%d", serial), Zone: zone, Type: instanceType,
		IP: netip.AddrFrom4([4]byte{10, 0, byte(serial / 250), byte(serial%250 + 1)}), State: wire.Running,
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.instances[instance.ID], c.idByName[instance.Name] = instance, instance.ID
	return sim.Instance{ID: instance.ID, NodeName: instance.Name, Zone: zone, Type: instanceType, IP: instance.IP}, nil
}

func (c *cloud) SetState(id string, state sim.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	instance := c.instances[id]
	instance.State = wire.State(state)
	c.instances[id] = instance
}

func (c *cloud) SetZoneReachable(zone string, reachable bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lostZones[zone] = !reachable
}
