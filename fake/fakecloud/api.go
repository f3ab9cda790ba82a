package fakecloud

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/isobar-k8s/isobar/fake/internal/wire"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

const (
	read, write = false, true

	readLatency, writeLatency = 10 * time.Millisecond, 50 * time.Millisecond
	bucketSize, bucketRefill  = 100, 20
)

func (c *cloud) serveAPI() {
	handle(c, wire.ListZones, read, c.listZones)
	handle(c, wire.DescribeInstances, read, c.describeInstances)
	handle(c, wire.DescribeLoadBalancer, read, func(name string) (wire.Parts, error) { return c.partsOf(name), nil })
	handle(c, wire.ListLoadBalancers, read, func(rpc.None) ([]wire.Parts, error) { return c.allParts(), nil })
	handle(c, wire.CreateFirewall, write, c.firewalls.create)
	handle(c, wire.UpdateFirewall, write, c.firewalls.update)
	handle(c, wire.DeleteFirewall, write, c.firewalls.delete)
	handle(c, wire.CreatePool, write, c.pools.create)
	handle(c, wire.UpdatePool, write, c.pools.update)
	handle(c, wire.DeletePool, write, c.deletePool)
	handle(c, wire.CreateLoadBalancer, write, c.createBalancer)
	handle(c, wire.UpdateLoadBalancer, write, c.updateBalancer)
	handle(c, wire.DeleteLoadBalancer, write, c.balancers.delete)
	handle(c, wire.ListRoutes, read, c.listRoutes)
	handle(c, wire.CreateRoute, write, c.createRoute)
	handle(c, wire.DeleteRoute, write, c.deleteRoute)
}

// handle serves a method through the call log, under the cloud's lock.
func handle[In, Out any](c *cloud, method rpc.Method[In, Out], writes bool, effect func(In) (Out, error)) {
	declared := sim.Method{Name: string(method), Write: writes}
	if c.world.Realistic {
		declared.Latency, declared.Limits = readLatency, []sim.Limit{sim.TokenBucket(bucketSize, bucketRefill)}
		if writes {
			declared.Latency = writeLatency
		}
	}
	c.world.Calls.Declare(declared)
	method.Handle(c.Server, func(ctx context.Context, in In) (Out, error) {
		out, err := sim.Serve(ctx, c.world.Calls, declared.Name, func() (Out, error) {
			c.mu.Lock()
			defer c.mu.Unlock()
			return effect(in)
		})
		if injected, ok := errors.AsType[*sim.InjectedError](err); ok {
			err = refuse(injected.Code, "injected fault")
		} else if errors.Is(err, sim.ErrThrottled) {
			err = refuse(wire.Throttled, "%v", err)
		}
		return out, err
	})
}

// refuse takes any code that it does not know for a fault of the cloud's own.
func refuse(code, format string, args ...any) error {
	status := http.StatusInternalServerError
	switch code {
	case wire.Invalid, wire.QuotaExceeded:
		status = http.StatusBadRequest
	case wire.Forbidden:
		status = http.StatusForbidden
	case wire.NotFound:
		status = http.StatusNotFound
	case wire.AlreadyExists, wire.InUse:
		status = http.StatusConflict
	case wire.Throttled:
		status = http.StatusTooManyRequests
	case wire.Unavailable:
		status = http.StatusServiceUnavailable
	}
	return &rpc.Error{Status: status, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (c *cloud) listZones(rpc.None) ([]wire.Zone, error) {
	var zones []wire.Zone
	for _, name := range c.zones {
		zones = append(zones, wire.Zone{Name: name, Region: region})
	}
	return zones, nil
}

func (c *cloud) describeInstances(query wire.InstanceQuery) ([]wire.Instance, error) {
	if n := len(query.IDs) + len(query.Names); n > wire.MaxQuery {
		return nil, refuse(wire.Invalid, "a query takes at most %d IDs and names, not %d", wire.MaxQuery, n)
	}
	for _, name := range query.Names {
		query.IDs = append(query.IDs, c.idByName[name])
	}
	var found []wire.Instance
	for _, id := range query.IDs {
		if instance, exists := c.instances[id]; exists {
			if c.lostZones[instance.Zone] {
				instance.State = wire.Unknown
			}
			found = append(found, instance)
		}
	}
	return found, nil
}

// parts holds one kind of part by name. A stored part is replaced, never changed.
type parts[Part interface{ Metadata() wire.Meta }] map[string]*Part

func (p parts[Part]) create(part Part) (Part, error) {
	name := part.Metadata().Name
	if p[name] != nil {
		return part, refuse(wire.AlreadyExists, "%s exists", name)
	}
	p[name] = &part
	return part, nil
}

func (p parts[Part]) update(part Part) (Part, error) {
	if _, err := p.delete(part.Metadata().Name); err != nil {
		return part, err
	}
	return p.create(part)
}

func (p parts[Part]) delete(name string) (rpc.None, error) {
	if p[name] == nil {
		return rpc.None{}, refuse(wire.NotFound, "%s does not exist", name)
	}
	delete(p, name)
	return rpc.None{}, nil
}

func (p parts[Part]) addMeta(to map[string]wire.Meta) {
	for name, part := range p {
		to[name] = (*part).Metadata()
	}
}

func (c *cloud) partsOf(name string) wire.Parts {
	return wire.Parts{Meta: wire.Meta{Name: name}, Firewall: c.firewalls[name], Pool: c.pools[name], Balancer: c.balancers[name]}
}

func (c *cloud) allParts() []wire.Parts {
	metas := map[string]wire.Meta{}
	c.firewalls.addMeta(metas)
	c.pools.addMeta(metas)
	c.balancers.addMeta(metas)
	var all []wire.Parts
	for _, name := range slices.Sorted(maps.Keys(metas)) {
		found := c.partsOf(name)
		found.Meta = metas[name]
		all = append(all, found)
	}
	return all
}

func (c *cloud) deletePool(name string) (rpc.None, error) {
	if c.balancers[name] != nil {
		return rpc.None{}, refuse(wire.InUse, "pool %s is used by its load balancer", name)
	}
	return c.pools.delete(name)
}

func (c *cloud) createBalancer(balancer wire.Balancer) (wire.Balancer, error) {
	if c.pools[balancer.Name] == nil {
		return balancer, refuse(wire.NotFound, "pool %s does not exist", balancer.Name)
	}
	c.lastAddress = c.lastAddress.Next()
	balancer.Address = c.lastAddress
	return c.balancers.create(balancer)
}

func (c *cloud) updateBalancer(balancer wire.Balancer) (wire.Balancer, error) {
	if old := c.balancers[balancer.Name]; old != nil {
		balancer.Address = old.Address
	}
	return c.balancers.update(balancer)
}

func (c *cloud) listRoutes(rpc.None) ([]wire.Route, error) {
	var routes []wire.Route
	for _, destination := range slices.SortedFunc(maps.Keys(c.routes), netip.Prefix.Compare) {
		routes = append(routes, wire.Route{Destination: destination, InstanceID: c.routes[destination]})
	}
	return routes, nil
}

func (c *cloud) createRoute(route wire.Route) (rpc.None, error) {
	if instance, exists := c.instances[route.InstanceID]; !exists || instance.State == wire.Terminated {
		return rpc.None{}, refuse(wire.NotFound, "instance %s does not exist", route.InstanceID)
	}
	if target, taken := c.routes[route.Destination]; taken && target != route.InstanceID {
		return rpc.None{}, refuse(wire.AlreadyExists, "%s leads to %s", route.Destination, target)
	}
	c.routes[route.Destination] = route.InstanceID
	return rpc.None{}, nil
}

func (c *cloud) deleteRoute(destination netip.Prefix) (rpc.None, error) {
	if _, exists := c.routes[destination]; !exists {
		return rpc.None{}, refuse(wire.NotFound, "no route to %s", destination)
	}
	delete(c.routes, destination)
	return rpc.None{}, nil
}
