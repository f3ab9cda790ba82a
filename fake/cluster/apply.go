package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
)

const (
	fieldManager = "isobar-test"
	crdKind      = "CustomResourceDefinition"
	pollInterval = 2 * time.Millisecond
)

// Apply applies the objects in YAML or JSON files, as kubectl apply
// --server-side --force-conflicts would. A folder stands for the .yaml, .yml and
// .json files in and below it, except hidden ones. A file may hold several
// documents or Lists, and up to 64 MiB.
//
// Nothing is applied unless every file can be read. CustomResourceDefinitions go
// first, and are served when Apply returns; then Namespaces; then the rest in order.
func (c *Cluster) Apply(t T, paths ...string) {
	t.Helper()
	c.checkOpen(t)
	objects, err := readManifests(paths)
	check(t, err)
	check(t, c.apply(objects, fmt.Sprintf("objects in %q", paths)))
}

// ApplyYAML is [Cluster.Apply] for the text of a file.
func (c *Cluster) ApplyYAML(t T, text string) {
	t.Helper()
	c.checkOpen(t)
	objects, err := decodeManifests("the text", strings.NewReader(text))
	check(t, err)
	check(t, c.apply(objects, "objects in the text"))
}

// InstallCRDs is [Cluster.Apply] for CustomResourceDefinitions alone. It passes
// over whatever else the files hold.
func (c *Cluster) InstallCRDs(t T, paths ...string) {
	t.Helper()
	c.checkOpen(t)
	objects, err := readManifests(paths)
	check(t, err)
	check(t, c.apply(ofKinds(objects, crdKind), fmt.Sprintf("%ss in %q", crdKind, paths)))
}

func (c *Cluster) apply(objects []manifest, sought string) error {
	if len(objects) == 0 {
		return errors.New("there are no " + sought)
	}
	for _, m := range objects {
		if err := m.validate(); err != nil {
			return fmt.Errorf("%s: %w", m.origin, err)
		}
	}
	client, err := dynamic.NewForConfig(c.Config())
	if err != nil {
		return err
	}
	// A kind that is not listed gets -1, and so goes last.
	rank := func(m manifest) int { return slices.Index([]string{"Namespace", crdKind}, m.GetKind()) }
	slices.SortStableFunc(objects, func(a, b manifest) int { return rank(b) - rank(a) })
	a := applier{c, client, map[schema.GroupVersionKind]metav1.APIResource{}}
	for _, m := range objects {
		if err := a.apply(m.Unstructured); err != nil {
			return fmt.Errorf("%s (%s %s): %w", m.origin, m.GetKind(), m.GetName(), err)
		}
	}
	return nil
}

// applier asks discovery only about the kinds that it meets.
type applier struct {
	cluster   *Cluster
	client    dynamic.Interface
	resources map[schema.GroupVersionKind]metav1.APIResource
}

var errNotServed = errors.New("the cluster does not serve this kind")

func (a applier) resource(kind schema.GroupVersionKind) (metav1.APIResource, error) {
	if resource, known := a.resources[kind]; known {
		return resource, nil
	}
	served, err := a.cluster.client.Discovery().ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if apierrors.IsNotFound(err) {
		served = &metav1.APIResourceList{}
	} else if err != nil {
		return metav1.APIResource{}, err
	}
	for _, resource := range served.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			a.resources[kind] = resource
			return resource, nil
		}
	}
	return metav1.APIResource{}, fmt.Errorf("%w in %s; check the spelling, or apply its %s too", errNotServed, kind.GroupVersion(), crdKind)
}

func (a applier) apply(object *unstructured.Unstructured) error {
	ctx, cancel := bounded()
	defer cancel()
	kind := object.GroupVersionKind()
	resource, err := a.resource(kind)
	if err != nil {
		return err
	}
	namespace := ""
	if resource.Namespaced {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	}
	object.SetNamespace(namespace)
	// These tie a file saved with kubectl get to the cluster that it came from.
	for _, field := range []string{"uid", "resourceVersion", "managedFields", "creationTimestamp"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	client := a.client.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(namespace)
	if _, err = client.Apply(ctx, object.GetName(), object, metav1.ApplyOptions{FieldManager: fieldManager, Force: true}); err != nil || kind.Kind != crdKind {
		return err
	}
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(ctx context.Context) (bool, error) {
		stored, err := client.Get(ctx, object.GetName(), metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		return a.serves(stored)
	})
	if err != nil {
		return fmt.Errorf("wait until it is served: %w", err)
	}
	return nil
}

func (a applier) serves(stored *unstructured.Unstructured) (bool, error) {
	var crd apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &crd); err != nil {
		return false, err
	}
	if names := apihelpers.FindCRDCondition(&crd, apiextensionsv1.NamesAccepted); names != nil && names.Status == apiextensionsv1.ConditionFalse {
		return false, errors.New(names.Message)
	}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}
		if _, err := a.resource(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}); errors.Is(err, errNotServed) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established), nil
}
