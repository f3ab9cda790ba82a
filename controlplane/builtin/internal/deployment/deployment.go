// Package deployment rolls Deployments out through their ReplicaSets.
package deployment

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// revisionKey numbers a Deployment's ReplicaSets for kubectl rollout.
const revisionKey = "deployment.kubernetes.io/revision"

type controller struct {
	*owned.Controller[*appsv1.Deployment]
	sets   *owned.Children[*appsv1.Deployment, *appsv1.ReplicaSet]
	podsOf func(owner metav1.Object) []*v1.Pod
	// stalled measures the time since a rollout last moved.
	stalled *component.Stopwatch[types.UID]
}

// New returns the controller of Deployments.
func New(env component.Env) loop.Controller {
	c := &controller{stalled: component.NewStopwatch[types.UID](env.Clock)}
	c.Controller = owned.NewController(env, owned.Kind[*appsv1.Deployment]{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("Deployment"),
		Informer:         env.Informers.Apps().V1().Deployments().TypedInformer(),
		Client:           func(ns string) owned.OwnerClient[*appsv1.Deployment] { return env.Client.AppsV1().Deployments(ns) },
		Selector:         func(d *appsv1.Deployment) labels.Selector { return component.Selector(d.Spec.Selector) },
	}, c.sync)
	sets := component.NewCache(env.Informers.Apps().V1().ReplicaSets().TypedInformer())
	c.sets = owned.NewChildren(c.Controller, "ReplicaSet", sets, env.Client.AppsV1().ReplicaSets)
	c.Owners.OnChange(func(old, now *appsv1.Deployment) {
		if now == nil {
			c.stalled.Forget(old.UID)
		}
	})
	// The Recreate strategy waits for the last old Pod to stop.
	pods := env.Pods()
	c.podsOf = owned.ByController(pods)
	pods.OnChange(func(old, now *v1.Pod) {
		if old == nil || (now != nil && !podstate.Finished(now)) {
			return
		}
		if ref := metav1.GetControllerOfNoCopy(old); ref != nil {
			if set, found := sets.Get(old.Namespace, ref.Name); found {
				c.AddControllerOf(set)
			}
		}
	})
	return c
}

// rollout is a Deployment with its ReplicaSets.
type rollout struct {
	*appsv1.Deployment
	// current has the Deployment's template, and is nil until it is created.
	current *appsv1.ReplicaSet
	// old are the others, oldest first.
	old []*appsv1.ReplicaSet
}

func newRollout(d *appsv1.Deployment, sets []*appsv1.ReplicaSet) rollout {
	r := rollout{Deployment: d}
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(cmp.Compare(revision(a), revision(b)), owned.OldestFirst(a, b))
	})
	for _, set := range sets {
		if r.current == nil && equality.Semantic.DeepEqual(unhashed(set.Spec.Template), unhashed(d.Spec.Template)) {
			r.current = set
		} else {
			r.old = append(r.old, set)
		}
	}
	return r
}

func (r rollout) all() []*appsv1.ReplicaSet {
	if r.current == nil {
		return slices.Clone(r.old)
	}
	return append(slices.Clone(r.old), r.current)
}

func unhashed(template v1.PodTemplateSpec) *v1.PodTemplateSpec {
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return &template
}

func revision(set *appsv1.ReplicaSet) int {
	number, _ := strconv.Atoi(set.Annotations[revisionKey]) // An adopted set has none.
	return number
}

func (c *controller) sync(ctx context.Context, d *appsv1.Deployment) error {
	sets, err := c.sets.Claim(ctx, d)
	if err != nil {
		return err
	}
	if d.DeletionTimestamp == nil {
		err = c.advance(ctx, newRollout(d, sets))
	}
	r := newRollout(d, c.sets.Of(d))
	changed := *d
	if r.current != nil && d.Annotations[revisionKey] != r.current.Annotations[revisionKey] {
		// This is stored with the status, because a write of its own would raise the generation.
		changed.Annotations = component.With(d.Annotations, revisionKey, r.current.Annotations[revisionKey])
	}
	changed.Status = c.status(r, err)
	if err == nil && complete(d, changed.Status) {
		err = c.prune(ctx, r)
	}
	return errors.Join(err, c.SaveStatus(ctx, d, &changed))
}

// advance takes the next step of a rollout.
func (c *controller) advance(ctx context.Context, r rollout) error {
	var next sizes
	switch {
	case r.Spec.Paused:
		next = r.hold()
	case r.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		next = r.recreate(slices.ContainsFunc(r.old, c.hasPods))
	default:
		next = r.roll()
	}
	for _, set := range r.old {
		if err := c.update(ctx, r, set, next[set]); err != nil {
			return err
		}
	}
	if r.current != nil {
		return c.update(ctx, r, r.current, next[r.current])
	}
	if size, due := next[nil]; due {
		return c.create(ctx, r, size)
	}
	return nil
}

func (c *controller) hasPods(set *appsv1.ReplicaSet) bool {
	return set.Status.ObservedGeneration < set.Generation || set.Status.Replicas > 0 ||
		slices.ContainsFunc(c.podsOf(set), func(pod *v1.Pod) bool { return !podstate.Finished(pod) })
}

func (c *controller) create(ctx context.Context, r rollout, size int32) error {
	name, hash := c.sets.NameFor(r.Deployment, &r.Spec.Template)
	set := &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: c.Refs(r.Deployment)},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &size, Selector: r.Spec.Selector.DeepCopy(), Template: r.Spec.Template},
	}
	set.Labels = component.With(r.Spec.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	set.Spec.Template.Labels = set.Labels
	metav1.AddLabelToSelector(set.Spec.Selector, appsv1.DefaultDeploymentUniqueLabelKey, hash)
	r.promote(set)
	if _, err := c.sets.Create(ctx, r.Deployment, set); err != nil {
		return err
	}
	c.recordScaling(r, name, 0, size)
	return nil
}

func (c *controller) update(ctx context.Context, r rollout, set *appsv1.ReplicaSet, size int32) error {
	changed := *set
	changed.Spec.Replicas = &size
	if set == r.current {
		r.promote(&changed)
	}
	if size == desired(set) && changed.Spec.MinReadySeconds == set.Spec.MinReadySeconds && maps.Equal(changed.Annotations, set.Annotations) {
		return nil
	}
	if _, err := c.sets.Update(ctx, &changed); err != nil {
		return err
	}
	c.recordScaling(r, set.Name, desired(set), size)
	return nil
}

// promote makes a ReplicaSet the newest revision, with the Deployment's
// annotations, from which kubectl takes the cause of the change.
func (r rollout) promote(set *appsv1.ReplicaSet) {
	number := max(revision(set), 1)
	for _, old := range r.old {
		number = max(number, revision(old)+1)
	}
	set.Annotations = component.With(set.Annotations, revisionKey, strconv.Itoa(number))
	for key, value := range r.Annotations {
		if key != revisionKey && key != v1.LastAppliedConfigAnnotation {
			set.Annotations[key] = value
		}
	}
	set.Spec.MinReadySeconds = r.Spec.MinReadySeconds
}

func (c *controller) recordScaling(r rollout, name string, from, to int32) {
	if from != to {
		c.Recorder.Eventf(r.Deployment, v1.EventTypeNormal, "ScalingReplicaSet", "Scaled ReplicaSet %s from %d to %d", name, from, to)
	}
}

// prune deletes the revisions beyond the history limit.
func (c *controller) prune(ctx context.Context, r rollout) error {
	old := slices.DeleteFunc(r.old, func(set *appsv1.ReplicaSet) bool { return set.DeletionTimestamp != nil })
	excess := old[:max(0, len(old)-int(ptr.Deref(r.Spec.RevisionHistoryLimit, 10)))]
	return c.sets.DeleteAll(ctx, r.Deployment, slices.DeleteFunc(excess, func(set *appsv1.ReplicaSet) bool {
		return desired(set) > 0 || c.hasPods(set)
	}))
}
