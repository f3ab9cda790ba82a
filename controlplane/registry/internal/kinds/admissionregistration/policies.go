package admissionregistration

import (
	"cmp"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

type (
	policy  = admissionv1.ValidatingAdmissionPolicy
	binding = admissionv1.ValidatingAdmissionPolicyBinding
)

// ValidatingAdmissionPolicies describes the ValidatingAdmissionPolicy kind.
func ValidatingAdmissionPolicies() registry.Definition {
	return registry.Resource[*policy]{
		GroupVersion: admissionv1.SchemeGroupVersion, Plural: "validatingadmissionpolicies", List: &admissionv1.ValidatingAdmissionPolicyList{},
		Categories: []string{"api-extensions"}, RequireResourceVersion: true, PlainFinalizers: true,

		Default: func(p *policy) {
			fill.Nil(&p.Spec.FailurePolicy, admissionv1.Fail)
			defaultMatch(p.Spec.MatchConstraints)
		},
		Generation: registry.SpecChanged[*policy],
		Validate:   check.Object(validatePolicy),
		Status:     &registry.Status[*policy]{},
		Columns: registry.Columns(
			cell.Int("Validations", func(p *policy) int { return len(p.Spec.Validations) }),
			cell.Text("ParamKind", func(p *policy) string {
				if kind := p.Spec.ParamKind; kind != nil {
					return kind.APIVersion + "/" + kind.Kind
				}
				return cell.Unset
			}),
		),
	}
}

// ValidatingAdmissionPolicyBindings describes the ValidatingAdmissionPolicyBinding kind.
func ValidatingAdmissionPolicyBindings() registry.Definition {
	return registry.Resource[*binding]{
		GroupVersion: admissionv1.SchemeGroupVersion, Plural: "validatingadmissionpolicybindings",
		List:       &admissionv1.ValidatingAdmissionPolicyBindingList{},
		Categories: []string{"api-extensions"}, RequireResourceVersion: true, PlainFinalizers: true,

		Default:    func(b *binding) { defaultMatch(b.Spec.MatchResources) },
		Generation: registry.SpecChanged[*binding],
		Validate:   check.Object(validateBinding),
		Columns: registry.Columns(
			cell.Text("PolicyName", func(b *binding) string { return b.Spec.PolicyName }),
			cell.Text("ParamRef", func(b *binding) string {
				switch ref := b.Spec.ParamRef; {
				case ref == nil:
					return cell.Unset
				case ref.Name == "":
					return metav1.FormatLabelSelector(ref.Selector)
				default:
					return cmp.Or(ref.Namespace, "*") + "/" + ref.Name
				}
			}),
		),
	}
}

func defaultMatch(match *admissionv1.MatchResources) {
	if match == nil {
		return
	}
	fill.Nil(&match.MatchPolicy, admissionv1.Equivalent)
	fill.Nil(&match.NamespaceSelector, metav1.LabelSelector{})
	fill.Nil(&match.ObjectSelector, metav1.LabelSelector{})
	for _, rules := range [][]admissionv1.NamedRuleWithOperations{match.ResourceRules, match.ExcludeResourceRules} {
		for i := range rules {
			fill.Nil(&rules[i].Scope, admissionv1.AllScopes)
		}
	}
}

func validateMatch(f check.Field, match *admissionv1.MatchResources) {
	check.OptOneOf(f.At("matchPolicy"), match.MatchPolicy, admissionv1.Equivalent, admissionv1.Exact)
	f.At("namespaceSelector").Selector(match.NamespaceSelector)
	f.At("objectSelector").Selector(match.ObjectSelector)
	named := func(f check.Field, rule *admissionv1.NamedRuleWithOperations) {
		validateRule(f, &rule.RuleWithOperations)
	}
	check.Each(f.At("resourceRules"), match.ResourceRules, named)
	check.Each(f.At("excludeResourceRules"), match.ExcludeResourceRules, named)
}

func validatePolicy(f check.Field, p *policy) {
	f, spec := f.At("spec"), &p.Spec
	check.OptOneOf(f.At("failurePolicy"), spec.FailurePolicy, admissionv1.Fail, admissionv1.Ignore)
	check.Must(f.At("matchConstraints"), spec.MatchConstraints, func(f check.Field, match *admissionv1.MatchResources) {
		validateMatch(f, match)
		f.At("resourceRules").Some(len(match.ResourceRules))
	})
	if spec.ParamKind != nil {
		f.At("paramKind", "apiVersion").Need(spec.ParamKind.APIVersion)
		f.At("paramKind", "kind").Need(spec.ParamKind.Kind)
	}
	f.At("validations").Some(len(spec.Validations) + len(spec.AuditAnnotations))
	f.At("auditAnnotations").Some(len(spec.Validations) + len(spec.AuditAnnotations))

	c := newCompiler(f, spec.ParamKind != nil)
	c.validateMatchConditions(f.At("matchConditions"), spec.MatchConditions)
	check.Each(f.At("variables"), spec.Variables, func(f check.Field, v *admissionv1.Variable) {
		f.At("name").Need(v.Name, content.IsCIdentifier)
		c.compile(f.At("expression"), &validating.Variable{Name: v.Name, Expression: v.Expression})
	})
	check.Each(f.At("validations"), spec.Validations, func(f check.Field, v *admissionv1.Validation) {
		c.compile(f.At("expression"), &validating.ValidationCondition{Expression: v.Expression})
		if v.MessageExpression != "" {
			c.compile(f.At("messageExpression"), &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression})
		}
	})
	check.Each(f.At("auditAnnotations"), spec.AuditAnnotations, func(f check.Field, a *admissionv1.AuditAnnotation) {
		c.compile(f.At("valueExpression"), &validating.AuditAnnotationCondition{ValueExpression: a.ValueExpression})
	})
}

func validateBinding(f check.Field, b *binding) {
	f, spec := f.At("spec"), &b.Spec
	f.At("policyName").Need(spec.PolicyName, content.IsDNS1123Subdomain)
	check.Opt(f.At("matchResources"), spec.MatchResources, validateMatch)
	check.Opt(f.At("paramRef"), spec.ParamRef, func(f check.Field, ref *admissionv1.ParamRef) {
		if (ref.Name == "") == (ref.Selector == nil) {
			f.Required("needs exactly one of name and selector")
		}
		check.NeedOneOf(f.At("parameterNotFoundAction"), ptr.Deref(ref.ParameterNotFoundAction, ""), admissionv1.AllowAction, admissionv1.DenyAction)
	})

	f, actions := f.At("validationActions"), sets.New[admissionv1.ValidationAction]()
	f.Some(len(spec.ValidationActions))
	for i, action := range spec.ValidationActions {
		check.OneOf(f.Index(i), action, admissionv1.Audit, admissionv1.Deny, admissionv1.Warn)
		check.Unique(f.Index(i), actions, action)
	}
	if actions.HasAll(admissionv1.Deny, admissionv1.Warn) {
		f.Invalid(spec.ValidationActions, "Deny cannot be combined with Warn")
	}
}
