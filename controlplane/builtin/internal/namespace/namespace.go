// Package namespace empties the Namespaces that have been deleted, and then
// lets them go.
package namespace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/controlplane/builtin/internal/kinds"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/loop"
)

type controller struct {
	env        component.Env
	client     *kinds.Client
	namespaces *component.Cache[*v1.Namespace]
}

// New returns the controller of Namespaces.
func New(env component.Env) (loop.Controller, error) {
	client, err := kinds.NewClient(env.Config)
	if err != nil {
		return nil, err
	}
	c := &controller{env: env, client: client, namespaces: env.Namespaces()}
	queue := loop.New(loop.Options{Name: "namespace", Clock: env.Clock, Workers: 4, MaxBackoff: 5 * time.Second}, c.sync)
	c.namespaces.OnChange(func(old, now *v1.Namespace) {
		if now != nil && now.DeletionTimestamp != nil && (old == nil || old.DeletionTimestamp == nil) {
			queue.Add(now.Name)
		}
	})
	// Pods and Services are what a deletion usually waits for.
	hasten := func(namespace string) {
		if ns, found := c.namespaces.Get("", namespace); found && ns.DeletionTimestamp != nil {
			queue.Add(namespace)
		}
	}
	onDeletion(env.Pods(), hasten)
	onDeletion(env.Services(), hasten)
	return queue, nil
}

func onDeletion[T component.Object](view *component.Cache[T], handle func(namespace string)) {
	var none T
	view.OnChange(func(old, now T) {
		if now == none {
			handle(old.GetNamespace())
		}
	})
}

func (c *controller) sync(ctx context.Context, name string) error {
	// A stale object could have a successor of the same name emptied.
	ns, err := c.env.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if err != nil || ns.DeletionTimestamp == nil || !slices.Contains(ns.Spec.Finalizers, v1.FinalizerKubernetes) {
		return component.IgnoreNotFound(err)
	}
	catalog, err := c.client.Discover(ctx)
	if err != nil {
		return err
	}
	resources := slices.DeleteFunc(slices.Collect(maps.Values(catalog.Resources)), func(r kinds.Resource) bool { return !r.Namespaced })
	slices.SortFunc(resources, func(a, b kinds.Resource) int { return strings.Compare(a.String(), b.String()) })
	obstacles := loop.Each(len(resources), 8, func(i int) error {
		if err := c.purge(ctx, name, resources[i]); err != nil {
			return fmt.Errorf("%s: %w", resources[i].GroupResource(), err)
		}
		return nil
	})
	if err := errors.Join(append(obstacles, catalog.Gaps)...); err != nil {
		return errors.Join(err, c.explain(ctx, ns, err))
	}
	ns.Spec.Finalizers = component.Without(ns.Spec.Finalizers, v1.FinalizerKubernetes)
	_, err = c.env.Client.CoreV1().Namespaces().Finalize(ctx, ns, metav1.UpdateOptions{})
	return component.IgnoreNotFound(err)
}

// purge deletes a resource's objects, and fails if any is left.
func (c *controller) purge(ctx context.Context, namespace string, resource kinds.Resource) error {
	ctx, cancel := context.WithTimeout(ctx, kinds.Timeout)
	defer cancel()
	objects := c.client.Resource(resource.GroupVersionResource).Namespace(namespace)
	list, err := objects.List(ctx, metav1.ListOptions{})
	if err == nil && slices.ContainsFunc(list.Items, func(obj metav1.PartialObjectMetadata) bool { return obj.DeletionTimestamp == nil }) {
		err = objects.DeleteCollection(ctx, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}, metav1.ListOptions{})
		if apierrors.IsMethodNotSupported(err) {
			err = errors.Join(loop.Each(len(list.Items), 8, func(i int) error {
				return component.IgnoreNotFound(objects.Delete(ctx, list.Items[i].Name, component.Exactly(&list.Items[i])))
			})...)
		}
		if err == nil {
			list, err = objects.List(ctx, metav1.ListOptions{})
		}
	}
	if err != nil || len(list.Items) == 0 {
		return component.IgnoreNotFound(err)
	}
	first := list.Items[0]
	return fmt.Errorf("%d left, such as %s with the finalizers %q", len(list.Items), first.Name, first.Finalizers)
}

// explain shows what a Namespace's deletion waits for.
func (c *controller) explain(ctx context.Context, ns *v1.Namespace, obstacles error) error {
	remaining := v1.NamespaceCondition{
		Type: v1.NamespaceContentRemaining, Status: v1.ConditionTrue, Reason: "SomeResourcesRemain",
		Message: strings.ReplaceAll(obstacles.Error(), "\n", "; "), LastTransitionTime: *ns.DeletionTimestamp,
	}
	if slices.ContainsFunc(ns.Status.Conditions, func(c v1.NamespaceCondition) bool { return c.Message == remaining.Message }) {
		return nil
	}
	ns.Status.Conditions = []v1.NamespaceCondition{remaining}
	_, err := c.env.Client.CoreV1().Namespaces().UpdateStatus(ctx, ns, metav1.UpdateOptions{})
	return err
}
