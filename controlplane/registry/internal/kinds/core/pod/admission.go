package pod

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/admit"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// defaultTolerationSeconds is how long a Pod stays on a Node that is not ready or cannot be reached.
const defaultTolerationSeconds = 300

// admitter shapes a new Pod by the objects that it refers to.
type admitter struct {
	accounts   *registry.Store[*corev1.ServiceAccount]
	limits     *registry.Store[*corev1.LimitRange]
	priorities *registry.Store[*schedulingv1.PriorityClass]
	runtimes   *registry.Store[*nodev1.RuntimeClass]
}

func setUpAdmission(env *registry.Env, _ *registry.Store[*corev1.Pod]) error {
	a := admitter{
		accounts:   registry.StoreOf[*corev1.ServiceAccount](env),
		limits:     registry.StoreOf[*corev1.LimitRange](env),
		priorities: registry.StoreOf[*schedulingv1.PriorityClass](env),
		runtimes:   registry.StoreOf[*nodev1.RuntimeClass](env),
	}
	for _, shape := range []func(context.Context, *corev1.Pod) error{
		a.applyLimits, a.applyAccount, a.applyPriority, tolerateOutages, a.applyRuntime,
	} {
		env.Admit(admit.Creating(shape))
	}
	// An update from the original manifest lacks what was added at creation.
	env.Admit(admit.Updating(func(ctx context.Context, p, old *corev1.Pod) error {
		fill.Zero(&p.Spec.Priority, old.Spec.Priority)
		fill.Zero(&p.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
		return tolerateOutages(ctx, p)
	}))
	return nil
}

func tolerateOutages(_ context.Context, p *corev1.Pod) error {
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		covered := slices.ContainsFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		})
		if !covered {
			p.Spec.Tolerations = append(p.Spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
				TolerationSeconds: new(int64(defaultTolerationSeconds)),
			})
		}
	}
	return nil
}

func (a admitter) applyPriority(ctx context.Context, p *corev1.Pod) error {
	class, err := a.priorityClass(ctx, p.Spec.PriorityClassName)
	if err != nil {
		return err
	}
	policy := ptr.Deref(class.PreemptionPolicy, corev1.PreemptLowerPriority)
	p.Spec.PriorityClassName = class.Name
	fill.Nil(&p.Spec.Priority, class.Value)
	fill.Nil(&p.Spec.PreemptionPolicy, policy)
	if *p.Spec.Priority != class.Value || *p.Spec.PreemptionPolicy != policy {
		return fmt.Errorf("priority and preemptionPolicy come from the PriorityClass, which gives %d and %s", class.Value, policy)
	}
	return nil
}

// priorityClass gives the named class, or else the default one, or else an empty one.
func (a admitter) priorityClass(ctx context.Context, name string) (*schedulingv1.PriorityClass, error) {
	if name != "" {
		class, err := a.priorities.Get(ctx, "", name)
		return class, admit.Referenced(err)
	}
	classes, err := a.priorities.List(ctx, "")
	if i := slices.IndexFunc(classes, func(c *schedulingv1.PriorityClass) bool { return c.GlobalDefault }); i >= 0 {
		return classes[i], nil
	}
	return &schedulingv1.PriorityClass{}, err
}

func (a admitter) applyRuntime(ctx context.Context, p *corev1.Pod) error {
	class := &nodev1.RuntimeClass{}
	if name := ptr.Deref(p.Spec.RuntimeClassName, ""); name != "" {
		var err error
		if class, err = a.runtimes.Get(ctx, "", name); err != nil {
			return admit.Referenced(err)
		}
	}
	overhead := ptr.Deref(class.Overhead, nodev1.Overhead{}).PodFixed
	if len(p.Spec.Overhead) > 0 && !check.Equal(p.Spec.Overhead, overhead) {
		return errors.New("overhead comes from the RuntimeClass, and cannot differ from it")
	}
	p.Spec.Overhead = overhead

	placement := ptr.Deref(class.Scheduling, nodev1.Scheduling{})
	for key, value := range placement.NodeSelector {
		if fill.Key(&p.Spec.NodeSelector, key, value); p.Spec.NodeSelector[key] != value {
			return fmt.Errorf("nodeSelector conflicts with RuntimeClass %s on %s", class.Name, key)
		}
	}
	for _, toleration := range placement.Tolerations {
		if !slices.ContainsFunc(p.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			p.Spec.Tolerations = append(p.Spec.Tolerations, toleration)
		}
	}
	return nil
}
