package balancers

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/aws/internal/target"
	"github.com/isobar-k8s/isobar/providers/aws/internal/view"
)

// shareFor is how long a listing serves the plans of other Services.
const shareFor = 10 * time.Second

// memory is what one load balancer's plans leave for the next. Losing it costs
// only reads.
type memory struct {
	clock  clock.PassiveClock
	layout layout
	notes  lb.Notes

	// mu guards the times, which a plan's changes set.
	mu sync.Mutex
	// touched is the end of the last plan or change.
	touched time.Time
	// wrote is the last write that a full plan cannot check yet.
	wrote time.Time
	// waiting is the first of the failures that may only be AWS catching up.
	waiting time.Time
}

// layout is what a change of Nodes alone needs to know.
type layout struct {
	pools      []*target.Pool
	nodeLabels map[string]string
	nodeGroups secgroup.NodeGroups
}

func (l layout) built() bool {
	return len(l.pools) > 0 && !slices.ContainsFunc(l.pools, func(pool *target.Pool) bool { return pool.ID == "" })
}

// since gives the oldest read that a plan may share. A read never serves the
// same Service twice, so that a retry sees what has happened meanwhile.
func (m *memory) since() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.MaxFunc([]time.Time{m.touched, m.clock.Now().Add(-shareFor)}, time.Time.Compare)
}

func (m *memory) touch() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.touched = m.clock.Now()
}

// unsettled gives the time until reads can be trusted to show the last write.
func (m *memory) unsettled() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.wrote.Add(view.Lag).Sub(m.clock.Now())
}

// follow makes the memory hear how each of a plan's changes ends. Applied, if
// not nil, runs once all have succeeded.
func (m *memory) follow(plan *cloudprovider.Plan, full bool, applied func()) {
	var left atomic.Int64
	finish := func() {
		if left.Add(-1) > 0 {
			return
		}
		m.mu.Lock()
		m.waiting = time.Time{}
		m.mu.Unlock()
		if applied != nil {
			applied()
		}
	}
	left.Store(int64(len(plan.Changes())) + 1)
	defer finish()
	for _, change := range plan.Changes() {
		do := change.Do
		change.Do = func(ctx context.Context) error {
			err := m.note(do(ctx), full)
			if err == nil {
				finish()
			}
			return err
		}
	}
}

// note gives a change's error back, as [cloudprovider.Pending] for as long as
// AWS's own delays can explain it.
func (m *memory) note(err error, full bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock.Now()
	if m.touched = now; full || err != nil {
		m.wrote = now
	}
	patience, retry := delayBehind(err)
	if patience == 0 {
		return err
	}
	if m.waiting.IsZero() {
		m.waiting = now
	}
	if now.Sub(m.waiting) < patience {
		return cloudprovider.Pending(retry, err)
	}
	return err
}

// delayBehind gives how long AWS may answer with an error only because it is
// catching up, and how soon to try again.
func delayBehind(err error) (patience, retry time.Duration) {
	switch {
	case api.HasCode(err, "DependencyViolation"):
		// A deleted load balancer keeps its network interfaces for minutes.
		return 10 * time.Minute, 5 * time.Second
	case api.HasCode(err,
		"InvalidGroup.NotFound", "InvalidSecurityGroup", "LoadBalancerNotFound", "TargetGroupNotFound", "ListenerNotFound", "PolicyNotFound",
		"InvalidGroup.Duplicate", "DuplicateLoadBalancerName", "DuplicateTargetGroupName", "DuplicateListener", "ResourceInUse"):
		return view.Lag, time.Second
	}
	return 0, 0
}
