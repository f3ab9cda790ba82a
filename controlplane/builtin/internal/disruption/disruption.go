// Package disruption keeps the status of PodDisruptionBudgets, by which the API
// server admits evictions.
package disruption

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-helpers/apps/poddisruptionbudget"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/kinds"
	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// evictionTimeout is how long an eviction that was admitted may take to show.
const evictionTimeout = 2 * time.Minute

type budget = policyv1.PodDisruptionBudget

type controller struct {
	*loop.Queue[cache.ObjectName]
	env       component.Env
	budgets   *component.Cache[*budget]
	selected  func(namespace string, selector labels.Selector) []*v1.Pod
	selectors *component.Selectors
	podsOf    func(owner metav1.Object) []*v1.Pod
	setsOf    func(owner metav1.Object) []*appsv1.ReplicaSet
	// scales has a look-up for each kind of owner whose replicas are cached.
	scales map[string]func(namespace, name string) (metav1.Object, int32)
	// client and catalog reach the owners of other kinds.
	client  func() (*kinds.Client, error)
	catalog atomic.Pointer[kinds.Catalog]
	// evicting measures how long a budget's admitted evictions have stood still.
	evicting *component.Stopwatch[types.UID]
}

// New returns the controller of PodDisruptionBudgets.
func New(env component.Env) loop.Controller {
	apps := env.Informers.Apps().V1()
	pods, sets := env.Pods(), component.NewCache(apps.ReplicaSets().TypedInformer())
	c := &controller{
		env: env, budgets: component.NewCache(env.Informers.Policy().V1().PodDisruptionBudgets().TypedInformer()),
		evicting: component.NewStopwatch[types.UID](env.Clock),
		podsOf:   owned.ByController(pods), setsOf: owned.ByController(sets),
		client: sync.OnceValues(func() (*kinds.Client, error) { return kinds.NewClient(env.Config) }),
	}
	c.Queue = component.NewQueue(env, "disruption", c.sync)
	c.selectors = component.FollowSelectors(c.budgets, selectorOf, c.Add)
	c.selected = c.selectors.Pods(pods)
	pods.OnEach(func(pod *v1.Pod) { c.selectors.Each(pod, c.Add) })
	c.scales = map[string]func(namespace, name string) (metav1.Object, int32){
		"Deployment":  scaleOf(c, apps.Deployments().TypedInformer(), func(o *appsv1.Deployment) *int32 { return o.Spec.Replicas }),
		"ReplicaSet":  scaleOf(c, apps.ReplicaSets().TypedInformer(), func(o *appsv1.ReplicaSet) *int32 { return o.Spec.Replicas }),
		"StatefulSet": scaleOf(c, apps.StatefulSets().TypedInformer(), func(o *appsv1.StatefulSet) *int32 { return o.Spec.Replicas }),
		"ReplicationController": scaleOf(c, env.Informers.Core().V1().ReplicationControllers().TypedInformer(),
			func(o *v1.ReplicationController) *int32 { return o.Spec.Replicas }),
	}
	return c
}

func selectorOf(b *budget) labels.Selector { return component.Selector(b.Spec.Selector) }

// addBudgetsOf syncs the budgets of an owner's Pods.
func (c *controller) addBudgetsOf(owner metav1.Object) {
	pods := c.podsOf(owner)
	for _, set := range c.setsOf(owner) {
		pods = append(pods, c.podsOf(set)...)
	}
	for _, pod := range pods {
		c.selectors.Each(pod, c.Add)
	}
}

func scaleOf[T component.Object](c *controller, informer cache.TypedSharedIndexInformer[T], replicas func(T) *int32) func(string, string) (metav1.Object, int32) {
	var none T
	view := component.NewCache(informer)
	view.OnChange(func(old, now T) {
		if now != none && (old == none || !ptr.Equal(replicas(old), replicas(now))) {
			c.addBudgetsOf(now)
		}
	})
	return func(namespace, name string) (metav1.Object, int32) {
		if owner, found := view.Get(namespace, name); found {
			return owner, ptr.Deref(replicas(owner), 1)
		}
		return nil, 0
	}
}

func (c *controller) sync(ctx context.Context, name cache.ObjectName) error {
	old, found := c.budgets.Get(name.Namespace, name.Name)
	if !found {
		return nil
	}
	b := old.DeepCopy()
	failure := c.count(ctx, b)
	if failure != nil {
		b.Status.DisruptionsAllowed = 0
		meta.SetStatusCondition(&b.Status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse,
			Reason: policyv1.SyncFailedReason, Message: failure.Error(), ObservedGeneration: b.Status.ObservedGeneration,
		})
	}
	if equality.Semantic.DeepEqual(old.Status, b.Status) {
		return failure
	}
	_, err := c.env.Client.PolicyV1().PodDisruptionBudgets(b.Namespace).UpdateStatus(ctx, b, metav1.UpdateOptions{})
	return errors.Join(failure, component.IgnoreNotFound(err))
}

// count brings a budget's status up to date, or leaves it as it is and fails.
func (c *controller) count(ctx context.Context, b *budget) error {
	pods := c.selected(b.Namespace, selectorOf(b))
	expected, desired, err := c.targets(ctx, b, pods)
	if err != nil {
		return err
	}
	status := &b.Status
	status.ObservedGeneration, status.DisruptedPods = b.Generation, c.pendingEvictions(b, pods)
	status.CurrentHealthy = podstate.Count(pods, func(pod *v1.Pod) bool {
		_, evicted := status.DisruptedPods[pod.Name]
		return podstate.Active(pod) && podstate.Ready(pod) && !evicted
	})
	status.ExpectedPods, status.DesiredHealthy = expected, desired
	status.DisruptionsAllowed = max(0, min(status.ExpectedPods, status.CurrentHealthy-status.DesiredHealthy))
	poddisruptionbudget.UpdateDisruptionAllowedCondition(b)
	return nil
}

// pendingEvictions gives the evicted Pods that the cache still shows running.
func (c *controller) pendingEvictions(b *budget, pods []*v1.Pod) map[string]metav1.Time {
	pending := map[string]metav1.Time{}
	for _, pod := range pods {
		if at, found := b.Status.DisruptedPods[pod.Name]; found && pod.DeletionTimestamp == nil && !at.Before(&pod.CreationTimestamp) {
			pending[pod.Name] = at
		}
	}
	left := evictionTimeout - c.evicting.Elapsed(b.UID, fmt.Sprint(pending))
	if len(pending) == 0 || left <= 0 {
		c.evicting.Forget(b.UID)
		return nil
	}
	c.AddAfter(cache.MetaObjectToName(b), left)
	return pending
}

// targets gives how many Pods there should be, and how many must stay healthy.
func (c *controller) targets(ctx context.Context, b *budget, pods []*v1.Pod) (expected, desired int32, err error) {
	switch least, most := b.Spec.MinAvailable, b.Spec.MaxUnavailable; {
	case most != nil:
		expected, err = c.wanted(ctx, pods)
		return expected, max(0, expected-owned.Share(most, expected, true)), err
	case least == nil:
		return 0, 0, nil
	case least.Type == intstr.Int:
		return int32(len(pods)), least.IntVal, nil
	default:
		expected, err = c.wanted(ctx, pods)
		return expected, owned.Share(least, expected, true), err
	}
}
