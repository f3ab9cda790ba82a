// Package rbac describes the kinds of the group rbac.authorization.k8s.io.
package rbac

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
)

// Roles describes the Role kind.
func Roles() registry.Definition {
	return registry.Resource[*rbacv1.Role]{
		GroupVersion: rbacv1.SchemeGroupVersion, Plural: "roles", List: &rbacv1.RoleList{},
		Namespaced: true, CreateOnUpdate: true, ValidName: check.PathSegmentName,

		Validate: check.Object(func(f check.Field, role *rbacv1.Role) { inNamespace.validateRules(f, role.Rules) }),
		Columns:  cell.Created[*rbacv1.Role](),
	}
}

// ClusterRoles describes the ClusterRole kind.
func ClusterRoles() registry.Definition {
	return registry.Resource[*rbacv1.ClusterRole]{
		GroupVersion: rbacv1.SchemeGroupVersion, Plural: "clusterroles", List: &rbacv1.ClusterRoleList{},
		CreateOnUpdate: true, ValidName: check.PathSegmentName,

		Validate: check.Object(func(f check.Field, role *rbacv1.ClusterRole) {
			inCluster.validateRules(f, role.Rules)
			check.Opt(f.At("aggregationRule", "clusterRoleSelectors"), role.AggregationRule, validateAggregation)
		}),
		Columns: cell.Created[*rbacv1.ClusterRole](),
	}
}

// RoleBindings describes the RoleBinding kind.
func RoleBindings() registry.Definition {
	return bindings("rolebindings", &rbacv1.RoleBindingList{}, inNamespace,
		func(b *rbacv1.RoleBinding) binding { return binding{&b.RoleRef, b.Subjects} })
}

// ClusterRoleBindings describes the ClusterRoleBinding kind.
func ClusterRoleBindings() registry.Definition {
	return bindings("clusterrolebindings", &rbacv1.ClusterRoleBindingList{}, inCluster,
		func(b *rbacv1.ClusterRoleBinding) binding { return binding{&b.RoleRef, b.Subjects} })
}

// scope is where a role or a binding applies.
type scope int

const (
	inCluster scope = iota
	inNamespace
)

// binding is what the two kinds of binding have in common.
type binding struct {
	role     *rbacv1.RoleRef
	subjects []rbacv1.Subject
}

func bindings[T registry.Object](plural string, list runtime.Object, scope scope, of func(T) binding) registry.Resource[T] {
	subjects := func(heading, kind string) registry.Column[T] {
		return cell.Wide(heading, func(obj T) string { return of(obj).names(kind) })
	}
	return registry.Resource[T]{
		GroupVersion: rbacv1.SchemeGroupVersion, Plural: plural, List: list,
		Namespaced: scope == inNamespace, CreateOnUpdate: true, ValidName: check.PathSegmentName,

		Default:        func(obj T) { of(obj).fill() },
		Validate:       check.Object(func(f check.Field, obj T) { scope.validateBinding(f, of(obj)) }),
		ValidateUpdate: check.Change(func(f check.Field, obj, old T) { f.At("roleRef").Immutable(of(obj).role, of(old).role) }),
		Columns: registry.Columns(
			cell.Text("Role", func(obj T) string { return of(obj).role.Kind + "/" + of(obj).role.Name }),
			subjects("Users", rbacv1.UserKind),
			subjects("Groups", rbacv1.GroupKind),
			subjects("ServiceAccounts", rbacv1.ServiceAccountKind),
		),
	}
}

func (b binding) fill() {
	fill.Zero(&b.role.APIGroup, rbacv1.GroupName)
	for i, subject := range b.subjects {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			fill.Zero(&b.subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func (b binding) names(kind string) string {
	var names []string
	for _, subject := range b.subjects {
		switch {
		case subject.Kind != kind:
		case kind == rbacv1.ServiceAccountKind:
			names = append(names, subject.Namespace+"/"+subject.Name)
		default:
			names = append(names, subject.Name)
		}
	}
	return strings.Join(names, ", ")
}

func (s scope) validateBinding(f check.Field, b binding) {
	roleKinds := []string{"ClusterRole"}
	if s == inNamespace {
		roleKinds = append(roleKinds, "Role")
	}
	check.OneOf(f.At("roleRef", "apiGroup"), b.role.APIGroup, rbacv1.GroupName)
	check.OneOf(f.At("roleRef", "kind"), b.role.Kind, roleKinds...)
	f.At("roleRef", "name").Need(b.role.Name, content.IsPathSegmentName)
	check.Each(f.At("subjects"), b.subjects, s.validateSubject)
}

func (s scope) validateSubject(f check.Field, subject *rbacv1.Subject) {
	f.At("name").Need(subject.Name)
	check.OneOf(f.At("kind"), subject.Kind, rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind)
	switch subject.Kind {
	case rbacv1.UserKind, rbacv1.GroupKind:
		check.OneOf(f.At("apiGroup"), subject.APIGroup, rbacv1.GroupName)
	case rbacv1.ServiceAccountKind:
		f.At("name").May(subject.Name, content.IsDNS1123Subdomain)
		check.OneOf(f.At("apiGroup"), subject.APIGroup, "")
		if s == inCluster {
			f.At("namespace").Need(subject.Namespace)
		}
	}
}

func (s scope) validateRules(f check.Field, rules []rbacv1.PolicyRule) {
	check.Each(f.At("rules"), rules, func(f check.Field, rule *rbacv1.PolicyRule) {
		f.At("verbs").Some(len(rule.Verbs))
		switch {
		case len(rule.NonResourceURLs) == 0:
			f.At("apiGroups").Some(len(rule.APIGroups))
			f.At("resources").Some(len(rule.Resources))
		case s == inNamespace:
			f.At("nonResourceURLs").Invalid(rule.NonResourceURLs, "only a ClusterRole can grant these")
		case len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0:
			f.At("nonResourceURLs").Invalid(rule.NonResourceURLs, "need a rule of their own, without resources")
		}
	})
}

func validateAggregation(f check.Field, rule *rbacv1.AggregationRule) {
	f.Some(len(rule.ClusterRoleSelectors))
	check.Each(f, rule.ClusterRoleSelectors, check.Field.Selector)
}
