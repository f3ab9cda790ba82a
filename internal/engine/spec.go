package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// validateSpec refuses what would keep a Node from being stored, before any
// instance is launched for it.
func validateSpec(spec sim.InstanceSpec) error {
	errs := metavalidation.ValidateLabels(spec.Labels, field.NewPath("labels"))
	errs = append(errs, metavalidation.ValidateLabels(map[string]string{v1.LabelInstanceTypeStable: spec.Type}, field.NewPath("type"))...)
	effects := []v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectPreferNoSchedule, v1.TaintEffectNoExecute}
	for i, taint := range spec.Taints {
		path := field.NewPath("taints").Index(i)
		errs = append(errs, metavalidation.ValidateLabels(map[string]string{taint.Key: taint.Value}, path)...)
		if !slices.Contains(effects, taint.Effect) {
			errs = append(errs, field.NotSupported(path.Child("effect"), taint.Effect, effects))
		}
		if slices.ContainsFunc(spec.Taints[:i], func(earlier v1.Taint) bool { return earlier.MatchTaint(&taint) }) {
			errs = append(errs, field.Duplicate(path, taint.ToString()))
		}
	}
	return errs.ToAggregate()
}
