package cluster

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// AddInstances launches instances, and returns once their Nodes are registered.
func (c *Cluster) AddInstances(t T, count int, spec sim.InstanceSpec) []sim.Instance {
	t.Helper()
	ctx, cancel := bounded()
	defer cancel()
	instances, err := c.engine.AddInstances(ctx, count, spec)
	check(t, err)
	return instances
}

// StopInstance stops the instance of a Node.
func (c *Cluster) StopInstance(t T, nodeName string) {
	t.Helper()
	check(t, c.engine.Fleet.SetState(nodeName, sim.Stopped))
}

// StartInstance starts the stopped instance of a Node.
func (c *Cluster) StartInstance(t T, nodeName string) {
	t.Helper()
	check(t, c.engine.Fleet.SetState(nodeName, sim.Running))
}

// TerminateInstance destroys the instance of a Node.
func (c *Cluster) TerminateInstance(t T, nodeName string) {
	t.Helper()
	check(t, c.engine.Fleet.SetState(nodeName, sim.Terminated))
}

// LoseZone begins an outage: the zone's Nodes fall silent, no packet reaches
// them, and the cloud's API cannot answer for them. They still exist.
func (c *Cluster) LoseZone(t T, zone string) {
	t.Helper()
	check(t, c.engine.Fleet.SetZoneReachable(zone, false))
}

// RestoreZone ends an outage.
func (c *Cluster) RestoreZone(t T, zone string) {
	t.Helper()
	check(t, c.engine.Fleet.SetZoneReachable(zone, true))
}

// AddFault makes cloud calls fail or stall. A call named api:VERB:RESOURCE,
// such as "api:patch:nodes/status", is a request to the API server instead, and
// its error a status reason such as "Conflict".
func (c *Cluster) AddFault(t T, fault sim.Fault) {
	t.Helper()
	check(t, c.engine.AddFault(fault))
}

// ClearFaults removes all faults, and releases the calls that they stall.
func (c *Cluster) ClearFaults() { c.engine.ClearFaults() }

// Advance moves the clock of the cloud and the controllers ahead, past retries,
// grace periods and audits. Heartbeats, timestamps, certificates and deadlines
// keep to real time, so nothing healthy changes.
func (c *Cluster) Advance(d time.Duration) { c.engine.Clock.Advance(d) }

// Hurry advances the clock by step once every real interval, until the returned
// function is called. It lets a wait for a slow cloud end sooner.
func (c *Cluster) Hurry(step, interval time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		_ = wait.PollUntilContextCancel(ctx, interval, false, func(context.Context) (bool, error) { // It ends only by stop.
			c.Advance(step)
			return false, nil
		})
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// Settle returns once the cluster's own controllers have had nothing to do for
// a moment. Work that waits for the clock does not count: see [Cluster.Advance].
func (c *Cluster) Settle(t T) {
	t.Helper()
	ctx, cancel := bounded()
	defer cancel()
	check(t, c.engine.Settle(ctx))
}

// StopManager stops the cloud controllers wherever they are, as a crash would.
func (c *Cluster) StopManager(t T) {
	t.Helper()
	check(t, c.engine.StopManager())
}

// StartManager starts the cloud controllers with no memory, after StopManager
// or with [ExternalCCM].
func (c *Cluster) StartManager(t T) {
	t.Helper()
	ctx, cancel := bounded()
	defer cancel()
	check(t, c.engine.StartManager(ctx))
}
