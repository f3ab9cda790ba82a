package component

import (
	"maps"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
)

// PodsByNode gives a function that finds the Pods bound to a Node.
func PodsByNode(pods *Cache[*v1.Pod]) func(nodeName string) []*v1.Pod {
	return pods.Index("node", func(pod *v1.Pod) []string { return []string{pod.Spec.NodeName} })
}

// ServiceSelector gives the selector of the Pods behind a Service, which is
// [labels.Nothing] if it has none.
func ServiceSelector(svc *v1.Service) labels.Selector {
	if len(svc.Spec.Selector) == 0 || svc.Spec.Type == v1.ServiceTypeExternalName {
		return labels.Nothing()
	}
	return labels.ValidatedSetSelector(svc.Spec.Selector)
}

// Selector converts a label selector. One that is missing or invalid selects
// nothing.
func Selector(selector *metav1.LabelSelector) labels.Selector {
	converted, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return converted
}

// With gives a copy of labels or annotations that has one more.
func With(set map[string]string, key, value string) map[string]string {
	joined := make(map[string]string, len(set)+1)
	maps.Copy(joined, set)
	joined[key] = value
	return joined
}

// SlicesByService gives a function that finds the EndpointSlices of a Service.
func SlicesByService(view *Cache[*discoveryv1.EndpointSlice]) func(service cache.ObjectName) []*discoveryv1.EndpointSlice {
	lookUp := view.Index("service", func(slice *discoveryv1.EndpointSlice) []string {
		return []string{cache.NewObjectName(slice.Namespace, slice.Labels[discoveryv1.LabelServiceName]).String()}
	})
	return func(service cache.ObjectName) []*discoveryv1.EndpointSlice { return lookUp(service.String()) }
}
