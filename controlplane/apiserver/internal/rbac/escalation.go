package rbac

import (
	"context"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/component-helpers/auth/rbac/validation"
)

// NoEscalation is the admission plugin that keeps users from granting what they do not hold,
// unless they have the verb escalate or bind.
func (p *Policy) NoEscalation() admission.Interface {
	return noEscalation{admission.NewHandler(admission.Create, admission.Update), p}
}

type noEscalation struct {
	*admission.Handler
	policy *Policy
}

// content is the part of a role or binding that grants rights.
type content struct {
	Rules       []rbacv1.PolicyRule
	Aggregation *rbacv1.AggregationRule
	Role        *rbacv1.RoleRef
	Subjects    []rbacv1.Subject
	// Labels can draw a ClusterRole into an aggregated one.
	Labels map[string]string
}

func contentOf(obj runtime.Object) *content {
	switch o := obj.(type) {
	case *rbacv1.Role:
		return &content{Rules: o.Rules}
	case *rbacv1.ClusterRole:
		return &content{Rules: o.Rules, Aggregation: o.AggregationRule, Labels: o.Labels}
	case *rbacv1.RoleBinding:
		return &content{Role: &o.RoleRef, Subjects: o.Subjects}
	case *rbacv1.ClusterRoleBinding:
		return &content{Role: &o.RoleRef, Subjects: o.Subjects}
	}
	return nil
}

func (n noEscalation) Validate(ctx context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	granted := contentOf(a.GetObject())
	if granted == nil || isPrivileged(a.GetUserInfo()) || equality.Semantic.DeepEqual(granted, contentOf(a.GetOldObject())) {
		return nil
	}
	exemption := authorizer.AttributesRecord{
		User: a.GetUserInfo(), ResourceRequest: true, APIGroup: rbacv1.GroupName, Namespace: a.GetNamespace(),
		Verb: "escalate", Resource: a.GetResource().Resource, Name: a.GetName(),
	}
	if role := granted.Role; role != nil {
		exemption.Verb, exemption.Resource, exemption.Name = "bind", strings.ToLower(role.Kind)+"s", role.Name
	}
	if decision, _, err := n.policy.Authorize(ctx, exemption); err != nil || decision == authorizer.DecisionAllow {
		return err
	}
	wanted, err := n.rulesIn(ctx, granted, a.GetNamespace())
	if err != nil {
		return err
	}
	held, err := n.policy.rulesHeld(ctx, a.GetUserInfo(), a.GetNamespace())
	if err != nil {
		return err
	}
	if covered, missing := validation.Covers(held, wanted); !covered {
		return admission.NewForbidden(a, fmt.Errorf("user %q (groups=%q) is attempting to grant RBAC permissions not currently held:%s",
			a.GetUserInfo().GetName(), a.GetUserInfo().GetGroups(), describeRules(missing)))
	}
	return nil
}

func (n noEscalation) rulesIn(ctx context.Context, c *content, namespace string) ([]rbacv1.PolicyRule, error) {
	switch {
	case c.Role != nil:
		return n.policy.rulesOf(ctx, *c.Role, namespace)
	case c.Aggregation != nil:
		return everything(), nil // it can come to hold any rule
	default:
		return c.Rules, nil
	}
}

func describeRules(rules []rbacv1.PolicyRule) string {
	var text strings.Builder
	for _, rule := range rules {
		if len(rule.NonResourceURLs) > 0 {
			fmt.Fprintf(&text, "\n{NonResourceURLs:%q, Verbs:%q}", rule.NonResourceURLs, rule.Verbs)
		} else {
			fmt.Fprintf(&text, "\n{APIGroups:%q, Resources:%q, Verbs:%q}", rule.APIGroups, rule.Resources, rule.Verbs)
		}
	}
	return text.String()
}
