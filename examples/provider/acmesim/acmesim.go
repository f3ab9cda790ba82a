// Package acmesim simulates the Acme cloud for Isobar's test kit.
package acmesim

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"sync"

	"github.com/isobar-k8s/isobar/fake/sim"

	"example.com/provider/acme"
	"example.com/provider/acmeapi"
)

type cloud struct {
	*http.ServeMux
	world sim.World
	token string

	mu        sync.Mutex
	servers   map[string]acmeapi.Server
	lostZones map[string]bool
	balancers map[string]*acmeapi.Balancer
	routes    map[netip.Prefix]acmeapi.Route
	lastIP    netip.Addr
}

// New is the cloud's [sim.Driver].
func New(world sim.World) (sim.Cloud, error) {
	c := &cloud{
		ServeMux: http.NewServeMux(), world: world, token: rand.Text(), lastIP: netip.MustParseAddr("198.18.0.0"),
		servers: map[string]acmeapi.Server{}, lostZones: map[string]bool{},
		balancers: map[string]*acmeapi.Balancer{}, routes: map[netip.Prefix]acmeapi.Route{},
	}
	type none struct{}
	handle(c, sim.Method{Name: "ListServers"}, func(none) (all []acmeapi.Server) {
		for id := range c.servers {
			all = append(all, c.server(id))
		}
		return all
	})
	handle(c, sim.Method{Name: "GetBalancer"}, func(name string) *acmeapi.Balancer { return c.balancers[name] })
	handle(c, sim.Method{Name: "PutBalancer", Write: true}, c.putBalancer)
	handle(c, sim.Method{Name: "DeleteBalancer", Write: true}, func(name string) none { delete(c.balancers, name); return none{} })
	handle(c, sim.Method{Name: "ListRoutes"}, func(none) []acmeapi.Route { return slices.Collect(maps.Values(c.routes)) })
	handle(c, sim.Method{Name: "PutRoute", Write: true}, func(route acmeapi.Route) none { c.routes[route.Destination] = route; return none{} })
	handle(c, sim.Method{Name: "DeleteRoute", Write: true}, func(to netip.Prefix) none { delete(c.routes, to); return none{} })
	return c, nil
}

// handle sends a method through [sim.Serve], which counts it and injects faults.
func handle[In, Out any](c *cloud, method sim.Method, effect func(In) Out) {
	c.world.Calls.Declare(method)
	c.HandleFunc("POST /"+method.Name, func(w http.ResponseWriter, r *http.Request) {
		var in In
		if r.Header.Get("Authorization") != "Bearer "+c.token {
			http.Error(w, "wrong token", http.StatusUnauthorized)
			return
		}
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		out, err := sim.Serve(r.Context(), c.world.Calls, method.Name, func() (Out, error) {
			c.mu.Lock()
			defer c.mu.Unlock()
			return effect(in), nil
		})
		if injected, ok := errors.AsType[*sim.InjectedError](err); ok && injected.Code == "Conflict" {
			http.Error(w, err.Error(), http.StatusConflict)
		} else if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		} else {
			_ = json.NewEncoder(w).Encode(out) // It fails only if the caller has left.
		}
	})
}

func (c *cloud) server(id string) acmeapi.Server {
	server := c.servers[id]
	if c.lostZones[server.Zone] {
		server.State = "unknown"
	}
	return server
}

func (c *cloud) putBalancer(balancer acmeapi.Balancer) *acmeapi.Balancer {
	if old := c.balancers[balancer.Name]; old != nil {
		balancer.IP = old.IP
	} else {
		c.lastIP = c.lastIP.Next()
		balancer.IP = c.lastIP
	}
	c.balancers[balancer.Name] = &balancer
	return &balancer
}

func (c *cloud) Access() sim.Access {
	return sim.Access{Provider: "acme", Factory: acme.New, Config: fmt.Appendf(nil, "endpoint: %s\ntoken: %q\n", c.world.URL, c.token)}
}

func (c *cloud) Zones() (zones []string) {
	for i := range c.world.Zones {
		zones = append(zones, fmt.Sprint("north-", i+1))
	}
	return zones
}

func (c *cloud) Launch(serial int, zone, size string) (sim.Instance, error) {
	server := acmeapi.Server{
		ID: fmt.Sprint("srv-", serial), Name: fmt.Sprint("node-", serial), Zone: zone, Region: "north",
		Size: cmp.Or(size, "small"), State: "running", IP: netip.AddrFrom4([4]byte{10, 0, byte(serial >> 8), byte(serial)}),
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.servers[server.ID] = server
	return sim.Instance{ID: server.ID, NodeName: server.Name, Zone: zone, Type: server.Size, IP: server.IP}, nil
}

func (c *cloud) SetState(id string, state sim.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	server := c.servers[id]
	server.State = string(state)
	c.servers[id] = server
}

func (c *cloud) SetZoneReachable(zone string, reachable bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lostZones[zone] = !reachable
}
