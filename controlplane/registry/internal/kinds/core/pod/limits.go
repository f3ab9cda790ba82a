package pod

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// applyLimits gives containers the defaults of the namespace's LimitRanges, and holds them to their bounds.
func (a admitter) applyLimits(ctx context.Context, p *corev1.Pod) error {
	ranges, err := a.limits.List(ctx, request.NamespaceValue(ctx))
	if err != nil {
		return err
	}
	var items []corev1.LimitRangeItem
	for _, r := range ranges {
		items = append(items, r.Spec.Limits...)
	}
	items = slices.DeleteFunc(items, func(item corev1.LimitRangeItem) bool { return item.Type != corev1.LimitTypeContainer })

	var faults []error
	for c := range podspec.Containers(&p.Spec) {
		given := len(c.Resources.Limits) + len(c.Resources.Requests)
		for _, item := range items {
			fill.Keys(&c.Resources.Limits, item.Default.DeepCopy())
			fill.Keys(&c.Resources.Requests, item.DefaultRequest.DeepCopy())
		}
		if len(c.Resources.Limits)+len(c.Resources.Requests) > given {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, "kubernetes.io/limit-ranger", "Some resources were filled in from a LimitRange")
		}
		for _, item := range items {
			faults = append(faults, withinBounds(c, item))
		}
	}
	return errors.Join(faults...)
}

func withinBounds(c *corev1.Container, item corev1.LimitRangeItem) error {
	requests, limits := c.Resources.Requests, c.Resources.Limits
	for name, least := range check.Sorted(item.Min) {
		if least.Cmp(requests[name]) > 0 {
			return fmt.Errorf("container %s must request at least %s of %s", c.Name, &least, name)
		}
	}
	for name, most := range check.Sorted(item.Max) {
		if most.Cmp(limits[name]) < 0 || most.Cmp(requests[name]) < 0 {
			return fmt.Errorf("container %s may use at most %s of %s", c.Name, &most, name)
		}
	}
	for name, ratio := range check.Sorted(item.MaxLimitRequestRatio) {
		asked, limit := requests[name], limits[name]
		if limit.IsZero() || limit.AsApproximateFloat64() > asked.AsApproximateFloat64()*ratio.AsApproximateFloat64() {
			return fmt.Errorf("container %s needs a %s limit of at most %s times its request", c.Name, name, &ratio)
		}
	}
	return nil
}
