package rbac

import (
	"context"
	"slices"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

func (p *Policy) keepAggregated(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.rolesChanged:
			// This fails only when ctx ends.
			_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) { return p.aggregate(ctx) == nil, nil })
		}
	}
}

// aggregate gives every ClusterRole with an aggregationRule the rules of the roles that it selects.
// Its own writes bring it back, until roles that aggregate one another have settled.
func (p *Policy) aggregate(ctx context.Context) error {
	store := registry.StoreOf[*rbacv1.ClusterRole](p.env)
	roles, err := store.List(ctx, "")
	if err != nil {
		return err
	}
	for _, role := range roles {
		if role.AggregationRule == nil || equality.Semantic.DeepEqual(role.Rules, selectedRules(role, roles)) {
			continue
		}
		_, err := store.Mutate(ctx, "", role.Name, false, func(role *rbacv1.ClusterRole) error {
			if role.AggregationRule != nil {
				role.Rules = selectedRules(role, roles)
			}
			return nil
		})
		// The list is out of date now, and working from it could swap rules between roles for ever.
		return err
	}
	return nil
}

func selectedRules(aggregate *rbacv1.ClusterRole, roles []*rbacv1.ClusterRole) []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, labelSelector := range aggregate.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&labelSelector)
		if err != nil {
			continue // validation refuses such a selector
		}
		for _, role := range roles {
			if role.Name == aggregate.Name || !selector.Matches(labels.Set(role.Labels)) {
				continue
			}
			for _, rule := range role.Rules {
				if !slices.ContainsFunc(rules, func(known rbacv1.PolicyRule) bool { return sameRule(known, rule) }) {
					rules = append(rules, rule)
				}
			}
		}
	}
	return rules
}

func sameRule(a, b rbacv1.PolicyRule) bool {
	return slices.Equal(a.Resources, b.Resources) && slices.Equal(a.Verbs, b.Verbs) && slices.Equal(a.APIGroups, b.APIGroups) &&
		slices.Equal(a.ResourceNames, b.ResourceNames) && slices.Equal(a.NonResourceURLs, b.NonResourceURLs)
}
