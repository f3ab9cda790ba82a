// Package scheduling describes the kinds of the group scheduling.k8s.io.
package scheduling

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/admit"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// highestUserPriority keeps the priorities above it for the system's classes.
const highestUserPriority = 1_000_000_000

type class = schedulingv1.PriorityClass

func systemClasses() map[string]int32 {
	return map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
}

// PriorityClasses describes the PriorityClass kind, and creates the system's own at start.
func PriorityClasses() registry.Definition {
	return registry.Resource[*class]{
		GroupVersion: schedulingv1.SchemeGroupVersion, Plural: "priorityclasses", List: &schedulingv1.PriorityClassList{},
		ShortNames: []string{"pc"},

		Default:        func(c *class) { fill.Nil(&c.PreemptionPolicy, corev1.PreemptLowerPriority) },
		Generation:     func(_, _ *class) bool { return false },
		ValidateCreate: check.Object(validate),
		ValidateUpdate: check.Change(func(f check.Field, c, old *class) {
			f.At("value").Frozen(c.Value, old.Value, "cannot change")
			f.At("preemptionPolicy").Immutable(c.PreemptionPolicy, old.PreemptionPolicy)
		}),
		Setup: setUp,

		Columns: append(registry.Columns(
			cell.Int("Value", func(c *class) int32 { return c.Value }),
			cell.Bool("Global-Default", func(c *class) bool { return c.GlobalDefault }),
		), cell.Text("PreemptionPolicy", func(c *class) corev1.PreemptionPolicy { return *c.PreemptionPolicy })),
	}
}

func validate(f check.Field, c *class) {
	podspec.ValidatePreemptionPolicy(f.At("preemptionPolicy"), c.PreemptionPolicy)
	switch value, system := systemClasses()[c.Name]; {
	case system && c.Value == value && !c.GlobalDefault:
	case strings.HasPrefix(c.Name, "system-"):
		f.At("metadata", "name").Forbidden("names that start with system- are kept for the built-in classes")
	case c.Value > highestUserPriority:
		f.At("value").Forbidden(fmt.Sprintf("must be at most %d", highestUserPriority))
	}
}

func setUp(env *registry.Env, store *registry.Store[*class]) error {
	soleDefault := func(ctx context.Context, c *class) error {
		classes, err := store.List(ctx, "")
		for _, other := range classes {
			if c.GlobalDefault && other.GlobalDefault && other.Name != c.Name {
				return fmt.Errorf("%s is the global default already", other.Name)
			}
		}
		return err
	}
	env.Admit(admit.Creating(soleDefault))
	env.Admit(admit.Updating(func(ctx context.Context, c, _ *class) error { return soleDefault(ctx, c) }))
	env.OnStart(func(ctx context.Context) error {
		for name, value := range systemClasses() {
			if err := store.Ensure(ctx, &class{ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value}); err != nil {
				return fmt.Errorf("creating PriorityClass %s: %w", name, err)
			}
		}
		return nil
	})
	return nil
}
