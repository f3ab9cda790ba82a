// Package policy describes the kinds of the group policy.
package policy

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

// PodDisruptionBudgets describes the PodDisruptionBudget kind.
func PodDisruptionBudgets() registry.Definition {
	type budget = policyv1.PodDisruptionBudget
	bound := func(value *intstr.IntOrString) string {
		if value == nil {
			return "N/A"
		}
		return value.String()
	}
	return registry.Resource[*budget]{
		GroupVersion: policyv1.SchemeGroupVersion, Plural: "poddisruptionbudgets", List: &policyv1.PodDisruptionBudgetList{},
		ShortNames: []string{"pdb"}, Namespaced: true, RequireResourceVersion: true, PlainFinalizers: true, ValidName: check.PathSegmentName,

		Generation: registry.SpecChanged[*budget],
		Validate: check.Object(func(f check.Field, b *budget) {
			f = f.At("spec")
			if b.Spec.MinAvailable != nil && b.Spec.MaxUnavailable != nil {
				f.Invalid(b.Spec, "minAvailable cannot be combined with maxUnavailable")
			}
			f.At("minAvailable").Share(b.Spec.MinAvailable)
			f.At("maxUnavailable").Share(b.Spec.MaxUnavailable)
			f.At("selector").Selector(b.Spec.Selector)
			check.OptOneOf(f.At("unhealthyPodEvictionPolicy"), b.Spec.UnhealthyPodEvictionPolicy, policyv1.AlwaysAllow, policyv1.IfHealthyBudget)
		}),
		Status: &registry.Status[*budget]{Validate: check.Anew(func(f check.Field, b *budget) {
			f.At("status", "conditions").Conditions(b.Status.Conditions)
			check.Counts(f.At("status"), map[string]int32{
				"disruptionsAllowed": b.Status.DisruptionsAllowed, "expectedPods": b.Status.ExpectedPods,
				"currentHealthy": b.Status.CurrentHealthy, "desiredHealthy": b.Status.DesiredHealthy,
			})
		})},

		Columns: registry.Columns(
			cell.Text("Min Available", func(b *budget) string { return bound(b.Spec.MinAvailable) }),
			cell.Text("Max Unavailable", func(b *budget) string { return bound(b.Spec.MaxUnavailable) }),
			cell.Int("Allowed Disruptions", func(b *budget) int32 { return b.Status.DisruptionsAllowed }),
		),
	}
}
