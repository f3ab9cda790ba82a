// Package v1 holds the Website API.
package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// AddToScheme registers the types.
func AddToScheme(scheme *runtime.Scheme) error {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Website{}, &WebsiteList{})
	metav1.AddToGroupVersion(scheme, version)
	return nil
}

// Website is an image that is served to the internet.
type Website struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   WebsiteSpec   `json:"spec"`
	Status WebsiteStatus `json:"status,omitzero"`
}

// WebsiteSpec says what to serve.
type WebsiteSpec struct {
	Image string `json:"image"`
}

// WebsiteStatus says where it is served.
type WebsiteStatus struct {
	Address string `json:"address,omitempty"`
}

// WebsiteList is a list of Websites.
type WebsiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Website `json:"items"`
}

// DeepCopyObject implements [runtime.Object].
func (w *Website) DeepCopyObject() runtime.Object {
	return &Website{w.TypeMeta, *w.ObjectMeta.DeepCopy(), w.Spec, w.Status}
}

// DeepCopyObject implements [runtime.Object].
func (l *WebsiteList) DeepCopyObject() runtime.Object {
	items := slices.Clone(l.Items)
	for i := range items {
		items[i].ObjectMeta = *items[i].ObjectMeta.DeepCopy()
	}
	return &WebsiteList{l.TypeMeta, *l.ListMeta.DeepCopy(), items}
}
