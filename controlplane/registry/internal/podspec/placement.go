package podspec

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

func validatePlacement(f check.Field, spec *corev1.PodSpec) {
	f.At("nodeName").May(spec.NodeName, content.IsDNS1123Subdomain)
	f.At("nodeSelector").Labels(spec.NodeSelector)
	f.At("priorityClassName").May(spec.PriorityClassName, content.IsDNS1123Subdomain)
	check.Opt(f.At("preemptionPolicy"), spec.PreemptionPolicy, ValidatePreemptionPolicy)
	check.Opt(f.At("affinity"), spec.Affinity, validateAffinity)
	check.Each(f.At("tolerations"), spec.Tolerations, ValidateToleration)

	spreads := sets.New[string]()
	check.Each(f.At("topologySpreadConstraints"), spec.TopologySpreadConstraints, func(f check.Field, c *corev1.TopologySpreadConstraint) {
		validateSpread(f, c)
		check.Unique(f.At("{topologyKey, whenUnsatisfiable}"), spreads, fmt.Sprintf("{%s, %s}", c.TopologyKey, c.WhenUnsatisfiable))
	})
	gates := sets.New[string]()
	check.Each(f.At("schedulingGates"), spec.SchedulingGates, func(f check.Field, gate *corev1.PodSchedulingGate) {
		f.Is(gate.Name, content.IsLabelKey)
		check.Unique(f, gates, gate.Name)
	})
}

// ValidatePreemptionPolicy checks the policy of a Pod or of a PriorityClass.
func ValidatePreemptionPolicy(f check.Field, policy *corev1.PreemptionPolicy) {
	check.NeedOneOf(f, *policy, corev1.PreemptLowerPriority, corev1.PreemptNever)
}

// ValidateEffect checks the effect of a taint or of a toleration.
func ValidateEffect(f check.Field, effect corev1.TaintEffect) {
	check.NeedOneOf(f, effect, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

// ValidateToleration checks one toleration.
func ValidateToleration(f check.Field, t *corev1.Toleration) {
	f.At("key").May(t.Key, content.IsLabelKey)
	if t.Key == "" && t.Operator != corev1.TolerationOpExists {
		f.At("operator").Invalid(t.Operator, "a toleration without a key needs the operator Exists")
	}
	switch t.Operator {
	case "", corev1.TolerationOpEqual:
		f.At("operator").Is(t.Value, content.IsLabelValue)
	case corev1.TolerationOpExists:
		if t.Value != "" {
			f.At("operator").Invalid(t.Value, "the operator Exists takes no value")
		}
	default:
		check.OneOf(f.At("operator"), t.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists)
	}
	if t.Effect != "" {
		ValidateEffect(f.At("effect"), t.Effect)
	}
	if t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute {
		f.At("effect").Invalid(t.Effect, "tolerationSeconds needs the effect NoExecute")
	}
}

func validateSpread(f check.Field, c *corev1.TopologySpreadConstraint) {
	check.AtLeast(f.At("maxSkew"), &c.MaxSkew, 1)
	f.At("topologyKey").Need(c.TopologyKey)
	check.OneOf(f.At("whenUnsatisfiable"), c.WhenUnsatisfiable, corev1.DoNotSchedule, corev1.ScheduleAnyway)
	check.AtLeast(f.At("minDomains"), c.MinDomains, 1)
	if c.MinDomains != nil && c.WhenUnsatisfiable != corev1.DoNotSchedule {
		f.At("minDomains").Invalid(*c.MinDomains, "needs whenUnsatisfiable DoNotSchedule")
	}
	check.OptOneOf(f.At("nodeAffinityPolicy"), c.NodeAffinityPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
	check.OptOneOf(f.At("nodeTaintsPolicy"), c.NodeTaintsPolicy, corev1.NodeInclusionPolicyHonor, corev1.NodeInclusionPolicyIgnore)
	f.At("labelSelector").Selector(c.LabelSelector)
	validateLabelKeys(f.At("matchLabelKeys"), c.MatchLabelKeys, c.LabelSelector)
}

func validateLabelKeys(f check.Field, keys []string, selector *metav1.LabelSelector) {
	if len(keys) > 0 && selector == nil {
		f.Forbidden("needs a labelSelector to add to")
	}
	for i, key := range keys {
		f.Index(i).Is(key, content.IsLabelKey)
	}
}

const (
	required  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferred = "preferredDuringSchedulingIgnoredDuringExecution"
)

func validateAffinity(f check.Field, affinity *corev1.Affinity) {
	if node := affinity.NodeAffinity; node != nil {
		f := f.At("nodeAffinity")
		check.Opt(f.At(required), node.RequiredDuringSchedulingIgnoredDuringExecution, ValidateNodeSelector)
		check.Each(f.At(preferred), node.PreferredDuringSchedulingIgnoredDuringExecution, func(f check.Field, term *corev1.PreferredSchedulingTerm) {
			check.Between(f.At("weight"), &term.Weight, 1, 100)
			validateNodeTerm(f.At("preference"), &term.Preference)
		})
	}
	check.Opt(f.At("podAffinity"), affinity.PodAffinity, validatePodAffinity)
	check.Opt(f.At("podAntiAffinity"), (*corev1.PodAffinity)(affinity.PodAntiAffinity), validatePodAffinity)
}

// ValidateNodeSelector checks a choice of Nodes.
func ValidateNodeSelector(f check.Field, selector *corev1.NodeSelector) {
	if len(selector.NodeSelectorTerms) == 0 {
		f.At("nodeSelectorTerms").Required("needs at least one term")
	}
	check.Each(f.At("nodeSelectorTerms"), selector.NodeSelectorTerms, validateNodeTerm)
}

func validateNodeTerm(f check.Field, term *corev1.NodeSelectorTerm) {
	check.Each(f.At("matchExpressions"), term.MatchExpressions, validateNodeExpression)
	check.Each(f.At("matchFields"), term.MatchFields, func(f check.Field, r *corev1.NodeSelectorRequirement) {
		if r.Key != metav1.ObjectNameField {
			f.At("key").Invalid(r.Key, "the only field that can be matched is metadata.name")
		}
		if r.Operator != corev1.NodeSelectorOpIn && r.Operator != corev1.NodeSelectorOpNotIn {
			f.At("operator").Invalid(r.Operator, "must be In or NotIn")
		} else if len(r.Values) != 1 {
			f.At("values").Required("needs exactly one value")
		}
	})
}

func validateNodeExpression(f check.Field, r *corev1.NodeSelectorRequirement) {
	f.At("key").Is(r.Key, content.IsLabelKey)
	switch r.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if len(r.Values) == 0 {
			f.At("values").Required("In and NotIn need values")
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		if len(r.Values) > 0 {
			f.At("values").Forbidden("Exists and DoesNotExist take no values")
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		if len(r.Values) != 1 {
			f.At("values").Required("Gt and Lt need exactly one value")
		}
	default:
		f.At("operator").Invalid(r.Operator, "must be In, NotIn, Exists, DoesNotExist, Gt or Lt")
	}
}

func validatePodAffinity(f check.Field, affinity *corev1.PodAffinity) {
	check.Each(f.At(required), affinity.RequiredDuringSchedulingIgnoredDuringExecution, validatePodTerm)
	check.Each(f.At(preferred), affinity.PreferredDuringSchedulingIgnoredDuringExecution, func(f check.Field, term *corev1.WeightedPodAffinityTerm) {
		check.Between(f.At("weight"), &term.Weight, 1, 100)
		validatePodTerm(f.At("podAffinityTerm"), &term.PodAffinityTerm)
	})
}

func validatePodTerm(f check.Field, term *corev1.PodAffinityTerm) {
	f.At("labelSelector").Selector(term.LabelSelector)
	f.At("namespaceSelector").Selector(term.NamespaceSelector)
	for _, namespace := range term.Namespaces {
		f.At("namespace").Is(namespace, content.IsDNS1123Label)
	}
	f.At("topologyKey").Need(term.TopologyKey)
	f.At("topologyKey").Is(term.TopologyKey, content.IsLabelKey)
	validateLabelKeys(f.At("matchLabelKeys"), term.MatchLabelKeys, term.LabelSelector)
	validateLabelKeys(f.At("mismatchLabelKeys"), term.MismatchLabelKeys, term.LabelSelector)
}
