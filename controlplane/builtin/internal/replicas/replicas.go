// Package replicas keeps the number of Pods that ReplicaSets and
// ReplicationControllers ask for.
package replicas

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// controller works on any kind that can be seen as a ReplicaSet.
type controller[O component.Object] struct {
	*owned.Controller[O]
	pods *owned.Pods[O]
	// view gives an owner's spec and conditions, and withStatus a changed copy.
	view       func(O) *appsv1.ReplicaSet
	withStatus func(O, appsv1.ReplicaSetStatus) O
}

func (c *controller[O]) start(env component.Env, kind owned.Kind[O]) loop.Controller {
	c.Controller = owned.NewController(env, kind, c.sync)
	c.pods = owned.NewPods(c.Controller)
	return c
}

func (c *controller[O]) sync(ctx context.Context, owner O) error {
	pods, err := c.pods.Claim(ctx, owner)
	if err != nil {
		return err
	}
	set := c.view(owner)
	var failure string
	if owner.GetDeletionTimestamp() == nil {
		failure, err = c.scale(ctx, owner, &set.Spec, podstate.Where(pods, podstate.Active))
	}
	status := c.count(owner, &set.Spec)
	if err != nil {
		status.Conditions = failed(set.Status.Conditions, failure, err)
	}
	return errors.Join(err, c.SaveStatus(ctx, owner, c.withStatus(owner, status)))
}

// scale also gives the reason to report if it fails.
func (c *controller[O]) scale(ctx context.Context, owner O, spec *appsv1.ReplicaSetSpec, active []*v1.Pod) (string, error) {
	missing := int(ptr.Deref(spec.Replicas, 1)) - len(active)
	if missing < 0 {
		return "FailedDelete", c.pods.DeleteAll(ctx, owner, owned.Surplus(active, -missing))
	}
	fresh := make([]*v1.Pod, min(missing, owned.MaxBurst))
	for i := range fresh {
		fresh[i] = c.pods.New(owner, &spec.Template)
	}
	return "FailedCreate", c.pods.CreateAll(ctx, owner, fresh)
}

func (c *controller[O]) count(owner O, spec *appsv1.ReplicaSetSpec) appsv1.ReplicaSetStatus {
	pods := c.pods.Of(owner)
	active := podstate.Where(pods, podstate.Active)
	template := labels.ValidatedSetSelector(spec.Template.Labels)
	return appsv1.ReplicaSetStatus{
		ObservedGeneration:   owner.GetGeneration(),
		Replicas:             int32(len(active)),
		FullyLabeledReplicas: podstate.Count(active, func(pod *v1.Pod) bool { return template.Matches(labels.Set(pod.Labels)) }),
		ReadyReplicas:        podstate.Count(active, podstate.Ready),
		AvailableReplicas:    podstate.Count(active, c.pods.Available(owner, spec.MinReadySeconds)),
		TerminatingReplicas:  new(podstate.Count(pods, podstate.Terminating)),
	}
}

// failed keeps the first message of a run of failures. Each names another Pod,
// and to write each would bring on the next attempt without any back-off.
func failed(conditions []appsv1.ReplicaSetCondition, reason string, err error) []appsv1.ReplicaSetCondition {
	if len(conditions) > 0 && conditions[0].Reason == reason {
		return conditions
	}
	return []appsv1.ReplicaSetCondition{{
		Type: appsv1.ReplicaSetReplicaFailure, Status: v1.ConditionTrue,
		Reason: reason, Message: err.Error(), LastTransitionTime: metav1.Now(),
	}}
}
