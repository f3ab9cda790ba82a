package component

import (
	"maps"
	"slices"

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

// PodsByLabels gives a function that finds the Pods of a namespace that have
// all of some labels.
func PodsByLabels(pods *Cache[*v1.Pod]) func(namespace string, set map[string]string) []*v1.Pod {
	byLabel := pods.Index("label", func(pod *v1.Pod) []string { return labelKeys(pod.Namespace, pod.Labels) })
	return func(namespace string, set map[string]string) []*v1.Pod {
		if len(set) == 0 {
			return pods.In(namespace)
		}
		return slices.DeleteFunc(byLabel(slices.Min(labelKeys(namespace, set))), func(pod *v1.Pod) bool {
			return !labels.ValidatedSetSelector(set).Matches(labels.Set(pod.Labels))
		})
	}
}

// ServicesByPod gives a function that finds the Services which select a Pod.
func ServicesByPod(services *Cache[*v1.Service]) func(*v1.Pod) []*v1.Service {
	// A Service needs all its labels to match, so any one will do as its key.
	byLabel := services.Index("selector", func(svc *v1.Service) []string {
		if len(svc.Spec.Selector) == 0 {
			return nil
		}
		return []string{slices.Min(labelKeys(svc.Namespace, svc.Spec.Selector))}
	})
	return func(pod *v1.Pod) []*v1.Service {
		var found []*v1.Service
		for _, key := range labelKeys(pod.Namespace, pod.Labels) {
			for _, svc := range byLabel(key) {
				if labels.ValidatedSetSelector(svc.Spec.Selector).Matches(labels.Set(pod.Labels)) {
					found = append(found, svc)
				}
			}
		}
		return found
	}
}

func labelKeys(namespace string, set map[string]string) []string {
	keys := make([]string, 0, len(set))
	for key, value := range set {
		keys = append(keys, namespace+" "+key+"="+value)
	}
	return keys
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
