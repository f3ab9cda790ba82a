// Package daemonset runs the Pod of each DaemonSet on every Node that suits it.
package daemonset

import (
	"context"
	"errors"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

const hashKey = appsv1.DefaultDaemonSetUniqueLabelKey

type controller struct {
	*owned.Controller[*appsv1.DaemonSet]
	pods    *owned.Pods[*appsv1.DaemonSet]
	history owned.History[*appsv1.DaemonSet]
	nodes   *component.Cache[*v1.Node]
}

// New returns the controller of DaemonSets.
func New(env component.Env) loop.Controller {
	c := &controller{nodes: env.Nodes()}
	c.Controller = owned.NewController(env, owned.Kind[*appsv1.DaemonSet]{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
		Informer:         env.Informers.Apps().V1().DaemonSets().TypedInformer(),
		Client:           func(ns string) owned.OwnerClient[*appsv1.DaemonSet] { return env.Client.AppsV1().DaemonSets(ns) },
		Selector:         func(ds *appsv1.DaemonSet) labels.Selector { return component.Selector(ds.Spec.Selector) },
	}, c.sync)
	c.pods, c.history = owned.NewPods(c.Controller), owned.NewHistory(c.Controller)
	c.nodes.OnChange(func(old, now *v1.Node) {
		if old == nil || now == nil || !maps.Equal(old.Labels, now.Labels) || !equality.Semantic.DeepEqual(old.Spec.Taints, now.Spec.Taints) {
			for _, ds := range c.Owners.All() {
				c.Add(cache.MetaObjectToName(ds))
			}
		}
	})
	return c
}

func (c *controller) sync(ctx context.Context, ds *appsv1.DaemonSet) error {
	if ds.DeletionTimestamp != nil {
		return nil
	}
	revision, err := c.history.Record(ctx, ds, &ds.Spec.Template)
	if err != nil {
		return err
	}
	pods, err := c.pods.Claim(ctx, ds)
	if err != nil {
		return err
	}
	p := newPlan(ds, revision.Labels[hashKey], c.pods.Available(ds, ds.Spec.MinReadySeconds))
	p.survey(c.nodes.All(), pods)
	p.roll()

	var fresh []*v1.Pod
	for _, nodeName := range p.create[:min(len(p.create), owned.MaxBurst)] {
		fresh = append(fresh, pinned(c.pods.New(ds, p.template), nodeName))
	}
	finished := podstate.Where(pods, func(pod *v1.Pod) bool { return podstate.Finished(pod) && pod.DeletionTimestamp == nil })
	inUse := sets.New(p.hash)
	for _, pod := range pods {
		inUse.Insert(pod.Labels[hashKey])
	}
	changed := *ds
	changed.Status = p.status
	return errors.Join(
		c.pods.DeleteAll(ctx, ds, append(p.remove, finished...)),
		c.pods.CreateAll(ctx, ds, fresh),
		c.history.Prune(ctx, ds, ptr.Deref(ds.Spec.RevisionHistoryLimit, 10), func(r *appsv1.ControllerRevision) bool {
			return inUse.Has(r.Labels[hashKey])
		}),
		c.SaveStatus(ctx, ds, &changed))
}
