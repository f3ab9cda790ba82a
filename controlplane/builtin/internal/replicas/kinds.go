package replicas

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/owned"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// NewReplicaSets returns the controller of ReplicaSets.
func NewReplicaSets(env component.Env) loop.Controller {
	c := &controller[*appsv1.ReplicaSet]{
		view: func(set *appsv1.ReplicaSet) *appsv1.ReplicaSet { return set },
		withStatus: func(set *appsv1.ReplicaSet, status appsv1.ReplicaSetStatus) *appsv1.ReplicaSet {
			changed := *set
			changed.Status = status
			return &changed
		},
	}
	return c.start(env, owned.Kind[*appsv1.ReplicaSet]{
		GroupVersionKind: appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
		Informer:         env.Informers.Apps().V1().ReplicaSets().TypedInformer(),
		Client:           func(ns string) owned.OwnerClient[*appsv1.ReplicaSet] { return env.Client.AppsV1().ReplicaSets(ns) },
		Selector:         func(set *appsv1.ReplicaSet) labels.Selector { return component.Selector(set.Spec.Selector) },
	})
}

// NewReplicationControllers returns the controller of ReplicationControllers.
func NewReplicationControllers(env component.Env) loop.Controller {
	c := &controller[*v1.ReplicationController]{view: asReplicaSet, withStatus: withReplicaSetStatus}
	return c.start(env, owned.Kind[*v1.ReplicationController]{
		GroupVersionKind: v1.SchemeGroupVersion.WithKind("ReplicationController"),
		Informer:         env.Informers.Core().V1().ReplicationControllers().TypedInformer(),
		Client: func(ns string) owned.OwnerClient[*v1.ReplicationController] {
			return env.Client.CoreV1().ReplicationControllers(ns)
		},
		Selector: func(rc *v1.ReplicationController) labels.Selector {
			return labels.ValidatedSetSelector(rc.Spec.Selector)
		},
	})
}

func asReplicaSet(rc *v1.ReplicationController) *appsv1.ReplicaSet {
	set := &appsv1.ReplicaSet{Spec: appsv1.ReplicaSetSpec{
		Replicas:        rc.Spec.Replicas,
		MinReadySeconds: rc.Spec.MinReadySeconds,
		Template:        ptr.Deref(rc.Spec.Template, v1.PodTemplateSpec{}),
	}}
	for _, c := range rc.Status.Conditions {
		set.Status.Conditions = append(set.Status.Conditions, appsv1.ReplicaSetCondition{
			Type: appsv1.ReplicaSetConditionType(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return set
}

func withReplicaSetStatus(rc *v1.ReplicationController, status appsv1.ReplicaSetStatus) *v1.ReplicationController {
	changed := *rc
	changed.Status = v1.ReplicationControllerStatus{
		ObservedGeneration:   status.ObservedGeneration,
		Replicas:             status.Replicas,
		FullyLabeledReplicas: status.FullyLabeledReplicas,
		ReadyReplicas:        status.ReadyReplicas,
		AvailableReplicas:    status.AvailableReplicas,
	}
	for _, c := range status.Conditions {
		changed.Status.Conditions = append(changed.Status.Conditions, v1.ReplicationControllerCondition{
			Type: v1.ReplicationControllerConditionType(c.Type), Status: c.Status, Reason: c.Reason, Message: c.Message, LastTransitionTime: c.LastTransitionTime,
		})
	}
	return &changed
}
