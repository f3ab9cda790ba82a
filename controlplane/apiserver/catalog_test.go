package apiserver

import (
	"math/rand"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	"k8s.io/apimachinery/pkg/api/equality"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/randfill"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

const unknownObject = `{"apiVersion":"example.com/v1","kind":"Unknown","spec":{"size":3}}`

// eachKind runs a check on every served kind and list.
func eachKind(t *testing.T, check func(*testing.T, *catalog, schema.GroupVersionKind, runtime.Object)) {
	c, err := sharedCatalog()
	if err != nil {
		t.Fatal(err)
	}
	var checked int
	for kind, goType := range c.scheme.AllKnownTypes() {
		if kind.Version != runtime.APIVersionInternal && strings.HasPrefix(goType.PkgPath(), "k8s.io/") && !strings.Contains(goType.PkgPath(), "/meta/") {
			checked++
			t.Run(kind.String(), func(t *testing.T) { check(t, c, kind, reflect.New(goType).Interface().(runtime.Object)) })
		}
	}
	if checked < 100 {
		t.Errorf("found only %d kinds", checked)
	}
}

func TestEveryKindHasObjectOrListMetadata(t *testing.T) {
	eachKind(t, func(t *testing.T, _ *catalog, kind schema.GroupVersionKind, obj runtime.Object) {
		_, isObject := obj.(metav1.ObjectMetaAccessor)
		_, isList := obj.(metav1.ListMetaAccessor)
		if isObject == isList || isList != strings.HasSuffix(kind.Kind, "List") {
			t.Errorf("object metadata: %t, list metadata: %t", isObject, isList)
		}
	})
}

func TestEveryKindHasAnApplySchema(t *testing.T) {
	eachKind(t, func(t *testing.T, c *catalog, kind schema.GroupVersionKind, obj runtime.Object) {
		if _, isObject := obj.(metav1.Object); !isObject || kind.Group == "apidiscovery.k8s.io" {
			return
		}
		obj.GetObjectKind().SetGroupVersionKind(kind)
		value, err := c.models.ObjectToTyped(obj, typed.AllowDuplicates)
		if err == nil {
			err = value.Validate()
		}
		if err != nil {
			t.Error(err)
		}
	})
}

func TestEveryKindSurvivesEveryEncoding(t *testing.T) {
	eachKind(t, func(t *testing.T, c *catalog, kind schema.GroupVersionKind, obj runtime.Object) {
		random := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), c.codecs).Funcs(
			func(r *runtime.RawExtension, _ randfill.Continue) { r.Raw = []byte(unknownObject) },
			func(v *intstr.IntOrString, c randfill.Continue) { *v = intstr.FromInt32(c.Int31()) },
		)
		for range 3 {
			random.Fill(obj)
			obj.GetObjectKind().SetGroupVersionKind(kind)
			for _, format := range c.codecs.SupportedMediaTypes() {
				data, err := runtime.Encode(format.Serializer, obj)
				if err != nil {
					t.Fatal(err)
				}
				back, err := runtime.Decode(format.Serializer, data)
				if err != nil {
					t.Fatal(err)
				}
				if !equality.Semantic.DeepEqual(obj, back) {
					t.Fatalf("%s changed it:\n%s", format.MediaType, cmp.Diff(obj, back))
				}
			}
		}
	})
}

func TestStorageKeepsAnUnknownEmbeddedObject(t *testing.T) {
	c, err := sharedCatalog()
	if err != nil {
		t.Fatal(err)
	}
	revision := &appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: []byte(unknownObject)}}
	_, codec := c.builtInLayout(appsv1.Resource("controllerrevisions"), revision)
	back, err := runtime.Decode(codec, []byte(runtime.EncodeOrDie(codec, revision)))
	if err != nil || !reflect.DeepEqual(back, revision) {
		t.Errorf("got %v, %v", back, err)
	}
}
