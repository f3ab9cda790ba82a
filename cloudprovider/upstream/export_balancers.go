package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/events"
)

const (
	serviceAccount = "service-controller"
	serviceLocks   = 1024
)

// exportedBalancers does what Isobar's service controller does for a provider
// and upstream's does not: finalizers, warnings, rechecks and the create window.
type exportedBalancers struct {
	cloud  cloudprovider.LoadBalancers
	traits cloudprovider.LoadBalancerTraits
	client corev1.CoreV1Interface
	events record.EventRecorder
	clock  clock.PassiveClock
	// locks allow one plan per Service: upstream updates backends on the side.
	locks keymutex.KeyMutex

	mu sync.Mutex
	// createsEnd is when a Service's unanswered creates can no longer take effect.
	createsEnd map[types.UID]time.Time
}

func newExportedBalancers(ctx context.Context, cloud cloudprovider.LoadBalancers, opts ExportOptions) (*exportedBalancers, error) {
	client, err := opts.Clients.Client(serviceAccount)
	if err != nil {
		return nil, fmt.Errorf("make an API client: %w", err)
	}
	return &exportedBalancers{
		cloud: cloud, traits: cloud.Traits(), client: client.CoreV1(), events: events.NewRecorder(ctx, client, serviceAccount),
		clock: opts.Clock, locks: keymutex.NewHashed(serviceLocks), createsEnd: map[types.UID]time.Time{},
	}, nil
}

func (e *exportedBalancers) lock(svc *v1.Service) (unlock func()) {
	key := svc.Namespace + "/" + svc.Name
	e.locks.LockKey(key)
	return func() { _ = e.locks.UnlockKey(key) } // It never fails.
}

func (e *exportedBalancers) GetLoadBalancerName(_ context.Context, _ string, svc *v1.Service) string {
	return cloudprovider.LoadBalancerName(svc)
}

// GetLoadBalancer says whether a deletion has anything to do, because upstream
// deletes only what exists.
func (e *exportedBalancers) GetLoadBalancer(ctx context.Context, _ string, svc *v1.Service) (*v1.LoadBalancerStatus, bool, error) {
	defer e.lock(svc)()
	unsettled := e.unsettled(svc) > 0
	plan, err := e.cloud.PlanDelete(ctx, svc)
	if errors.Is(err, cloudprovider.ErrHandledElsewhere) {
		plan = &cloudprovider.Plan{}
	} else if err != nil {
		return nil, false, exportError(err)
	}
	if len(plan.Changes()) == 0 && !unsettled && !slices.ContainsFunc(svc.Finalizers, e.ownsFinalizer) {
		return nil, false, nil
	}
	return svc.Status.LoadBalancer.DeepCopy(), true, nil
}

func (e *exportedBalancers) EnsureLoadBalancer(ctx context.Context, _ string, svc *v1.Service, nodes []*v1.Node) (*v1.LoadBalancerStatus, error) {
	defer e.lock(svc)()
	status, err := e.ensure(ctx, svc, describe(nodes))
	return status, exportError(err)
}

func (e *exportedBalancers) ensure(ctx context.Context, svc *v1.Service, backends []cloudprovider.Node) (*v1.LoadBalancerStatus, error) {
	plan, err := e.cloud.Plan(ctx, svc, backends)
	if err != nil {
		return nil, err
	}
	claimed := svc.DeepCopy()
	for _, name := range plan.Finalizers {
		if !slices.Contains(claimed.Finalizers, name) {
			claimed.Finalizers = append(claimed.Finalizers, name)
		}
	}
	if err := e.store(svc, claimed); err != nil {
		return nil, err
	}
	if err := e.apply(ctx, svc, plan); err != nil {
		return nil, err
	}
	status, done := plan.Status(), e.withoutFinalizers(claimed, plan.Finalizers)
	delay, recheck := plan.Recheck()
	if !recheck {
		return &status, e.store(claimed, done)
	}
	// Upstream comes back only after an error, and then stores no status.
	done.Status.LoadBalancer = status
	if err := e.store(claimed, done); err != nil {
		return nil, err
	}
	return nil, cloudprovider.Pending(delay, errors.New("the load balancer is in place, and needs another look"))
}

func (e *exportedBalancers) UpdateLoadBalancer(ctx context.Context, _ string, svc *v1.Service, nodes []*v1.Node) error {
	defer e.lock(svc)()
	// Upstream's copy can be from before an edit, or before the cleanup, which an
	// update would partly undo.
	current, err := e.client.Services(svc.Namespace).Get(ctx, svc.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("read the Service: %w", err)
	}
	if current.UID != svc.UID || current.DeletionTimestamp != nil || current.Spec.Type != v1.ServiceTypeLoadBalancer || !servicehelpers.HasLBFinalizer(current) {
		return nil
	}
	backends := describe(nodes)
	plan, err := e.cloud.PlanBackends(ctx, current, backends)
	if err == nil {
		err = e.apply(ctx, current, plan)
	}
	if err == nil {
		if _, recheck := plan.Recheck(); !recheck {
			return nil
		}
	}
	_, err = e.ensure(ctx, current, backends)
	return exportError(err)
}

func (e *exportedBalancers) EnsureLoadBalancerDeleted(ctx context.Context, _ string, svc *v1.Service) error {
	defer e.lock(svc)()
	unsettled := e.unsettled(svc)
	plan, err := e.cloud.PlanDelete(ctx, svc)
	if err == nil {
		err = e.apply(ctx, svc, plan)
	}
	if err != nil && !errors.Is(err, cloudprovider.ErrHandledElsewhere) {
		return exportError(err)
	}
	if unsettled > 0 {
		return exportError(cloudprovider.Pending(max(unsettled, e.unsettled(svc)), errors.New("an unanswered create may still take effect")))
	}
	if err := e.store(svc, e.withoutFinalizers(svc, nil)); !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (e *exportedBalancers) apply(ctx context.Context, svc *v1.Service, plan *cloudprovider.Plan) error {
	hidesCreate := plan.Deletes() && e.unsettled(svc) > 0
	err := plan.Apply(ctx)
	if failed, ok := errors.AsType[*cloudprovider.ApplyError](err); hidesCreate || (ok && failed.CreateUnknown) {
		e.mu.Lock()
		e.createsEnd[svc.UID] = e.clock.Now().Add(e.traits.CreateWindow)
		e.mu.Unlock()
	}
	for _, warning := range plan.Warnings() {
		e.events.Event(svc, v1.EventTypeWarning, warning.Reason, warning.Message)
	}
	return err
}

// unsettled is how much longer finding nothing proves nothing.
func (e *exportedBalancers) unsettled(svc *v1.Service) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	left := e.createsEnd[svc.UID].Sub(e.clock.Now())
	if left <= 0 {
		delete(e.createsEnd, svc.UID)
	}
	return left
}

func (e *exportedBalancers) ownsFinalizer(name string) bool {
	return slices.Contains(e.traits.Finalizers, name)
}

func (e *exportedBalancers) withoutFinalizers(svc *v1.Service, except []string) *v1.Service {
	svc = svc.DeepCopy()
	svc.Finalizers = slices.DeleteFunc(svc.Finalizers, func(name string) bool { return e.ownsFinalizer(name) && !slices.Contains(except, name) })
	return svc
}

// store patches the finalizers and the status, if they differ.
func (e *exportedBalancers) store(from, to *v1.Service) error {
	if slices.Equal(from.Finalizers, to.Finalizers) && servicehelpers.LoadBalancerStatusEqual(&from.Status.LoadBalancer, &to.Status.LoadBalancer) {
		return nil
	}
	// A patch for an emptied list would remove the finalizers that our copy has
	// not seen yet too, so both sides get the one that upstream is sure to hold.
	from, to = from.DeepCopy(), to.DeepCopy()
	for _, svc := range []*v1.Service{from, to} {
		if !servicehelpers.HasLBFinalizer(svc) {
			svc.Finalizers = append(svc.Finalizers, servicehelpers.LoadBalancerCleanupFinalizer)
		}
	}
	if _, err := servicehelpers.PatchService(e.client, from, to); err != nil {
		return fmt.Errorf("update the Service: %w", err)
	}
	return nil
}
