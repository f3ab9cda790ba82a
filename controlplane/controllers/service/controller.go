// Package service keeps a cloud load balancer for each Service that asks for one.
//
// Each Service has one operation at a time, of one of three kinds: a full
// ensure, an update of its backends, or a cleanup. An audit is an ensure that
// nothing asked for, so whatever it finds is drift.
package service

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	coreinformers "k8s.io/client-go/informers/core/v1"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	// Finalizer holds a Service until its load balancer is gone.
	Finalizer = "service.kubernetes.io/load-balancer-cleanup"
	// PauseAnnotation stops all work on a Service, its deletion too, while "true".
	PauseAnnotation = "isobar-k8s.github.io/paused"
	// FailingCondition is on a Service only while its load balancer is failing.
	FailingCondition = "LoadBalancerFailing"
)

// operationTimeout is in real time, and allows for a queue behind a rate limit.
const operationTimeout = 10 * time.Minute

// Options tune the controller.
type Options struct {
	// Workers is the most Services that are worked on at once.
	Workers int
	// AuditPeriod is the longest that a Service goes unchecked; zero is for ever.
	AuditPeriod time.Duration
	// ReportDrift makes audits report what they find, and not repair it.
	ReportDrift bool
}

// Controller is the service controller.
type Controller struct {
	loop.Group

	env      controllers.Env
	opts     Options
	cloud    cloudprovider.LoadBalancers
	traits   cloudprovider.LoadBalancerTraits
	services corelisters.ServiceLister
	queue    *loop.Queue[cache.ObjectName]
	backends *backendSource
	ledger   *ledger
	metrics  metrics
	started  time.Time
}

// New returns the controller. Make it only once this process is the leader.
func New(env controllers.Env, cloud cloudprovider.LoadBalancers, opts Options) (*Controller, error) {
	informer := env.Informers.Core().V1().Services()
	c := &Controller{
		env: env, opts: opts, cloud: cloud, traits: cloud.Traits(),
		services: informer.Lister(), ledger: newLedger(), metrics: newMetrics(env.Metrics), started: env.Clock.Now(),
	}
	c.queue = loop.New(loop.Options{Name: "service", Clock: env.Clock, Workers: opts.Workers}, c.sync)
	var nodesErr error
	c.backends, nodesErr = newBackendSource(env, func() {
		for _, key := range c.ledger.keys() {
			c.queue.Add(key)
		}
	})
	c.Group = loop.Group{c.queue, c.backends}
	_, err := informer.TypedInformer().AddTypedEventHandler(coreinformers.ServiceHandlerFuncs{
		AddFunc:    c.onAdd,
		UpdateFunc: c.onUpdate,
		DeleteFunc: func(deleted coreinformers.DeletedService) {
			if key := deleted.GetObjectName(); c.ledger.touch(key) {
				c.queue.Add(key)
			}
		},
	})
	return c, errors.Join(nodesErr, err)
}

func (c *Controller) concerns(svc *v1.Service) bool {
	return c.wantsLoadBalancer(svc) || c.needsCleanup(svc)
}

func (c *Controller) onAdd(svc *v1.Service) {
	if c.concerns(svc) {
		c.ledger.remember(svc, true)
		c.queue.Add(cache.MetaObjectToName(svc))
	}
}

func (c *Controller) onUpdate(old, svc *v1.Service) {
	key := cache.MetaObjectToName(svc)
	switch {
	case c.wantsLoadBalancer(svc):
		edited := !c.wantsLoadBalancer(old) || c.edited(old, svc)
		c.ledger.remember(svc, edited)
		if edited || (markedFailing(svc) && !markedFailing(old)) {
			c.queue.Add(key)
		}
	case c.needsCleanup(svc) && (!c.needsCleanup(old) || c.edited(old, svc)):
		c.ledger.remember(svc, true)
		c.queue.Add(key)
	case c.wantsLoadBalancer(old) && c.ledger.touch(key):
		c.queue.Add(key)
	}
}

// sync does whatever is due for one name. It keeps its own schedule, because a
// change of Nodes must not cut short the back-off of a failing Service.
func (c *Controller) sync(ctx context.Context, key cache.ObjectName) error {
	balancers := c.ledger.take(key)
	current, _ := c.services.Services(key.Namespace).Get(key.Name) // Nil if it is gone.
	for _, lb := range balancers {
		gone := current == nil || current.UID != lb.known.UID
		if !gone {
			lb.see(current)
		}
		if c.work(ctx, lb, gone) {
			c.ledger.forget(key, lb, c.concerns)
			continue
		}
		if !lb.due.IsZero() {
			c.queue.AddAfter(key, lb.due.Sub(c.env.Clock.Now()))
		}
		// A namesake waits for this one's cleanup: some parts are named after the
		// Service's name alone.
		break
	}
	return nil
}

// work reports whether the load balancer needs no more attention, ever.
func (c *Controller) work(ctx context.Context, lb *balancer, gone bool) (finished bool) {
	op := &operation{Controller: c, lb: lb, gone: gone, began: c.env.Clock.Now(), parent: ctx}
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	due := lb.edited || (!lb.due.IsZero() && !c.env.Clock.Now().Before(lb.due))
	if lb.edited {
		lb.edited, lb.unapplied, lb.rechecks = false, true, 0
	}

	switch {
	case paused(lb.latest):
		if lb.due = (time.Time{}); due {
			c.env.Events.Event(lb.latest, v1.EventTypeWarning, "LoadBalancerPaused",
				"The load balancer is left as it is; to resume, remove the annotation "+PauseAnnotation)
		}
		return gone
	case gone || !c.wantsLoadBalancer(lb.latest):
		return due && op.cleanUp(ctx)
	}
	// A write of the condition whose reply was lost can show after the failure has passed.
	if lb.failures == 0 && markedFailing(lb.latest) {
		due, lb.unapplied = true, true
	}
	// An ensure covers the backends, unless it is an audit that only reports.
	if !due || (c.opts.ReportDrift && !lb.unapplied) {
		due = op.updateBackends(ctx) || due
	}
	if due {
		op.ensure(ctx)
	}
	return false
}

// Preview implements [controllers.Controller].
func (c *Controller) Preview(ctx context.Context) []controllers.Preview {
	all, _ := c.services.List(labels.Everything()) // Listing a cache cannot fail.
	previews := make([]controllers.Preview, len(all))
	loop.Each(len(all), c.opts.Workers, func(i int) error {
		svc, preview := all[i], &previews[i]
		op := &operation{Controller: c, lb: &balancer{known: svc, latest: svc}, parent: ctx}
		preview.Object = op.object()
		var steps steps
		switch {
		case paused(svc):
		case c.wantsLoadBalancer(svc):
			steps, preview.Err = op.planEnsure(ctx)
		case c.needsCleanup(svc):
			steps, preview.Err = op.planCleanup(ctx)
		}
		preview.Plan = steps.describe()
		return nil
	})
	return previews
}
