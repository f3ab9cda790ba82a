// Package rbac authorizes requests by Roles and their bindings, and serves the access reviews.
package rbac

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
)

// Authorize implements [authorizer.UnconditionalAuthorizer]. Members of system:masters may do anything.
func (p *Policy) Authorize(ctx context.Context, request authorizer.Attributes) (authorizer.Decision, string, error) {
	if isPrivileged(request.GetUser()) {
		return authorizer.DecisionAllow, "", nil
	}
	grants, err := p.grantsTo(ctx, request.GetUser(), request.GetNamespace())
	if err != nil {
		return authorizer.DecisionNoOpinion, "", err
	}
	var missing []string
	for _, g := range grants {
		if slices.ContainsFunc(g.rules, func(rule rbacv1.PolicyRule) bool { return allows(&rule, request) }) {
			return authorizer.DecisionAllow, "RBAC: allowed by " + g.String(), nil
		}
		if g.missingRole != nil {
			missing = append(missing, "RBAC: "+g.missingRole.Error())
		}
	}
	return authorizer.DecisionNoOpinion, strings.Join(missing, "; "), nil
}

func isPrivileged(u user.Info) bool {
	return slices.Contains(u.GetGroups(), user.SystemPrivilegedGroup)
}

// grant is what one binding gives to a user.
type grant struct {
	*binding
	subject     rbacv1.Subject
	rules       []rbacv1.PolicyRule
	missingRole error
}

func (g grant) String() string {
	kind, name, subject := "ClusterRoleBinding", g.name, g.subject.Name
	if g.namespace != "" {
		kind, name = "RoleBinding", name+"/"+g.namespace
	}
	if g.subject.Kind == rbacv1.ServiceAccountKind {
		subject += "/" + g.namespaceOf(g.subject)
	}
	return fmt.Sprintf("%s %q of %s %q to %s %q", kind, name, g.role.Kind, g.role.Name, g.subject.Kind, subject)
}

// grantsTo gives what a user holds in a namespace, or cluster-wide for "".
func (p *Policy) grantsTo(ctx context.Context, u user.Info, namespace string) ([]grant, error) {
	var grants []grant
	for _, name := range slices.Compact([]string{"", namespace}) {
		s, err := p.scope(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, b := range s.bindings {
			if i := slices.IndexFunc(b.subjects, func(subject rbacv1.Subject) bool { return b.names(subject, u) }); i >= 0 {
				rules, err := p.rulesOf(ctx, b.role, name)
				grants = append(grants, grant{b, b.subjects[i], rules, err})
			}
		}
	}
	return grants, nil
}

// rulesHeld gives the rules of all that a user holds in a namespace.
func (p *Policy) rulesHeld(ctx context.Context, u user.Info, namespace string) ([]rbacv1.PolicyRule, error) {
	grants, err := p.grantsTo(ctx, u, namespace)
	var rules []rbacv1.PolicyRule
	for _, g := range grants {
		rules = append(rules, g.rules...)
	}
	return rules, err
}

func (b *binding) names(subject rbacv1.Subject, u user.Info) bool {
	switch subject.Kind {
	case rbacv1.UserKind:
		return subject.Name == u.GetName()
	case rbacv1.GroupKind:
		return slices.Contains(u.GetGroups(), subject.Name)
	case rbacv1.ServiceAccountKind:
		return serviceaccount.MatchesUsername(b.namespaceOf(subject), subject.Name, u.GetName())
	}
	return false
}

func (b *binding) namespaceOf(subject rbacv1.Subject) string {
	if subject.Namespace != "" {
		return subject.Namespace
	}
	return b.namespace
}

func allows(rule *rbacv1.PolicyRule, request authorizer.Attributes) bool {
	if !includes(rule.Verbs, request.GetVerb()) {
		return false
	}
	if !request.IsResourceRequest() {
		return slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool {
			prefix := strings.TrimRight(pattern, "*")
			return pattern == request.GetPath() || prefix != pattern && strings.HasPrefix(request.GetPath(), prefix)
		})
	}
	resource, anyParent := request.GetResource(), false
	if subresource := request.GetSubresource(); subresource != "" {
		resource, anyParent = resource+"/"+subresource, slices.Contains(rule.Resources, "*/"+subresource)
	}
	return includes(rule.APIGroups, request.GetAPIGroup()) && (anyParent || includes(rule.Resources, resource)) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, request.GetName()))
}

func includes(values []string, value string) bool {
	return slices.Contains(values, value) || slices.Contains(values, "*")
}
