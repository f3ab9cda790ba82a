package crd

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/discovery"
)

// Describe gives the discovery entries of all custom resources, each group's most stable version first.
func (s *Server) Describe() []discovery.Resource {
	var described []discovery.Resource
	for _, crd := range s.Established() {
		for _, served := range crd.Spec.Versions {
			if !served.Served {
				continue
			}
			for _, resource := range describe(crd, served.Subresources) {
				described = append(described, discovery.Resource{
					GroupVersion: schema.GroupVersion{Group: crd.Spec.Group, Version: served.Name}, APIResource: resource,
				})
			}
		}
	}
	slices.SortStableFunc(described, func(a, b discovery.Resource) int {
		return cmp.Or(strings.Compare(a.GroupVersion.Group, b.GroupVersion.Group),
			version.CompareKubeAwareVersionStrings(b.GroupVersion.Version, a.GroupVersion.Version))
	})
	return described
}

func describe(crd *apiextensionsv1.CustomResourceDefinition, subresources *apiextensionsv1.CustomResourceSubresources) []metav1.APIResource {
	names, namespaced := crd.Status.AcceptedNames, crd.Spec.Scope == apiextensionsv1.NamespaceScoped
	verbs := []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"}
	if apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Terminating) {
		verbs = []string{"delete", "deletecollection", "get", "list", "watch"}
	}
	resources := []metav1.APIResource{{
		Name: names.Plural, SingularName: names.Singular, Namespaced: namespaced, Kind: names.Kind,
		Verbs: verbs, ShortNames: names.ShortNames, Categories: names.Categories,
	}}
	partVerbs := []string{"get", "patch", "update"}
	if subresources != nil && subresources.Status != nil {
		resources = append(resources, metav1.APIResource{Name: names.Plural + "/status", Namespaced: namespaced, Kind: names.Kind, Verbs: partVerbs})
	}
	if subresources != nil && subresources.Scale != nil {
		resources = append(resources, metav1.APIResource{
			Name: names.Plural + "/scale", Namespaced: namespaced, Group: "autoscaling", Version: "v1", Kind: "Scale", Verbs: partVerbs,
		})
	}
	return resources
}
