package pod

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// Evictions describes the subresource that deletes a Pod if its disruption budget allows.
func Evictions() registry.Definition {
	return registry.Action[*policyv1.Eviction]{
		GroupVersion: corev1.SchemeGroupVersion, BodyVersion: policyv1.SchemeGroupVersion,
		Path: "pods/eviction", Namespaced: true, Do: evict,
	}
}

// eviction is one request to evict a Pod.
type eviction struct {
	pods    *registry.Store[*corev1.Pod]
	budgets *registry.Store[*policyv1.PodDisruptionBudget]
	options *metav1.DeleteOptions
}

func evict(ctx context.Context, env *registry.Env, call registry.Call[*policyv1.Eviction]) (runtime.Object, error) {
	e := eviction{
		pods:    registry.StoreOf[*corev1.Pod](env),
		budgets: registry.StoreOf[*policyv1.PodDisruptionBudget](env),
		options: cmp.Or(call.Body.DeleteOptions, &metav1.DeleteOptions{}),
	}
	if call.DryRun {
		e.options.DryRun = []string{metav1.DryRunAll}
	}
	p, err := e.pods.Get(ctx, call.Namespace, call.Name)
	if err != nil {
		return nil, err
	}
	// This checks the options and their preconditions, before any budget is spent.
	if _, _, err := rest.BeforeDelete(e.pods.Generic.DeleteStrategy, ctx, p.DeepCopy(), e.options.DeepCopy()); err != nil {
		return nil, err
	}
	if err := e.charge(ctx, p); err != nil {
		return nil, err
	}
	return &metav1.Status{Status: metav1.StatusSuccess}, e.remove(ctx, p)
}

// charge takes one disruption from the Pod's budget, if it has one and is serving.
func (e eviction) charge(ctx context.Context, p *corev1.Pod) error {
	if podstate.Finished(p) || p.Status.Phase == corev1.PodPending || p.DeletionTimestamp != nil {
		return nil
	}
	budgets, err := e.budgets.List(ctx, p.Namespace)
	budgets = slices.DeleteFunc(budgets, func(budget *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(p.Labels))
	})
	switch len(budgets) {
	case 0:
		return err
	case 1:
		_, err = e.budgets.Mutate(ctx, p.Namespace, budgets[0].Name, dryrun.IsDryRun(e.options.DryRun),
			func(budget *policyv1.PodDisruptionBudget) error { return spend(budget, p) })
		return err
	default:
		return &apierrors.StatusError{ErrStatus: metav1.Status{
			Status: metav1.StatusFailure, Code: http.StatusInternalServerError,
			Message: "a Pod under several PodDisruptionBudgets cannot be evicted",
		}}
	}
}

func spend(budget *policyv1.PodDisruptionBudget, p *corev1.Pod) error {
	status := &budget.Status
	healthy := status.CurrentHealthy >= status.DesiredHealthy && status.DesiredHealthy > 0
	lenient := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow
	switch {
	case !podstate.Ready(p) && (healthy || lenient):
		return nil
	case status.ObservedGeneration < budget.Generation:
		return overBudget(10, "the status of PodDisruptionBudget %s is not up to date yet", budget.Name)
	case status.DisruptionsAllowed <= 0:
		return overBudget(0, "PodDisruptionBudget %s needs %d healthy Pods and has %d", budget.Name, status.DesiredHealthy, status.CurrentHealthy)
	}
	status.DisruptionsAllowed--
	fill.Key(&status.DisruptedPods, p.Name, metav1.Now())
	if status.DisruptionsAllowed == 0 {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse,
			Reason: policyv1.InsufficientPodsReason, ObservedGeneration: status.ObservedGeneration,
		})
	}
	return nil
}

func overBudget(retrySeconds int, format string, args ...any) error {
	why := fmt.Sprintf(format, args...)
	err := apierrors.NewTooManyRequests("the eviction would violate the Pod's disruption budget: "+why, retrySeconds)
	err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: policyv1.DisruptionBudgetCause, Message: why}}
	return err
}

// remove marks and deletes the Pod that was charged for, and never a successor of the same name.
func (e eviction) remove(ctx context.Context, p *corev1.Pod) error {
	_, err := e.pods.Mutate(ctx, p.Namespace, p.Name, dryrun.IsDryRun(e.options.DryRun), func(current *corev1.Pod) error {
		if current.UID == p.UID {
			podstate.SetCondition(&current.Status, corev1.PodCondition{
				Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue,
				Reason: "EvictionByEvictionAPI", Message: "The Pod is being evicted through the API",
			})
		}
		return nil
	})
	if err != nil {
		return err
	}
	e.options.Preconditions = metav1.NewUIDPreconditions(string(p.UID))
	return e.pods.Delete(ctx, p.Namespace, p.Name, e.options)
}
