package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
)

const (
	firstRetry   = 500 * time.Millisecond
	longestRetry = 5 * time.Minute
	maxDoublings = 20
	// promptRechecks is how many rechecks in a row come as soon as they are asked for.
	promptRechecks = 4
	reportTimeout  = 30 * time.Second
)

func backOff(failures int) time.Duration {
	return min(wait.Jitter(firstRetry<<min(failures, maxDoublings), 0.2), longestRetry)
}

// fail schedules the next attempt as the error asks, and tells the user.
func (op *operation) fail(err error) {
	if op.parent.Err() != nil {
		return
	}
	lb, now := op.lb, op.env.Clock.Now()
	delay, asked := cloudprovider.RetryAfter(err)
	if asked && all(err, cloudprovider.ErrPending) {
		klog.FromContext(op.parent).V(2).Info("Waiting for the cloud", "service", klog.KObj(lb.known), "for", err)
		op.event("LoadBalancerPending", err.Error())
		lb.due = now.Add(delay)
		return
	}

	reason := "CloudError"
	lb.due = now.Add(max(delay, backOff(lb.failures)))
	lb.failures++
	lb.invalid = all(err, cloudprovider.ErrInvalid)
	switch {
	case lb.invalid:
		if reason = "Invalid"; cloudprovider.Remedy(err) == "" {
			err = cloudprovider.WithRemedy(err, "edit the Service")
		}
		// A cleanup keeps trying, because no edit may ever come.
		if !op.gone && op.wantsLoadBalancer(lb.latest) {
			lb.due = op.nextAudit()
		}
	case errors.Is(err, cloudprovider.ErrNotPermitted):
		reason = "NotPermitted"
	case errors.Is(err, cloudprovider.ErrThrottled):
		reason = "Throttled"
	}
	op.report(reason, controllers.Advised(err))
}

// all reports whether every failure in err is of the kind.
func all(err, kind error) bool {
	if failed, ok := errors.AsType[*cloudprovider.ApplyError](err); ok {
		return !slices.ContainsFunc(failed.Errors, func(err error) bool { return !errors.Is(err, kind) })
	}
	return errors.Is(err, kind)
}

func (op *operation) report(reason string, err error) {
	logger := klog.FromContext(op.parent).WithValues("service", klog.KObj(op.lb.known))
	logger.Error(err, "The load balancer is not in order")
	if op.gone {
		op.env.Warn(op.lb.latest, "DeleteLoadBalancerFailed", err)
		if heir, _ := op.services.Services(op.lb.known.Namespace).Get(op.lb.known.Name); heir != nil && op.wantsLoadBalancer(heir) {
			op.env.Warn(heir, "SyncLoadBalancerFailed", fmt.Errorf("the load balancer of an earlier Service of this name must go first: %w", err))
		}
		return
	}
	op.env.Warn(op.lb.latest, "SyncLoadBalancerFailed", err)

	ctx, cancel := context.WithTimeout(op.parent, reportTimeout)
	defer cancel()
	failing := op.editing(func(svc *v1.Service) {
		meta.SetStatusCondition(&svc.Status.Conditions, metav1.Condition{
			Type: FailingCondition, Status: metav1.ConditionTrue, Reason: reason, Message: controllers.Explain(err),
		})
	})
	if err := op.store(ctx, failing()); err != nil {
		logger.V(1).Info("The failure could not be stored on the Service", "err", err)
	}
}
