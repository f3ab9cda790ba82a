package podspec

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

func validateEnv(f check.Field, env *corev1.EnvVar) {
	f.At("name").Need(env.Name, validation.IsRelaxedEnvVarName)
	from := env.ValueFrom
	if from == nil {
		return
	}
	f = f.At("valueFrom")
	if env.Value != "" || len(check.Members(from)) != 1 {
		f.Invalid("", "a variable needs either a value or exactly one source")
	}
	if from.FieldRef != nil {
		validateFieldRef(f.At("fieldRef"), from.FieldRef,
			"metadata.name", "metadata.namespace", "metadata.uid", "spec.nodeName", "spec.serviceAccountName",
			"status.hostIP", "status.hostIPs", "status.podIP", "status.podIPs")
	}
	check.Opt(f.At("resourceFieldRef"), from.ResourceFieldRef, validateResourceRef)
	if ref := from.ConfigMapKeyRef; ref != nil {
		validateKeyRef(f.At("configMapKeyRef"), ref.Name, ref.Key)
	}
	if ref := from.SecretKeyRef; ref != nil {
		validateKeyRef(f.At("secretKeyRef"), ref.Name, ref.Key)
	}
}

func validateKeyRef(f check.Field, name, key string) {
	f.At("name").Is(name, content.IsDNS1123Subdomain)
	f.At("key").Need(key, validation.IsConfigMapKey)
}

func validateEnvFrom(f check.Field, from *corev1.EnvFromSource) {
	f.At("prefix").May(from.Prefix, validation.IsRelaxedEnvVarName)
	if from.ConfigMapRef != nil {
		f.At("configMapRef", "name").Need(from.ConfigMapRef.Name, content.IsDNS1123Subdomain)
	}
	if from.SecretRef != nil {
		f.At("secretRef", "name").Need(from.SecretRef.Name, content.IsDNS1123Subdomain)
	}
}

// validateFieldRef checks a reference to one of the given fields, or to one label or annotation.
func validateFieldRef(f check.Field, ref *corev1.ObjectFieldSelector, fields ...string) {
	f = f.At("fieldPath")
	switch {
	case ref.FieldPath == "":
		f.Required("")
	case ref.APIVersion != "v1":
		f.Invalid(ref.FieldPath, "apiVersion must be v1")
	case strings.HasSuffix(ref.FieldPath, "']"):
		parent, key, _ := strings.Cut(strings.TrimSuffix(ref.FieldPath, "']"), "['")
		switch parent {
		case "metadata.labels":
			f.Is(key, content.IsLabelKey)
		case "metadata.annotations":
			f.Is(strings.ToLower(key), content.IsLabelKey)
		default:
			f.Invalid(ref.FieldPath, "only labels and annotations take a key")
		}
	case slices.Contains(fields, ref.FieldPath):
	case slices.Contains([]string{"metadata.annotations", "metadata.labels", "spec.restartPolicy", "spec.schedulerName", "status.phase"}, ref.FieldPath):
		check.OneOf(f, ref.FieldPath, fields...)
	default:
		f.Invalid(ref.FieldPath, "must be one of "+strings.Join(fields, ", "))
	}
}

func validateResourceRef(f check.Field, ref *corev1.ResourceFieldSelector) {
	bound, name, _ := strings.Cut(ref.Resource, ".")
	units := strings.Fields("0 1 1k 1M 1G 1T 1P 1E 1Ki 1Mi 1Gi 1Ti 1Pi 1Ei")
	if name == string(corev1.ResourceCPU) {
		units = []string{"0", "1", "1m"}
	}
	if divisor := ref.Divisor; !slices.Contains(units, divisor.String()) {
		f.At("divisor").Invalid(divisor.String(), "must be one of "+strings.Join(units[1:], ", "))
	}
	if (bound == "limits" || bound == "requests") && isHugePages(corev1.ResourceName(name)) {
		return
	}
	check.NeedOneOf(f.At("resource"), ref.Resource,
		"limits.cpu", "limits.ephemeral-storage", "limits.memory",
		"requests.cpu", "requests.ephemeral-storage", "requests.memory")
}
