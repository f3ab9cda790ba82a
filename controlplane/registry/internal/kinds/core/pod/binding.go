package pod

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/internal/podstate"
)

// Bindings describes the two paths by which a scheduler assigns a Pod to a Node.
func Bindings() []registry.Definition {
	at := func(path string) registry.Definition {
		return registry.Action[*corev1.Binding]{GroupVersion: corev1.SchemeGroupVersion, Path: path, Namespaced: true, Do: bind}
	}
	return []registry.Definition{at("bindings"), at("pods/binding")}
}

func bind(ctx context.Context, env *registry.Env, call registry.Call[*corev1.Binding]) (runtime.Object, error) {
	binding := call.Body
	faults := check.Run(func(f check.Field) {
		f.At("metadata", "name").Need(call.Name)
		f.At("metadata", "annotations").Annotations(binding.Annotations)
		check.OneOf(f.At("target", "kind"), binding.Target.Kind, "Node", "")
		f.At("target", "name").Need(binding.Target.Name, content.IsDNS1123Subdomain)
	})
	if len(faults) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Kind: "Binding"}, call.Name, faults)
	}
	_, err := registry.StoreOf[*corev1.Pod](env).Mutate(ctx, call.Namespace, call.Name, call.DryRun, func(p *corev1.Pod) error {
		if err := bindable(p, binding); err != nil {
			return apierrors.NewConflict(corev1.Resource("pods/binding"), p.Name, err)
		}
		p.Spec.NodeName, p.Status.NominatedNodeName = binding.Target.Name, ""
		for key, value := range binding.Annotations {
			metav1.SetMetaDataAnnotation(&p.ObjectMeta, key, value)
		}
		podstate.SetCondition(&p.Status, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
		return nil
	})
	return &metav1.Status{Status: metav1.StatusSuccess}, err
}

func bindable(p *corev1.Pod, binding *corev1.Binding) error {
	switch {
	case binding.UID != "" && binding.UID != p.UID:
		return fmt.Errorf("the binding is for UID %s, and the Pod has %s", binding.UID, p.UID)
	case binding.ResourceVersion != "" && binding.ResourceVersion != p.ResourceVersion:
		return fmt.Errorf("the binding is for resourceVersion %s, and the Pod has %s", binding.ResourceVersion, p.ResourceVersion)
	case p.DeletionTimestamp != nil:
		return errors.New("the Pod is being deleted")
	case p.Spec.NodeName != "":
		return fmt.Errorf("the Pod is already assigned to node %q", p.Spec.NodeName)
	case len(p.Spec.SchedulingGates) > 0:
		return errors.New("the Pod still has scheduling gates")
	default:
		return nil
	}
}
