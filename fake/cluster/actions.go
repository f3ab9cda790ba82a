package cluster

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// AddInstances launches instances, and returns once their Nodes are registered.
// Those in a lost zone register when it is restored.
func (c *Cluster) AddInstances(t T, count int, spec sim.InstanceSpec) []sim.Instance {
	t.Helper()
	c.checkOpen(t)
	ctx, cancel := bounded()
	defer cancel()
	instances, err := c.engine.AddInstances(ctx, count, spec)
	check(t, err)
	return instances
}

// StopInstance stops the instance of a Node.
func (c *Cluster) StopInstance(t T, nodeName string) {
	t.Helper()
	c.checkOpen(t)
	check(t, c.engine.Fleet.SetState(nodeName, sim.Stopped))
}

// StartInstance starts the stopped instance of a Node.
func (c *Cluster) StartInstance(t T, nodeName string) {
	t.Helper()
	c.checkOpen(t)
	check(t, c.engine.Fleet.SetState(nodeName, sim.Running))
}

// TerminateInstance destroys the instance of a Node.
func (c *Cluster) TerminateInstance(t T, nodeName string) {
	t.Helper()
	c.checkOpen(t)
	check(t, c.engine.Fleet.SetState(nodeName, sim.Terminated))
}

// LoseZone begins an outage: the zone's Nodes fall silent, no packet reaches
// them, and the cloud's API cannot answer for them. They still exist.
func (c *Cluster) LoseZone(t T, zone string) {
	t.Helper()
	c.checkOpen(t)
	check(t, c.engine.Fleet.SetZoneReachable(zone, false))
}

// RestoreZone ends an outage.
func (c *Cluster) RestoreZone(t T, zone string) {
	t.Helper()
	c.checkOpen(t)
	check(t, c.engine.Fleet.SetZoneReachable(zone, true))
}

// AddFault makes cloud calls fail or stall. A call named api:VERB:RESOURCE,
// such as "api:patch:nodes/status", is a request to the API server instead, and
// its error a status reason such as "Conflict".
func (c *Cluster) AddFault(t T, fault sim.Fault) {
	t.Helper()
	c.checkOpen(t)
	check(t, c.engine.AddFault(fault))
}

// ClearFaults removes all faults, and releases the calls that they stall.
func (c *Cluster) ClearFaults() { c.engine.ClearFaults() }

// Advance moves the clock of the cloud and the controllers ahead, past retries,
// grace periods and audits. Heartbeats, timestamps, certificates and deadlines
// keep to real time, so nothing healthy changes. A negative duration fails the
// test when the cluster closes.
func (c *Cluster) Advance(d time.Duration) { c.engine.Clock.Advance(c.ahead(d)) }

// ahead gives a duration that the clock can move by, and blames any other on
// its caller's caller.
func (c *Cluster) ahead(d time.Duration) time.Duration {
	if d < 0 {
		_, file, line, _ := runtime.Caller(2)
		c.misuse.CompareAndSwap(nil, new(fmt.Errorf("%s:%d: the clock only moves ahead, and not by %s", filepath.Base(file), line, d)))
	}
	return max(d, 0)
}

// Hurry advances the clock by step once every real interval, until the returned
// function is called or the cluster closes. It lets a wait for a slow cloud end sooner.
func (c *Cluster) Hurry(step, interval time.Duration) (stop func()) {
	step = c.ahead(step)
	ctx, cancel := context.WithCancel(c.lifetime)
	var running sync.WaitGroup
	running.Go(func() {
		_ = wait.PollUntilContextCancel(ctx, interval, false, func(context.Context) (bool, error) { // It ends only with ctx.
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
// a moment. It waits for the calls under way, except those that a fault stalls
// for more than two minutes. Retries and grace periods do not count: see
// [Cluster.Advance].
func (c *Cluster) Settle(t T) {
	t.Helper()
	c.checkOpen(t)
	ctx, cancel := bounded()
	defer cancel()
	check(t, c.engine.Settle(ctx))
}

// StopManager stops the cloud controllers wherever they are, as a crash would.
func (c *Cluster) StopManager(t T) {
	t.Helper()
	c.checkOpen(t)
	check(t, c.engine.StopManager())
}

// StartManager starts the cloud controllers with no memory, after StopManager
// or with [ExternalCCM].
func (c *Cluster) StartManager(t T) {
	t.Helper()
	c.checkOpen(t)
	if !c.engine.SelectsCloudControllers() {
		check(t, errors.New("APIOnly or WithControllers has left no cloud controller to start; to start them later, use ExternalCCM"))
	}
	ctx, cancel := bounded()
	defer cancel()
	check(t, c.engine.StartManager(ctx))
}
