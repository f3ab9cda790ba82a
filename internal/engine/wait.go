package engine

import (
	"context"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	pollInterval = time.Millisecond
	// quietLooks in a row must find nothing to do. Each includes a request to
	// the API server, so the wait stretches on a busy machine as watches do.
	quietLooks = 12
	// stuckLooks in a row must find no progress where a stall keeps a worker busy.
	stuckLooks = 100
)

func initialized(node *v1.Node) bool { return !cloudprovider.NodeOf(node).Initializing }

// AddInstances launches instances and returns once their Nodes are registered.
func (c *Cluster) AddInstances(ctx context.Context, count int, spec sim.InstanceSpec) ([]sim.Instance, error) {
	if count < 1 || count > MaxNodes {
		return nil, fmt.Errorf("1 to %d instances can be added at once, not %d", MaxNodes, count)
	}
	if err := validateSpec(spec); err != nil {
		return nil, err
	}
	instances, err := c.launch(count, spec)
	if err != nil {
		return nil, err
	}
	return instances, c.awaitNodes(ctx, instances, func(*v1.Node) bool { return true })
}

func (c *Cluster) launch(count int, spec sim.InstanceSpec) ([]sim.Instance, error) {
	instances := make([]sim.Instance, count)
	for i := range instances {
		var err error
		if instances[i], err = c.Fleet.Add(spec); err != nil {
			return nil, err
		}
	}
	return instances, nil
}

func (c *Cluster) awaitNodes(ctx context.Context, instances []sim.Instance, done func(*v1.Node) bool) error {
	nodes := c.informers.Core().V1().Nodes().Lister()
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		for ; len(instances) > 0; instances = instances[1:] {
			if node, _ := nodes.Get(instances[0].NodeName); instances[0].Up() && (node == nil || !done(node)) {
				return false, nil
			}
		}
		return true, nil
	})
	if err != nil {
		return fmt.Errorf("wait for the Node %s: %w", instances[0].NodeName, err)
	}
	return nil
}

// Settle returns once no component of this process has work that is ready to
// do. Retries and grace periods that wait for the clock do not count, nor does a
// stall that would outlast the context.
func (c *Cluster) Settle(ctx context.Context) error {
	var quiet, stuck int
	var progress int64
	err := wait.PollUntilContextCancel(ctx, 2*pollInterval, true, func(ctx context.Context) (bool, error) {
		switch {
		case c.builtin.Idle() && c.managers.idle():
			quiet, stuck = quiet+1, 0
		case c.stalledBeyond(ctx) && progress == c.progress():
			quiet, stuck = 0, stuck+1
		default:
			quiet, stuck, progress = 0, 0, c.progress()
			return false, nil
		}
		return quiet >= quietLooks || stuck >= stuckLooks, c.client.CoreV1().RESTClient().Get().AbsPath("/version").Do(ctx).Error()
	})
	if faults := c.Faults(); err != nil && len(faults) > 0 {
		return fmt.Errorf("wait for the controllers to settle, which the fault on %q may prevent; clear it first: %w", faults[0].Call, err)
	} else if err != nil {
		return fmt.Errorf("wait for the controllers to settle: %w", err)
	}
	return nil
}

func (c *Cluster) stalledBeyond(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	stall := max(c.Calls.LongestStall(), c.apiCalls.LongestStall())
	return stall > 0 && stall > time.Until(deadline)
}

// progress changes with each cloud call and each stored object.
func (c *Cluster) progress() int64 {
	counts := c.Calls.Counts()
	return int64(counts.Reads+counts.Writes) + c.stored.Load()
}
