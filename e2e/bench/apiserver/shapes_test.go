//go:build peers

package apiserver_test

import (
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// otherShapes show whether the server's speed depends on what [shapes] holds.
func otherShapes() []shape {
	return []shape{
		{"Service", "/api/v1/namespaces/default/services", runtime.ContentTypeJSON, 500, service},
		{"Deployment", "/apis/apps/v1/namespaces/default/deployments", runtime.ContentTypeProtobuf, 500, deployment},
		{"wide ConfigMap", "/api/v1/namespaces/default/configmaps", runtime.ContentTypeJSON, 200, wideConfigMap},
		{"long custom", widgets, runtime.ContentTypeJSON, 200, longWidget},
	}
}

func service(name string) object {
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeNodePort, Selector: map[string]string{"app": name},
			Ports: []corev1.ServicePort{{Name: "http", Port: 80, Protocol: corev1.ProtocolTCP}, {Name: "dns", Port: 53, Protocol: corev1.ProtocolUDP}},
		},
	}
}

func deployment(name string) object {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "example.com/app:1"}}},
			},
		},
	}
}

// wideConfigMap has 500 keys, with text that JSON must escape.
func wideConfigMap(name string) object {
	data := map[string]string{}
	for i := range 500 {
		data[fmt.Sprint("key-", i)] = strings.Repeat("<ü>\n", 8)
	}
	return &corev1.ConfigMap{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data}
}

// longWidget has a list of 1,000 items.
func longWidget(name string) object {
	obj, parts := widget(name).(*unstructured.Unstructured), make([]any, 1000)
	for i := range parts {
		parts[i] = fmt.Sprint("part-", i)
	}
	obj.Object["spec"] = map[string]any{"parts": parts}
	return obj
}
