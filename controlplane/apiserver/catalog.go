package apiserver

import (
	"slices"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/authn"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/openapi"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/rbac"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/router"
	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/served"
)

// catalog is what every server knows of the built-in types.
type catalog struct {
	kinds  []registry.Definition
	scheme *runtime.Scheme
	codecs serializer.CodecFactory
	models *openapi.Models
}

//nolint:gochecknoglobals // immutable, and too slow to build for each server
var sharedCatalog = sync.OnceValues(func() (*catalog, error) {
	// The library's patch handler has no other way to bound the copy operations of a JSON patch.
	jsonpatch.AccumulatedCopySizeLimit = router.MaxBodyBytes

	c := &catalog{kinds: served.All()}
	var err error
	if c.scheme, err = registry.NewScheme(c.definitions(nil, nil)); err != nil {
		return nil, err
	}
	c.codecs = serializer.NewCodecFactory(c.scheme, serializer.WithStreamingCollectionEncodingToProtobuf())
	c.models = openapi.NewModels(gitVersion, c.scheme, extensions.Scheme)
	return c, apidiscoveryv2.AddToScheme(c.scheme)
})

func (c *catalog) definitions(authenticator *authn.Authenticator, policy *rbac.Policy) []registry.Definition {
	return slices.Concat(c.kinds, authn.Definitions(authenticator), rbac.Definitions(policy))
}

// builtInLayout stores a built-in kind as protobuf, under a prefix that no custom resource can have.
func (c *catalog) builtInLayout(resource schema.GroupResource, example runtime.Object) (string, runtime.Codec) {
	kinds, _, _ := c.scheme.ObjectKinds(example) // every definition is in the scheme, its own version first
	stored := protobuf.NewSerializer(c.scheme, c.scheme)
	return resource.Resource, kindless{c.codecs.CodecForVersions(stored, stored, kinds[0].GroupVersion(), runtime.InternalGroupVersioner)}
}

func definitionLayout(resource schema.GroupResource, _ runtime.Object) (string, runtime.Codec) {
	return resource.Group + "/" + resource.Resource, extensions.Codecs.LegacyCodec(apiextensionsv1.SchemeGroupVersion)
}

func customLayout(resource schema.GroupResource, _ runtime.Object) (string, runtime.Codec) {
	return resource.Group + "/" + resource.Resource, unstructured.UnstructuredJSONScheme
}

// kindless decodes as into an internal version, which has no kind. The items of a list show none.
type kindless struct{ runtime.Codec }

func (k kindless) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, kind, err := k.Codec.Decode(data, defaults, into)
	if err == nil {
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
	}
	return obj, kind, err
}
