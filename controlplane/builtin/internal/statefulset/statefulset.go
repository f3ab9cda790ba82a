// Package statefulset keeps the numbered Pods of StatefulSets, and their claims.
package statefulset

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

type controller struct {
	*owned.Controller[*appsv1.StatefulSet]
	pods    *owned.Pods[*appsv1.StatefulSet]
	claims  *owned.Children[*appsv1.StatefulSet, *v1.PersistentVolumeClaim]
	history owned.History[*appsv1.StatefulSet]
}

// New returns the controller of StatefulSets.
func New(env component.Env) loop.Controller {
	c := &controller{}
	c.Controller = owned.NewController(env, owned.Kind[*appsv1.StatefulSet]{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
		Informer:         env.Informers.Apps().V1().StatefulSets().TypedInformer(),
		Client:           func(ns string) owned.OwnerClient[*appsv1.StatefulSet] { return env.Client.AppsV1().StatefulSets(ns) },
		Selector:         func(set *appsv1.StatefulSet) labels.Selector { return component.Selector(set.Spec.Selector) },
	}, c.sync)
	c.pods, c.history = owned.NewPods(c.Controller), owned.NewHistory(c.Controller)
	c.claims = owned.NewChildren(c.Controller, "PersistentVolumeClaim", env.Claims(), env.Client.CoreV1().PersistentVolumeClaims)
	return c
}

// roster is a StatefulSet with its Pods by ordinal.
type roster struct {
	*appsv1.StatefulSet
	pods map[int]*v1.Pod
	// The wanted ordinals are from first, and below end.
	first, end int
	// Pods below the partition stay on the current revision.
	partition       int
	current, update *appsv1.ControllerRevision
	available       func(*v1.Pod) bool
}

func (c *controller) sync(ctx context.Context, set *appsv1.StatefulSet) error {
	if set.DeletionTimestamp != nil {
		return nil
	}
	r, err := c.roster(ctx, set)
	if err != nil {
		return err
	}
	changed := *set
	changed.Status = r.status()
	inUse := sets.New(r.current.Name, r.update.Name)
	for _, pod := range r.pods {
		inUse.Insert(revisionOf(pod))
	}
	return errors.Join(
		c.advance(ctx, r),
		c.history.Prune(ctx, set, ptr.Deref(set.Spec.RevisionHistoryLimit, 10), func(r *appsv1.ControllerRevision) bool { return inUse.Has(r.Name) }),
		c.SaveStatus(ctx, set, &changed))
}

func (c *controller) roster(ctx context.Context, set *appsv1.StatefulSet) (*roster, error) {
	update, err := c.history.Record(ctx, set, &set.Spec.Template)
	if err != nil {
		return nil, err
	}
	pods, err := c.pods.Claim(ctx, set)
	if err != nil {
		return nil, err
	}
	current, _ := c.history.Get(set.Namespace, set.Status.CurrentRevision)
	r := &roster{
		StatefulSet: set, pods: map[int]*v1.Pod{}, current: cmp.Or(current, update), update: update,
		first:     int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start),
		available: c.pods.Available(set, set.Spec.MinReadySeconds),
	}
	r.end = r.first + int(ptr.Deref(set.Spec.Replicas, 1))
	r.partition = r.first + int(ptr.Deref(r.rollingUpdate().Partition, 0))
	for _, pod := range pods {
		if ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-")); err == nil && pod.Name == r.podName(ordinal) {
			r.pods[ordinal] = pod
		}
	}
	return r, nil
}

func (c *controller) advance(ctx context.Context, r *roster) error {
	if err := c.settleClaims(ctx, r); err != nil {
		return err
	}
	missing, doomed := r.next()
	var fresh []*v1.Pod
	var claims []*v1.PersistentVolumeClaim
	for _, ordinal := range missing {
		pod, err := c.newPod(r, ordinal)
		if err != nil {
			return err
		}
		if wanted, usable := c.missingClaims(r, ordinal); usable && len(claims)+len(wanted) <= owned.MaxBurst {
			fresh, claims = append(fresh, pod), append(claims, wanted...)
		}
	}
	if err := c.claims.CreateAll(ctx, r.StatefulSet, claims); err != nil {
		return err
	}
	return errors.Join(c.pods.CreateAll(ctx, r.StatefulSet, fresh), c.pods.DeleteAll(ctx, r.StatefulSet, doomed))
}

// next gives the ordinals to create and the Pods to delete: first it fills the
// set from the bottom, then it trims it from the top, and last it updates it.
func (r *roster) next() (missing []int, doomed []*v1.Pod) {
	ordered := r.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	doom := func(pod *v1.Pod) {
		if pod.DeletionTimestamp == nil {
			doomed = append(doomed, pod)
		}
	}
	var unavailable int32
	for ordinal := r.first; ordinal < r.end && len(missing) < owned.MaxBurst; ordinal++ {
		switch pod := r.pods[ordinal]; {
		case pod == nil:
			missing = append(missing, ordinal)
		case podstate.Finished(pod):
			doom(pod)
		case r.available(pod):
			continue
		}
		if unavailable++; ordered {
			return missing, doomed
		}
	}
	for _, ordinal := range r.fromTheTop() {
		if !r.wants(ordinal) {
			if doom(r.pods[ordinal]); ordered {
				return missing, doomed
			}
		}
	}
	return missing, append(doomed, r.outdated(unavailable)...)
}

// outdated gives the Pods that a rolling update may replace now.
func (r *roster) outdated(unavailable int32) []*v1.Pod {
	if r.Spec.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType {
		return nil
	}
	if r.rollingUpdate().MaxUnavailable == nil {
		return r.nextOutdated()
	}
	budget := max(1, owned.Share(r.rollingUpdate().MaxUnavailable, int32(r.end-r.first), false)) - unavailable
	var pods []*v1.Pod
	for _, ordinal := range r.fromTheTop() {
		pod := r.pods[ordinal]
		if !r.wants(ordinal) || ordinal < r.partition || revisionOf(pod) == r.update.Name || !podstate.Active(pod) {
			continue
		}
		if !r.available(pod) {
			pods = append(pods, pod)
		} else if budget > 0 {
			pods, budget = append(pods, pod), budget-1
		}
	}
	return pods
}

// nextOutdated gives the highest outdated Pod, once all above it are updated and available.
func (r *roster) nextOutdated() []*v1.Pod {
	for ordinal := r.end - 1; ordinal >= r.partition; ordinal-- {
		switch pod := r.pods[ordinal]; {
		case pod == nil || !podstate.Active(pod):
			return nil
		case revisionOf(pod) != r.update.Name:
			return []*v1.Pod{pod}
		case !r.available(pod):
			return nil
		}
	}
	return nil
}

func (r *roster) status() appsv1.StatefulSetStatus {
	pods := slices.Collect(maps.Values(r.pods))
	active := podstate.Where(pods, podstate.Active)
	on := func(revision *appsv1.ControllerRevision) int32 {
		return podstate.Count(active, func(pod *v1.Pod) bool { return revisionOf(pod) == revision.Name })
	}
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: r.Generation,
		CollisionCount:     cmp.Or(r.Status.CollisionCount, new(int32(0))),
		Replicas:           int32(len(pods)),
		ReadyReplicas:      podstate.Count(active, podstate.Ready),
		AvailableReplicas:  podstate.Count(active, r.available),
		CurrentRevision:    r.current.Name, CurrentReplicas: on(r.current),
		UpdateRevision: r.update.Name, UpdatedReplicas: on(r.update),
	}
	if want := int32(r.end - r.first); status.Replicas == want && status.UpdatedReplicas == want && status.ReadyReplicas == want {
		status.CurrentRevision, status.CurrentReplicas = status.UpdateRevision, status.UpdatedReplicas
	}
	return status
}

func (r *roster) wants(ordinal int) bool { return r.first <= ordinal && ordinal < r.end }

func (r *roster) podName(ordinal int) string { return r.Name + "-" + strconv.Itoa(ordinal) }

func (r *roster) fromTheTop() []int {
	return slices.SortedFunc(maps.Keys(r.pods), func(a, b int) int { return b - a })
}

func (r *roster) rollingUpdate() appsv1.RollingUpdateStatefulSetStrategy {
	return ptr.Deref(r.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
}

func revisionOf(pod *v1.Pod) string { return pod.Labels[appsv1.StatefulSetRevisionLabel] }
