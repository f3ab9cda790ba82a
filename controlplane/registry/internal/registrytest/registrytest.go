// Package registrytest installs resources on a store in memory, with no server in front.
package registrytest

import (
	"net/netip"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/storage"
)

// Install opens the definitions for one test. It runs neither their start tasks nor their admission.
func Install(t *testing.T, serviceCIDR string, definitions ...registry.Definition) (*registry.Env, *registry.Installation) {
	t.Helper()
	scheme, err := registry.NewScheme(definitions)
	if err != nil {
		t.Fatal(err)
	}
	memory := storage.NewMemory()
	t.Cleanup(memory.Close)
	layout := func(stored schema.GroupResource, example runtime.Object) (string, runtime.Codec) {
		kinds, _, _ := scheme.ObjectKinds(example) // Every definition is in the scheme, its own version first.
		return stored.Resource, serializer.NewCodecFactory(scheme).LegacyCodec(kinds[0].GroupVersion())
	}
	env := &registry.Env{
		Scheme:        scheme,
		Storage:       storage.RESTOptions(memory, layout, func(storage.Write) {}),
		SharedStorage: true,
		ServiceCIDR:   netip.MustParsePrefix(serviceCIDR),
		Address:       netip.MustParseAddrPort("127.0.0.1:443"),
	}
	installed, err := env.Install(definitions)
	if err != nil {
		t.Fatal(err)
	}
	return env, installed
}
