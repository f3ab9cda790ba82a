package core

import (
	"maps"
	"strconv"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/registry/rest"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// PodTemplates describes the PodTemplate kind.
func PodTemplates() registry.Definition {
	type template = corev1.PodTemplate
	return registry.Resource[*template]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "podtemplates", List: &corev1.PodTemplateList{},
		Namespaced: true, ReturnDeleted: true,

		Default:    func(t *template) { podspec.Default(&t.Template.Spec) },
		Generation: func(t, old *template) bool { return !check.Equal(t.Template, old.Template) },
		Validate:   check.Object(func(f check.Field, t *template) { podspec.ValidateTemplate(f.At("template"), &t.Template) }),
		Columns: []registry.Column[*template]{
			registry.NameColumn[*template](),
			cell.Text("Containers", func(t *template) string {
				return cell.Join(t.Template.Spec.Containers, func(c corev1.Container) string { return c.Name })
			}),
			cell.Text("Images", func(t *template) string {
				return cell.Join(t.Template.Spec.Containers, func(c corev1.Container) string { return c.Image })
			}),
			cell.Text("Pod Labels", func(t *template) string { return labels.FormatLabels(t.Template.Labels) }),
		},
	}
}

// ReplicationControllers describes the ReplicationController kind.
func ReplicationControllers() registry.Definition {
	type controller = corev1.ReplicationController
	pods := func(c *controller) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
		return c.Spec.Template, &metav1.LabelSelector{MatchLabels: c.Spec.Selector}
	}
	return registry.Resource[*controller]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "replicationcontrollers", List: &corev1.ReplicationControllerList{},
		ShortNames: []string{"rc"}, Categories: []string{"all"}, Namespaced: true, GarbageCollection: rest.OrphanDependents,

		Default:    defaultReplicationController,
		Generation: registry.SpecChanged[*controller],
		Validate: check.Object(func(f check.Field, c *controller) {
			check.Counts(f.At("spec"), map[string]int32{"replicas": *c.Spec.Replicas, "minReadySeconds": c.Spec.MinReadySeconds})
			f.At("spec", "selector").Some(len(c.Spec.Selector))
			template, selector := pods(c)
			check.Must(f.At("spec", "template"), template, func(f check.Field, t *corev1.PodTemplateSpec) {
				podspec.ValidateReplicated(f, t, selector)
			})
		}),
		Status: &registry.Status[*controller]{Validate: check.Anew(func(f check.Field, c *controller) {
			podspec.ValidateReplicaCounts(f.At("status"), c.Status.Replicas, c.Status.ReadyReplicas, c.Status.AvailableReplicas,
				map[string]int32{"fullyLabeledReplicas": c.Status.FullyLabeledReplicas})
		})},
		Scale: &registry.Scale[*controller]{
			Replicas: func(c *controller) *int32 { return c.Spec.Replicas },
			Status: func(c *controller) autoscalingv1.ScaleStatus {
				return autoscalingv1.ScaleStatus{Replicas: c.Status.Replicas, Selector: labels.FormatLabels(c.Spec.Selector)}
			},
		},

		Columns: cell.Workload(pods,
			cell.Int("Desired", func(c *controller) int32 { return *c.Spec.Replicas }),
			cell.Int("Current", func(c *controller) int32 { return c.Status.Replicas }),
			cell.Int("Ready", func(c *controller) int32 { return c.Status.ReadyReplicas }),
		),
		Fields: map[string]func(*controller) string{
			"status.replicas": func(c *controller) string { return strconv.Itoa(int(c.Status.Replicas)) },
		},
	}
}

func defaultReplicationController(c *corev1.ReplicationController) {
	fill.Nil(&c.Spec.Replicas, 1)
	template := c.Spec.Template
	if template == nil {
		return
	}
	podspec.Default(&template.Spec)
	if len(c.Spec.Selector) == 0 {
		c.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(c.Labels) == 0 {
		c.Labels = maps.Clone(template.Labels)
	}
}
