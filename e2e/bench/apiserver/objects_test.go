//go:build peers

package apiserver_test

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
)

const (
	nodes   = "/api/v1/nodes"
	pods    = "/api/v1/namespaces/default/pods"
	widgets = "/apis/example.com/v1/namespaces/default/widgets"
)

type object interface {
	runtime.Object
	metav1.Object
}

// shape is one kind of object in one encoding.
type shape struct {
	name, path, mediaType string
	count                 int
	object                func(name string) object
}

func shapes() []shape {
	return []shape{
		{"small JSON", nodes, runtime.ContentTypeJSON, 2000, smallNode},
		{"small protobuf", nodes, runtime.ContentTypeProtobuf, 2000, smallNode},
		{"large JSON", pods, runtime.ContentTypeJSON, 300, largePod},
		{"large protobuf", pods, runtime.ContentTypeProtobuf, 300, largePod},
		{"custom", widgets, runtime.ContentTypeJSON, 1000, widget},
	}
}

func (s shape) codec() runtime.Serializer {
	if s.mediaType == runtime.ContentTypeProtobuf {
		return protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)
	}
	return unstructured.UnstructuredJSONScheme
}

// smallNode is about 1 kB of JSON.
func smallNode(name string) object {
	capacity := corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110")}
	return &corev1.Node{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelTopologyZone: "zone-a"}},
		Spec:       corev1.NodeSpec{ProviderID: "fake://" + name},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Addresses:  []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: name}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady"}},
		},
	}
}

// largePod is about 12 kB of JSON.
func largePod(name string) object {
	pod := &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "bench"}},
		Spec:       corev1.PodSpec{AutomountServiceAccountToken: new(false)},
	}
	for i := range 4 {
		container := corev1.Container{Name: fmt.Sprint("c", i), Image: "example.com/app:1", Ports: []corev1.ContainerPort{{ContainerPort: int32(8000 + i)}}}
		for j := range 25 {
			container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", j), Value: strings.Repeat("v", 80)})
		}
		pod.Spec.Containers = append(pod.Spec.Containers, container)
	}
	return pod
}

const widgetDefinition = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
	"metadata": {"name": "widgets.example.com"},
	"spec": {"group": "example.com", "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
		"versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {
			"spec": {"type": "object", "properties": {
				"size": {"type": "integer", "default": 1},
				"parts": {"type": "array", "items": {"type": "string", "maxLength": 64}}}}}}}}]}}`

func widget(name string) object {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "example.com/v1", "kind": "Widget",
		"metadata": map[string]any{"name": name, "labels": map[string]any{"app": "bench"}},
		"spec":     map[string]any{"parts": []any{"axle", "bolt", "cog", "dial"}},
	}}
}
