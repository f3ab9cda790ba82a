// Package backends puts Pods behind the Services of a test.
package backends

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Selector selects the Pods that [Run] starts.
func Selector() map[string]string { return map[string]string{"app": "web"} }

// Run starts a Pod on every Node of a simulated cluster, present or future.
func Run(ctx context.Context, client kubernetes.Interface, namespace string) error {
	_, err := client.AppsV1().DaemonSets(namespace).Create(ctx, &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "backends"},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: Selector()},
			Template: v1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: Selector()},
				Spec: v1.PodSpec{
					Containers:  []v1.Container{{Name: "web", Image: "web"}},
					Tolerations: []v1.Toleration{{Operator: v1.TolerationOpExists}},
				},
			},
		},
	}, metav1.CreateOptions{})
	return err
}
