package core

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// ConfigMaps describes the ConfigMap kind.
func ConfigMaps() registry.Definition {
	return registry.Resource[*corev1.ConfigMap]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "configmaps", List: &corev1.ConfigMapList{},
		ShortNames: []string{"cm"}, Namespaced: true,

		Validate: check.Object(validateConfigMap),
		ValidateUpdate: check.Change(func(f check.Field, cm, old *corev1.ConfigMap) {
			if ptr.Deref(old.Immutable, false) {
				f.At("immutable").Frozen(cm.Immutable, old.Immutable, sealed)
				f.At("data").Frozen(cm.Data, old.Data, sealed)
				f.At("binaryData").Frozen(cm.BinaryData, old.BinaryData, sealed)
			}
		}),
		Columns: registry.Columns(cell.Int("Data", func(cm *corev1.ConfigMap) int { return len(cm.Data) + len(cm.BinaryData) })),
	}
}

// Secrets describes the Secret kind.
func Secrets() registry.Definition {
	secretType := func(s *corev1.Secret) string { return string(s.Type) }
	return registry.Resource[*corev1.Secret]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "secrets", List: &corev1.SecretList{}, Namespaced: true,

		Default:  defaultSecret,
		Validate: check.Object(validateSecret),
		ValidateUpdate: check.Change(func(f check.Field, s, old *corev1.Secret) {
			f.At("type").Immutable(s.Type, old.Type)
			if ptr.Deref(old.Immutable, false) {
				f.At("immutable").Frozen(s.Immutable, old.Immutable, sealed)
				f.At("data").Frozen(s.Data, old.Data, sealed)
			}
		}),
		Columns: registry.Columns(cell.Text("Type", secretType), cell.Int("Data", func(s *corev1.Secret) int { return len(s.Data) })),
		Fields:  map[string]func(*corev1.Secret) string{"type": secretType},
	}
}

// ServiceAccounts describes the ServiceAccount kind.
func ServiceAccounts() registry.Definition {
	keepNames := func(account *corev1.ServiceAccount) {
		for i, secret := range account.Secrets {
			account.Secrets[i] = corev1.ObjectReference{Name: secret.Name}
		}
	}
	return registry.Resource[*corev1.ServiceAccount]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "serviceaccounts", List: &corev1.ServiceAccountList{},
		ShortNames: []string{"sa"}, Namespaced: true, ReturnDeleted: true,

		Default: keepNames,
		Columns: registry.Columns(cell.Int("Secrets", func(a *corev1.ServiceAccount) int { return len(a.Secrets) })),
	}
}

const sealed = "cannot change once the object is marked immutable"

// validateKeys checks the keys of a ConfigMap's or a Secret's data, and returns the size of its values.
func validateKeys[V string | []byte](f check.Field, data map[string]V) (size int) {
	for key, value := range check.Sorted(data) {
		f.Key(key).Is(key, validation.IsConfigMapKey)
		size += len(value)
	}
	return size
}

func validateConfigMap(f check.Field, cm *corev1.ConfigMap) {
	size := validateKeys(f.At("data"), cm.Data) + validateKeys(f.At("binaryData"), cm.BinaryData)
	f.At("").MaxLen(size, corev1.MaxSecretSize)
	for key := range check.Sorted(cm.BinaryData) {
		if _, twice := cm.Data[key]; twice {
			f.At("data").Key(key).Invalid(key, "is also a key of binaryData")
		}
	}
}

func defaultSecret(s *corev1.Secret) {
	fill.Zero(&s.Type, corev1.SecretTypeOpaque)
	for key, value := range s.StringData {
		delete(s.Data, key)
		fill.Key(&s.Data, key, []byte(value))
	}
	s.StringData = nil
}

func validateSecret(f check.Field, s *corev1.Secret) {
	data := f.At("data")
	data.MaxLen(validateKeys(data, s.Data), corev1.MaxSecretSize)
	has := func(key string) bool { _, ok := s.Data[key]; return ok }
	need := func(keys ...string) {
		for _, key := range keys {
			if !has(key) {
				data.Key(key).Required("")
			}
		}
	}
	needJSON := func(key string) {
		need(key)
		// The parser's message could quote the secret.
		if has(key) && json.Unmarshal(s.Data[key], &map[string]json.RawMessage{}) != nil {
			data.Key(key).Invalid(field.OmitValueType{}, "must be a JSON object")
		}
	}

	switch s.Type {
	case corev1.SecretTypeServiceAccountToken:
		f.At("metadata", "annotations").Key(corev1.ServiceAccountNameKey).Need(s.Annotations[corev1.ServiceAccountNameKey])
	case corev1.SecretTypeDockercfg:
		needJSON(corev1.DockerConfigKey)
	case corev1.SecretTypeDockerConfigJson:
		needJSON(corev1.DockerConfigJsonKey)
	case corev1.SecretTypeBasicAuth:
		if !has(corev1.BasicAuthUsernameKey) && !has(corev1.BasicAuthPasswordKey) {
			need(corev1.BasicAuthUsernameKey, corev1.BasicAuthPasswordKey)
		}
	case corev1.SecretTypeSSHAuth:
		data.Key(corev1.SSHAuthPrivateKey).Need(string(s.Data[corev1.SSHAuthPrivateKey]))
	case corev1.SecretTypeTLS:
		need(corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
}
