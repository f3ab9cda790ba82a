package service

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// operation is one turn of work on one load balancer.
type operation struct {
	*Controller
	lb *balancer
	// gone is true if the Service has been removed, so that only Events can be written.
	gone bool
	// elsewhere is true once the provider has left the Service to another controller.
	elsewhere bool
	// began precedes all of its reads, which can miss only writes that land later.
	began time.Time
	// parent has no deadline, so that a timeout can still be reported.
	parent context.Context
}

func (op *operation) object() string {
	return "Service " + op.lb.known.Namespace + "/" + op.lb.known.Name
}

func (op *operation) event(reason, message string) {
	op.env.Events.Event(op.lb.latest, v1.EventTypeNormal, reason, message)
}

func (op *operation) ensure(ctx context.Context) {
	lb := op.lb
	steps, err := op.planEnsure(ctx)
	if err != nil {
		op.fail(err)
		// A Service can fail for months, and its backends must follow the Nodes.
		if _, wait := cloudprovider.RetryAfter(err); !wait && ctx.Err() == nil {
			op.updateBackends(ctx)
		}
		return
	}
	changes := steps.cloud.Changes()
	if len(changes) == 0 {
		lb.inherited = false
	}
	audit := !lb.unapplied && lb.backends == lb.planned
	changes = slices.DeleteFunc(changes, func(change *cloudprovider.Change) bool { return change.Blind })
	drifted := audit && len(changes) > 0
	if drifted {
		op.noteDrift(changes)
	}
	if audit && op.opts.ReportDrift {
		op.succeed(steps.cloud)
		return
	}

	busy := !op.elsewhere && steps.writes()
	if busy {
		op.event("EnsuringLoadBalancer", "Ensuring load balancer")
		op.warnIfNoBackends(lb.planned)
	}
	lb.give(lb.planned)
	if err = op.store(ctx, steps.claim()); err == nil {
		err = op.apply(ctx, steps.cloud)
	}
	if err == nil {
		err = op.store(ctx, steps.record())
	}
	busy = busy && !op.elsewhere
	if err != nil {
		op.fail(err)
		return
	}
	if busy {
		op.event("EnsuredLoadBalancer", "Ensured load balancer")
	}
	if drifted {
		op.metrics.drift.WithLabelValues("repaired").Inc()
	}
	op.succeed(steps.cloud)
}

// noteDrift tells the user what an audit found.
func (op *operation) noteDrift(changes []*cloudprovider.Change) {
	const shown = 5
	var texts []string
	for _, change := range changes[:min(len(changes), shown)] {
		texts = append(texts, change.String())
	}
	err := fmt.Errorf("the load balancer was changed in the cloud, and needs: %s", strings.Join(texts, "; "))
	remedy := "this is being repaired; make lasting changes in the Service"
	if op.opts.ReportDrift {
		op.metrics.drift.WithLabelValues("reported").Inc()
		remedy = "undo the change, edit the Service, or run with --drift=repair"
	}
	op.env.Warn(op.lb.latest, "LoadBalancerDrifted", cloudprovider.WithRemedy(err, remedy))
}

// updateBackends takes the cheap path, and reports whether an ensure must follow.
func (op *operation) updateBackends(ctx context.Context) (ensure bool) {
	lb, backends := op.lb, op.backends.current()
	if backends == lb.backends {
		return false
	}
	if len(lb.latest.Status.LoadBalancer.Ingress) == 0 {
		// There may be nothing to update, but a lack of Nodes may be why.
		return lb.failures == 0 || (backends != lb.planned && !lb.planned.usable())
	}
	start := op.env.Clock.Now()
	plan, err := op.cloud.PlanBackends(ctx, lb.latest, backends.nodes)
	if err == nil {
		op.warnIfNoBackends(backends)
		err = op.apply(ctx, plan)
	}
	lb.give(backends)
	if errors.Is(err, cloudprovider.ErrHandledElsewhere) || op.parent.Err() != nil {
		return false
	}
	op.metrics.observeBackendUpdate(op.env.Clock.Since(start), err)
	if err != nil {
		if !errors.Is(err, cloudprovider.ErrPending) {
			op.env.Warn(lb.latest, "UpdateLoadBalancerFailed", err)
		}
		lb.backends, lb.unapplied = nil, true
		// An invalid Service has no retry coming, which a passing failure needs.
		if lb.invalid && !errors.Is(err, cloudprovider.ErrInvalid) {
			op.recheckAt(op.env.Clock.Now().Add(backOff(lb.failures)))
		}
		return lb.failures == 0
	}
	if len(plan.Changes()) > 0 && !op.elsewhere {
		op.event("UpdatedLoadBalancer", "Updated load balancer with new hosts")
	}
	op.scheduleRecheck(plan)
	return false
}

func (op *operation) warnIfNoBackends(backends *backendSet) {
	if len(backends.nodes) == 0 {
		op.env.Warn(op.lb.latest, "UnAvailableLoadBalancer", cloudprovider.WithRemedy(errors.New("no Node can be a backend"),
			"add Nodes, or remove their label "+v1.LabelNodeExcludeBalancers))
	}
}

// cleanUp reports whether the load balancer is gone and the Service released.
func (op *operation) cleanUp(ctx context.Context) bool {
	steps, err := op.planCleanup(ctx)
	if err == nil {
		if len(steps.cloud.Changes()) > 0 {
			op.event("DeletingLoadBalancer", "Deleting load balancer")
		}
		err = op.apply(ctx, steps.cloud)
	}
	if err != nil {
		op.fail(err)
		return false
	}
	if settled := op.settled(op.lb.createsEnd); op.began.Before(settled) {
		op.event("AwaitingLoadBalancerCleanup", fmt.Sprintf("An unanswered create may still take effect; looking again in %s", settled.Sub(op.began).Round(time.Second)))
		op.lb.due = settled
		return false
	}
	if err := op.store(ctx, steps.record()); err != nil && !apierrors.IsNotFound(err) {
		op.fail(err)
		return false
	}
	op.event("DeletedLoadBalancer", "Deleted load balancer")
	return true
}

// settled extends the end of our own unanswered writes by an earlier leader's.
func (op *operation) settled(own time.Time) time.Time {
	if takenOver := op.started.Add(op.traits.CreateWindow); op.lb.inherited && takenOver.After(own) {
		return takenOver
	}
	return own
}

func (op *operation) apply(ctx context.Context, plan *cloudprovider.Plan) error {
	for _, change := range plan.Changes() {
		klog.FromContext(ctx).V(2).Info("Changing the cloud", "service", klog.KObj(op.lb.known), "change", change.String())
	}
	err := plan.Apply(ctx)
	// An adapted provider can say so only from inside its change.
	if err != nil && all(err, cloudprovider.ErrHandledElsewhere) {
		op.elsewhere, err = true, nil
	}
	if failed, ok := errors.AsType[*cloudprovider.ApplyError](err); ok && failed.Unknown {
		op.lb.writesEnd = op.env.Clock.Now().Add(op.traits.CreateWindow)
		if failed.CreateUnknown {
			op.lb.createsEnd = op.lb.writesEnd
		}
	}
	if plan.Deletes() && op.began.Before(op.settled(op.lb.createsEnd)) {
		// The provider may trust this deletion over a create that lands after it.
		op.lb.createsEnd = op.env.Clock.Now().Add(op.traits.CreateWindow)
	}
	for _, warning := range slices.Compact(plan.Warnings()) {
		op.env.Events.Event(op.lb.latest, v1.EventTypeWarning, warning.Reason, warning.Message)
	}
	return err
}

func (op *operation) succeed(plan *cloudprovider.Plan) {
	op.lb.failures, op.lb.invalid, op.lb.unapplied, op.lb.due = 0, false, false, op.nextAudit()
	op.scheduleRecheck(plan)
	// An unanswered write may still land on top of this result.
	if settled := op.settled(op.lb.writesEnd); op.began.Before(settled) {
		op.recheckAt(settled)
	}
}

// nextAudit is spread at random, so that Services ensured together part ways. It
// falls on one of a few rounds, so that audits can share the provider's listings.
func (op *operation) nextAudit() time.Time {
	const roundsPerPeriod = 15
	period := op.opts.AuditPeriod
	if period <= 0 {
		return time.Time{}
	}
	round := period / roundsPerPeriod
	age := op.env.Clock.Since(op.started) + period - rand.N(period/2-round+1)
	return op.started.Add(age.Truncate(round))
}

// scheduleRecheck backs off, because what a provider waits for may never come.
func (op *operation) scheduleRecheck(plan *cloudprovider.Plan) {
	delay, wanted := plan.Recheck()
	if !wanted {
		op.lb.rechecks = 0
		return
	}
	if op.lb.rechecks++; op.lb.rechecks > promptRechecks && delay < longestRetry {
		delay = min(delay<<min(op.lb.rechecks-promptRechecks, maxDoublings), longestRetry)
	}
	op.recheckAt(op.env.Clock.Now().Add(delay))
}

func (op *operation) recheckAt(at time.Time) {
	op.lb.unapplied = true
	if op.lb.due.IsZero() || at.Before(op.lb.due) {
		op.lb.due = at
	}
}
