// Package admissionregistration describes the kinds of the group admissionregistration.k8s.io.
package admissionregistration

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// ValidatingWebhookConfigurations describes the ValidatingWebhookConfiguration kind.
func ValidatingWebhookConfigurations() registry.Definition {
	return configurations("validatingwebhookconfigurations", &admissionv1.ValidatingWebhookConfigurationList{},
		func(c *admissionv1.ValidatingWebhookConfiguration) []admissionv1.ValidatingWebhook { return c.Webhooks },
		defaultWebhook, validateWebhook)
}

// MutatingWebhookConfigurations describes the MutatingWebhookConfiguration kind.
func MutatingWebhookConfigurations() registry.Definition {
	return configurations("mutatingwebhookconfigurations", &admissionv1.MutatingWebhookConfigurationList{},
		func(c *admissionv1.MutatingWebhookConfiguration) []admissionv1.MutatingWebhook { return c.Webhooks },
		func(w *admissionv1.MutatingWebhook) {
			common := commonPart(w)
			defaultWebhook(common)
			w.FailurePolicy, w.MatchPolicy, w.TimeoutSeconds = common.FailurePolicy, common.MatchPolicy, common.TimeoutSeconds
			w.NamespaceSelector, w.ObjectSelector = common.NamespaceSelector, common.ObjectSelector
			fill.Nil(&w.ReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
		},
		func(f check.Field, w *admissionv1.MutatingWebhook, names sets.Set[string]) {
			validateWebhook(f, commonPart(w), names)
			check.OptOneOf(f.At("reinvocationPolicy"), w.ReinvocationPolicy, admissionv1.IfNeededReinvocationPolicy, admissionv1.NeverReinvocationPolicy)
		})
}

func configurations[T registry.Object, W any](plural string, list runtime.Object, webhooks func(T) []W,
	setDefaults func(*W), validate func(f check.Field, w *W, names sets.Set[string]),
) registry.Resource[T] {
	return registry.Resource[T]{
		GroupVersion: admissionv1.SchemeGroupVersion, Plural: plural, List: list,
		Categories: []string{"api-extensions"}, RequireResourceVersion: true, PlainFinalizers: true,

		Default: func(c T) {
			for i := range webhooks(c) {
				setDefaults(&webhooks(c)[i])
			}
		},
		Generation: func(c, old T) bool { return !check.Equal(webhooks(c), webhooks(old)) },
		Validate: check.Object(func(f check.Field, c T) {
			names := sets.New[string]()
			check.Each(f.At("webhooks"), webhooks(c), func(f check.Field, w *W) { validate(f, w, names) })
		}),
		Columns: registry.Columns(cell.Int("Webhooks", func(c T) int { return len(webhooks(c)) })),
	}
}

// commonPart gives what a mutating webhook has in common with a validating one. It shares w's lists and pointers.
func commonPart(w *admissionv1.MutatingWebhook) *admissionv1.ValidatingWebhook {
	return &admissionv1.ValidatingWebhook{
		Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
		NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, SideEffects: w.SideEffects,
		TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions, MatchConditions: w.MatchConditions,
	}
}

func defaultWebhook(w *admissionv1.ValidatingWebhook) {
	fill.Nil(&w.FailurePolicy, admissionv1.Fail)
	fill.Nil(&w.MatchPolicy, admissionv1.Equivalent)
	fill.Nil(&w.NamespaceSelector, metav1.LabelSelector{})
	fill.Nil(&w.ObjectSelector, metav1.LabelSelector{})
	fill.Nil(&w.TimeoutSeconds, 10)
	for i := range w.Rules {
		fill.Nil(&w.Rules[i].Scope, admissionv1.AllScopes)
	}
	if service := w.ClientConfig.Service; service != nil {
		fill.Nil(&service.Port, 443)
	}
}

func validateWebhook(f check.Field, w *admissionv1.ValidatingWebhook, names sets.Set[string]) {
	f.At("name").With(w.Name, validation.IsFullyQualifiedName)
	check.Unique(f.At("name"), names, w.Name)
	check.Each(f.At("rules"), w.Rules, validateRule)
	check.OptOneOf(f.At("failurePolicy"), w.FailurePolicy, admissionv1.Fail, admissionv1.Ignore)
	check.OptOneOf(f.At("matchPolicy"), w.MatchPolicy, admissionv1.Equivalent, admissionv1.Exact)
	check.NeedOneOf(f.At("sideEffects"), ptr.Deref(w.SideEffects, ""), admissionv1.SideEffectClassNone, admissionv1.SideEffectClassNoneOnDryRun)
	check.Between(f.At("timeoutSeconds"), w.TimeoutSeconds, 1, 30)
	f.At("namespaceSelector").Selector(w.NamespaceSelector)
	f.At("objectSelector").Selector(w.ObjectSelector)
	if len(w.MatchConditions) > 0 {
		newCompiler(f, false).validateMatchConditions(f.At("matchConditions"), w.MatchConditions)
	}

	versions := w.AdmissionReviewVersions
	f.At("admissionReviewVersions").Some(len(versions))
	if len(versions) > 0 && !sets.New(versions...).HasAny("v1", "v1beta1") {
		f.At("admissionReviewVersions").Invalid(versions, "must include v1 or v1beta1")
	}

	switch f, address, service := f.At("clientConfig"), w.ClientConfig.URL, w.ClientConfig.Service; {
	case (address == nil) == (service == nil):
		f.Required("needs exactly one of url and service")
	case address != nil:
		f.Add(webhook.ValidateWebhookURL(f.At("url").Path(), *address, true)...)
	default:
		f.Add(webhook.ValidateWebhookService(f.At("service").Path(), service.Namespace, service.Name, service.Path, *service.Port)...)
	}
}

func validateRule(f check.Field, rule *admissionv1.RuleWithOperations) {
	validateChoices(f.At("operations"), rule.Operations)
	validateChoices(f.At("apiGroups"), rule.APIGroups)
	validateChoices(f.At("apiVersions"), rule.APIVersions)
	f.At("resources").Some(len(rule.Resources))
	for i, verb := range rule.Operations {
		check.OneOf(f.At("operations").Index(i), verb,
			admissionv1.OperationAll, admissionv1.Connect, admissionv1.Create, admissionv1.Delete, admissionv1.Update)
	}
	check.OptOneOf(f.At("scope"), rule.Scope, admissionv1.AllScopes, admissionv1.ClusterScope, admissionv1.NamespacedScope)
}

func validateChoices[T ~string](f check.Field, choices []T) {
	f.Some(len(choices))
	if len(choices) > 1 && slices.Contains(choices, "*") {
		f.Invalid(choices, "'*' must stand alone")
	}
}
