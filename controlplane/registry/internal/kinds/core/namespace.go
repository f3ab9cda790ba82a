// Package core describes the kinds of the core API group. Pods and Services have packages of their own.
package core

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// Namespaces describes the Namespace kind, and creates the system's own at start.
func Namespaces() registry.Definition {
	return registry.Resource[*corev1.Namespace]{
		GroupVersion: corev1.SchemeGroupVersion, Plural: "namespaces", List: &corev1.NamespaceList{},
		ShortNames: []string{"ns"}, NoDeleteCollection: true, ReturnDeleted: true,

		ValidName: apivalidation.ValidateNamespaceName,
		Default:   defaultNamespace,
		PrepareCreate: func(_ context.Context, ns *corev1.Namespace) {
			defaultNamespace(ns) // A generated name is known only now.
			if !slices.Contains(ns.Spec.Finalizers, corev1.FinalizerKubernetes) {
				ns.Spec.Finalizers = append(ns.Spec.Finalizers, corev1.FinalizerKubernetes)
			}
		},
		PrepareUpdate: func(_ context.Context, ns, old *corev1.Namespace) { ns.Spec = old.Spec },
		Validate:      check.Object(validateNamespaceFinalizers),

		Status: &registry.Status[*corev1.Namespace]{Validate: check.Anew(validateNamespacePhase)},
		Parts: []registry.Part[*corev1.Namespace]{{
			Name: "finalize", UpdateOnly: true, Ignored: []string{"status"},
			Prepare:  func(_ context.Context, ns, old *corev1.Namespace) { ns.Status = old.Status },
			Validate: check.Anew(validateNamespaceFinalizers),
		}},

		Columns: registry.Columns(cell.Text("Status", namespacePhase)),
		Fields:  map[string]func(*corev1.Namespace) string{"status.phase": namespacePhase},
		Setup:   setUpNamespaces,
	}
}

func namespacePhase(ns *corev1.Namespace) string { return string(ns.Status.Phase) }

func defaultNamespace(ns *corev1.Namespace) {
	fill.Zero(&ns.Status.Phase, corev1.NamespaceActive)
	if ns.Name != "" {
		metav1.SetMetaDataLabel(&ns.ObjectMeta, corev1.LabelMetadataName, ns.Name)
	}
}

func validateNamespaceFinalizers(f check.Field, ns *corev1.Namespace) {
	for _, finalizer := range ns.Spec.Finalizers {
		f.At("spec", "finalizers").Is(string(finalizer), check.Finalizer)
	}
}

func validateNamespacePhase(f check.Field, ns *corev1.Namespace) {
	want := corev1.NamespaceActive
	if ns.DeletionTimestamp != nil {
		want = corev1.NamespaceTerminating
	}
	if ns.Status.Phase != want {
		f.At("status", "Phase").Invalid(ns.Status.Phase, "must be Terminating once deleted, and Active until then")
	}
}

func setUpNamespaces(env *registry.Env, store *registry.Store[*corev1.Namespace]) error {
	store.REST = namespaceREST{store.REST, store}
	store.Generic.ShouldDeleteDuringUpdate = func(_ context.Context, _ string, obj, _ runtime.Object) bool {
		return len(obj.(*corev1.Namespace).Spec.Finalizers) == 0
	}
	env.OnStart(func(ctx context.Context) error {
		for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
			if err := store.Ensure(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}); err != nil {
				return fmt.Errorf("creating namespace %s: %w", name, err)
			}
		}
		return nil
	})
	return nil
}

// namespaceREST makes spec.finalizers hold up deletion, as metadata.finalizers do for every kind.
type namespaceREST struct {
	rest.StandardStorage
	store *registry.Store[*corev1.Namespace]
}

func (r namespaceREST) Delete(ctx context.Context, name string, allow rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	finalized := false
	ns, err := r.store.Mutate(ctx, "", name, dryrun.IsDryRun(options.DryRun), func(ns *corev1.Namespace) error {
		// For a kind without grace periods, this only checks the options and their preconditions.
		if _, _, err := rest.BeforeDelete(r.store.Generic.DeleteStrategy, ctx, ns, options); err != nil {
			return err
		}
		if ns.DeletionTimestamp != nil {
			finalized = len(ns.Spec.Finalizers) == 0
			return nil
		}
		err := allow(ctx, ns)
		ns.DeletionTimestamp, ns.Status.Phase = new(metav1.Now()), corev1.NamespaceTerminating
		return err
	})
	if err != nil || !finalized {
		return ns, false, err
	}
	// Another Namespace of this name may be made in between.
	sameOne := options.DeepCopy()
	sameOne.Preconditions = metav1.NewUIDPreconditions(string(ns.UID))
	return r.StandardStorage.Delete(ctx, name, allow, sameOne)
}
