// Package openapi describes a server's types: to clients as OpenAPI documents, and to server-side
// apply as schemas. Nothing is built before it is needed.
package openapi

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"

	extensions "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	apiopenapi "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/openapi/generated"
)

// Models are the schemas of the built-in types. All servers of a process can share them.
//
// As a [managedfields.TypeConverter] they prepare each kind on its own, at its first write, which
// takes a small part of the time that all kinds would.
type Models struct {
	// TypeConverter turns values back into objects, which needs no schema.
	managedfields.TypeConverter

	version string
	served  func() *runtime.Scheme
	namer   func() *apiopenapi.DefinitionNamer
	v3      func() *common.OpenAPIV3Config
	byKind  sync.Map // of func() (typed.ParseableType, error)
}

// NewModels describes the served types of the schemes, as of a Kubernetes version.
func NewModels(version string, schemes ...*runtime.Scheme) *Models {
	m := &Models{TypeConverter: managedfields.NewDeducedTypeConverter(), version: version}
	m.served = sync.OnceValue(func() *runtime.Scheme { return withoutInternalVersions(schemes) })
	m.namer = sync.OnceValue(func() *apiopenapi.DefinitionNamer { return apiopenapi.NewDefinitionNamer(m.served()) })
	shared := sync.OnceValue(m.configV3)
	m.v3 = func() *common.OpenAPIV3Config { return forOneBuild(*shared()) }
	return m
}

// ObjectToTyped implements [managedfields.TypeConverter].
func (m *Models) ObjectToTyped(obj runtime.Object, opts ...typed.ValidationOptions) (*typed.TypedValue, error) {
	model, err := m.modelOf(obj.GetObjectKind().GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if fields, ok := obj.(runtime.Unstructured); ok {
		return model.FromUnstructured(fields.UnstructuredContent(), opts...)
	}
	if !slices.Contains(opts, typed.AllowDuplicates) {
		return model.FromStructured(obj, opts...)
	}
	fields, err := value.NewValueReflect(obj)
	//nolint:staticcheck // Duplicates aside, a struct fits the schema made from its type, and checking slows every write.
	return typed.AsTypedUnvalidated(fields, model.Schema, model.TypeRef), err
}

func (m *Models) modelOf(kind schema.GroupVersionKind) (typed.ParseableType, error) {
	build, ok := m.byKind.Load(kind)
	if !ok {
		name, err := m.served().ToOpenAPIDefinitionName(kind)
		if err != nil {
			return typed.ParseableType{}, err
		}
		build, _ = m.byKind.LoadOrStore(kind, sync.OnceValues(func() (typed.ParseableType, error) { return m.build(name) }))
	}
	return build.(func() (typed.ParseableType, error))()
}

func (m *Models) build(name string) (model typed.ParseableType, _ error) {
	reachable, err := builder3.BuildOpenAPIDefinitionsForResources(m.v3(), name)
	if err == nil {
		model.Schema, err = schemaconv.ToSchemaFromOpenAPI(reachable, false)
	}
	if err != nil {
		return model, fmt.Errorf("preparing the schema of %s: %w", name, err)
	}
	model.TypeRef.NamedType = &name
	return model, nil
}

func (m *Models) info() *spec.Info {
	return &spec.Info{InfoProps: spec.InfoProps{Title: "Kubernetes", Version: m.version}}
}

func (m *Models) configV2() *common.Config {
	return &common.Config{
		ProtocolList:          []string{"https"},
		Info:                  m.info(),
		GetOperationIDAndTags: apiopenapi.GetOperationIDAndTags,
		GetDefinitionName:     m.namer().GetDefinitionName,
		GetDefinitions:        definitions,
	}
}

func (m *Models) configV3() *common.OpenAPIV3Config {
	return &common.OpenAPIV3Config{
		Info:                  m.info(),
		GetOperationIDAndTags: apiopenapi.GetOperationIDAndTags,
		GetDefinitionName:     m.namer().GetDefinitionName,
		Definitions: definitions(func(name string) spec.Ref {
			return spec.MustCreateRef("#/components/schemas/" + common.EscapeJsonPointer(name))
		}),
	}
}

// forOneBuild copies what the builder writes to: the configuration itself, and
// the extensions of each definition.
func forOneBuild(config common.OpenAPIV3Config) *common.OpenAPIV3Config {
	config.Definitions = maps.Clone(config.Definitions)
	for name, definition := range config.Definitions {
		if definition.Schema.Extensions != nil {
			definition.Schema.Extensions = maps.Clone(definition.Schema.Extensions)
			config.Definitions[name] = definition
		}
	}
	return &config
}

func definitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	all := generated.GetOpenAPIDefinitions(ref)
	maps.Copy(all, extensions.GetOpenAPIDefinitions(ref))
	return all
}

// withoutInternalVersions keeps clients from seeing that a stored type is also an internal version.
func withoutInternalVersions(schemes []*runtime.Scheme) *runtime.Scheme {
	served := runtime.NewScheme()
	for _, scheme := range schemes {
		for kind, goType := range scheme.AllKnownTypes() {
			if kind.Version != runtime.APIVersionInternal {
				served.AddKnownTypeWithName(kind, reflect.New(goType).Interface().(runtime.Object))
			}
		}
	}
	return served
}
