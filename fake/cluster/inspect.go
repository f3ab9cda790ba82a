package cluster

import (
	"net/netip"
	"time"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// Instances gives all instances, terminated ones too, in the order of their launch.
func (c *Cluster) Instances() []sim.Instance { return c.engine.Fleet.List() }

// Calls counts the cloud calls since the start or the last reset.
func (c *Cluster) Calls() sim.Counts { return c.engine.Calls.Counts() }

// ResetCalls gives the counts and sets them to zero.
func (c *Cluster) ResetCalls() sim.Counts { return c.engine.Calls.Reset() }

// CallLog gives the latest cloud calls, oldest first.
func (c *Cluster) CallLog() []sim.Record { return c.engine.Calls.Log() }

// Faults gives the faults that can still hit a call.
func (c *Cluster) Faults() []sim.Fault { return c.engine.Faults() }

// Trace follows a packet from the internet to "NAMESPACE/NAME:PORT" by the
// cloud's rules, and opens no socket. The port is a number or a name, with /UDP
// after it if need be. [sim.Trace.Err] tells whether the packet arrived.
func (c *Cluster) Trace(t T, target string) sim.Trace {
	t.Helper()
	return c.TraceFrom(t, netip.Addr{}, target)
}

// TraceFrom is Trace from the given source.
func (c *Cluster) TraceFrom(t T, source netip.Addr, target string) sim.Trace {
	t.Helper()
	c.checkOpen(t)
	ctx, cancel := bounded()
	defer cancel()
	trace, err := c.engine.Trace(ctx, target, source)
	check(t, err)
	return trace
}

// Leaks gives the cloud resources that no Service or Node accounts for.
func (c *Cluster) Leaks(t T) []sim.Resource {
	t.Helper()
	c.checkOpen(t)
	ctx, cancel := bounded()
	defer cancel()
	leaks, err := c.engine.Leaks(ctx)
	check(t, err)
	return leaks
}

// AssertNoLeaks settles the cluster, and fails the test if there are leaks.
// While they may belong to a deletion that is under way, it advances the clock
// to let that end, by five minutes at most.
func (c *Cluster) AssertNoLeaks(t T) {
	t.Helper()
	const step, limit = 15 * time.Second, 5 * time.Minute
	for waited := time.Duration(0); ; waited += step {
		c.Settle(t)
		// In this order, a deletion that ends in between is not taken for a leak.
		releasing, leaks := c.releasing(t), c.Leaks(t)
		if len(leaks) == 0 {
			return
		}
		if !releasing || waited == limit {
			t.Errorf("cluster: leaked cloud resources: %v", leaks)
			return
		}
		c.Advance(step)
	}
}

func (c *Cluster) releasing(t T) bool {
	t.Helper()
	ctx, cancel := bounded()
	defer cancel()
	releasing, err := c.engine.Releasing(ctx)
	check(t, err)
	return releasing
}
