package core

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// ResourceQuotas describes the ResourceQuota kind. Quotas are stored, and not enforced.
func ResourceQuotas() registry.Definition {
	type quota = corev1.ResourceQuota
	return registry.Resource[*quota]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "resourcequotas", List: &corev1.ResourceQuotaList{},
		ShortNames: []string{"quota"}, Namespaced: true, ReturnDeleted: true,

		Default: func(q *quota) { podspec.RoundUp(q.Spec.Hard, q.Status.Hard, q.Status.Used) },
		Validate: check.Object(func(f check.Field, q *quota) {
			for name, quantity := range check.Sorted(q.Spec.Hard) {
				f := f.At("spec", "hard").Key(string(name))
				f.Is(string(name), content.IsLabelKey)
				podspec.ValidateQuantity(f, name, quantity)
			}
		}),
		ValidateUpdate: check.Change(func(f check.Field, q, old *quota) {
			f.At("spec", "scopes").Immutable(sets.New(q.Spec.Scopes...), sets.New(old.Spec.Scopes...))
		}),
		Status:  &registry.Status[*quota]{},
		Columns: registry.Columns(cell.Text("Request", quotaUse(false)), cell.Text("Limit", quotaUse(true))),
	}
}

func quotaUse(ofLimits bool) func(*corev1.ResourceQuota) string {
	return func(q *corev1.ResourceQuota) string {
		var parts []string
		for name, hard := range check.Sorted(q.Status.Hard) {
			if used := q.Status.Used[name]; strings.HasPrefix(string(name), "limits.") == ofLimits {
				parts = append(parts, fmt.Sprintf("%s: %s/%s", name, &used, &hard))
			}
		}
		return strings.Join(parts, ", ")
	}
}

// LimitRanges describes the LimitRange kind.
func LimitRanges() registry.Definition {
	return registry.Resource[*corev1.LimitRange]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "limitranges", List: &corev1.LimitRangeList{},
		ShortNames: []string{"limits"}, Namespaced: true, CreateOnUpdate: true,

		Default: func(r *corev1.LimitRange) {
			for i := range r.Spec.Limits {
				defaultLimits(&r.Spec.Limits[i])
			}
		},
		Validate: check.Object(func(f check.Field, r *corev1.LimitRange) {
			seen := sets.New[corev1.LimitType]()
			check.Each(f.At("spec", "limits"), r.Spec.Limits, func(f check.Field, item *corev1.LimitRangeItem) {
				check.Unique(f.At("type"), seen, item.Type)
				validateLimits(f, item)
			})
		}),
		Columns: cell.Created[*corev1.LimitRange](),
	}
}

func defaultLimits(item *corev1.LimitRangeItem) {
	podspec.RoundUp(item.Min, item.Max, item.Default, item.DefaultRequest, item.MaxLimitRequestRatio)
	if item.Type == corev1.LimitTypeContainer {
		fill.Keys(&item.Default, item.Max.DeepCopy())
		fill.Keys(&item.DefaultRequest, item.Default.DeepCopy())
		fill.Keys(&item.DefaultRequest, item.Min.DeepCopy())
	}
}

func validateLimits(f check.Field, item *corev1.LimitRangeItem) {
	kinds := []corev1.LimitType{corev1.LimitTypePod, corev1.LimitTypeContainer, corev1.LimitTypePersistentVolumeClaim}
	if !slices.Contains(kinds, item.Type) {
		f.At("type").Is(string(item.Type), content.IsPrefixedLabelKey)
	}
	ordered := func(blamed string, low, high corev1.ResourceList, why string) {
		for name, quantity := range check.Sorted(low) {
			if bound, ok := high[name]; ok && quantity.Cmp(bound) > 0 {
				f.At(blamed).Key(string(name)).Invalid(quantity.String(), why)
			}
		}
	}
	ordered("min", item.Min, item.Max, "exceeds max")
	ordered("default", item.Min, item.Default, "is below min")
	ordered("default", item.Default, item.Max, "exceeds max")
	ordered("defaultRequest", item.Min, item.DefaultRequest, "is below min")
	ordered("defaultRequest", item.DefaultRequest, item.Max, "exceeds max")
	ordered("defaultRequest", item.DefaultRequest, item.Default, "exceeds default")
}
