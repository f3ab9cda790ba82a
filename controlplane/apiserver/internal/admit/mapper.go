package admit

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/discovery"
)

// NewMapper lets policies find the resource of their paramKind among those served at that moment.
func NewMapper(resources func() []discovery.Resource) meta.RESTMapper {
	return mapper{RESTMapper: meta.NewDefaultRESTMapper(nil), resources: resources}
}

type mapper struct {
	meta.RESTMapper
	resources func() []discovery.Resource
}

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	current := meta.NewDefaultRESTMapper(nil)
	for _, r := range m.resources() {
		scope := meta.RESTScopeRoot
		if r.Namespaced {
			scope = meta.RESTScopeNamespace
		}
		if !strings.Contains(r.Name, "/") {
			version := r.GroupVersion
			current.AddSpecific(version.WithKind(r.Kind), version.WithResource(r.Name), version.WithResource(r.SingularName), scope)
		}
	}
	return current.RESTMapping(kind, versions...)
}
