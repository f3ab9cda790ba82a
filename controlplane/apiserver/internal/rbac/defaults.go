package rbac

import (
	"context"
	"errors"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

const (
	read  = "get list watch"
	write = "create delete deletecollection patch update"

	aggregateTo = "rbac.authorization.k8s.io/aggregate-to-"
)

// defaultRole is a role that every cluster has, with a binding of the same name if it has subjects.
type defaultRole struct {
	name string
	// namespace is empty for a ClusterRole.
	namespace string
	rules     []rbacv1.PolicyRule
	subjects  []rbacv1.Subject
	// partOf names the aggregated role that takes these rules in.
	partOf string
}

// may makes a rule from lists of words.
func may(verbs, group, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources), ResourceNames: names}
}

func mayGet(urls string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"get"}, NonResourceURLs: strings.Fields(urls)}
}

func rules(list ...rbacv1.PolicyRule) []rbacv1.PolicyRule { return list }

func everything() []rbacv1.PolicyRule {
	return rules(may("*", "*", "*"), rbacv1.PolicyRule{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}})
}

func subjects(kind string, names ...string) []rbacv1.Subject {
	list := make([]rbacv1.Subject, len(names))
	for i, name := range names {
		list[i] = rbacv1.Subject{Kind: kind, Name: name}
		if kind == rbacv1.ServiceAccountKind {
			list[i].Namespace = metav1.NamespaceSystem
		}
	}
	return list
}

func recordEvents() []rbacv1.PolicyRule {
	return rules(may("create patch update", "", "events"), may("create patch update", "events.k8s.io", "events"))
}

func generalRoles() []defaultRole {
	authenticated := subjects(rbacv1.GroupKind, user.AllAuthenticated)
	const public = "/healthz /livez /readyz /version /version/"
	return []defaultRole{
		{name: "cluster-admin", rules: everything(), subjects: subjects(rbacv1.GroupKind, user.SystemPrivilegedGroup)},
		{name: "system:public-info-viewer", rules: rules(mayGet(public)), subjects: authenticated},
		{name: "system:discovery", rules: rules(mayGet("/api /api/* /apis /apis/* /openapi /openapi/* " + public)), subjects: authenticated},
		{name: "system:basic-user", subjects: authenticated, rules: rules(
			may("create", "authorization.k8s.io", "selfsubjectaccessreviews selfsubjectrulesreviews"),
			may("create", "authentication.k8s.io", "selfsubjectreviews"))},
		{name: "system:auth-delegator", rules: reviewOthers()},
		{name: "extension-apiserver-authentication-reader", namespace: metav1.NamespaceSystem,
			rules:    rules(may(read, "", "configmaps", "extension-apiserver-authentication")),
			subjects: subjects(rbacv1.UserKind, user.KubeControllerManager, user.KubeScheduler)},
	}
}

func reviewOthers() []rbacv1.PolicyRule {
	return rules(may("create", "authentication.k8s.io", "tokenreviews"), may("create", "authorization.k8s.io", "subjectaccessreviews"))
}

// userRoles are the parts of view, edit and admin.
func userRoles() []defaultRole {
	return []defaultRole{
		{name: "system:aggregate-to-view", partOf: "view", rules: rules(
			may(read, "", `bindings configmaps endpoints events limitranges namespaces namespaces/status
				persistentvolumeclaims persistentvolumeclaims/status pods pods/log pods/status
				replicationcontrollers replicationcontrollers/scale replicationcontrollers/status
				resourcequotas resourcequotas/status serviceaccounts services services/status`),
			may(read, "apps", `controllerrevisions daemonsets daemonsets/status deployments deployments/scale deployments/status
				replicasets replicasets/scale replicasets/status statefulsets statefulsets/scale statefulsets/status`),
			may(read, "autoscaling", "horizontalpodautoscalers horizontalpodautoscalers/status"),
			may(read, "batch", "cronjobs cronjobs/status jobs jobs/status"),
			may(read, "discovery.k8s.io", "endpointslices"),
			may(read, "events.k8s.io", "events"),
			may(read, "networking.k8s.io", "ingresses ingresses/status networkpolicies"),
			may(read, "policy", "poddisruptionbudgets poddisruptionbudgets/status"),
			may(read, "resource.k8s.io", "resourceclaims resourceclaims/status resourceclaimtemplates"))},
		{name: "system:aggregate-to-edit", partOf: "edit", rules: rules(
			may(read, "", "pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy"),
			may("impersonate", "", "serviceaccounts"),
			may("create", "", "pods/eviction serviceaccounts/token"),
			may(write, "", `configmaps events persistentvolumeclaims pods pods/attach pods/exec pods/portforward pods/proxy
				replicationcontrollers replicationcontrollers/scale secrets serviceaccounts services services/proxy`),
			may(write, "apps", "daemonsets deployments deployments/scale replicasets replicasets/scale statefulsets statefulsets/scale"),
			may(write, "autoscaling", "horizontalpodautoscalers"),
			may(write, "batch", "cronjobs jobs"),
			may(read+" "+write, "coordination.k8s.io", "leases"),
			may(write, "events.k8s.io", "events"),
			may(write, "networking.k8s.io", "ingresses networkpolicies"),
			may(write, "policy", "poddisruptionbudgets"),
			may(write, "resource.k8s.io", "resourceclaims resourceclaimtemplates"))},
		{name: "system:aggregate-to-admin", partOf: "admin", rules: rules(
			may("create", "authorization.k8s.io", "localsubjectaccessreviews"),
			may(read+" "+write, rbacv1.GroupName, "rolebindings roles"))},
		{name: "view", partOf: "edit"},
		{name: "edit", partOf: "admin"},
		{name: "admin"},
	}
}

// componentRoles are those of the cloud controllers and of kube-scheduler.
func componentRoles() []defaultRole {
	controller := func(name string, own ...rbacv1.PolicyRule) defaultRole {
		return defaultRole{name: "system:controller:" + name, rules: append(own, recordEvents()...), subjects: subjects(rbacv1.ServiceAccountKind, name)}
	}
	scheduler := subjects(rbacv1.UserKind, user.KubeScheduler)
	return []defaultRole{
		controller("node-controller", may("delete get list patch update", "", "nodes"),
			may("patch update", "", "nodes/status pods/status"), may("delete "+read, "", "pods")),
		controller("service-controller", may(read, "", "services"), may("patch update", "", "services/status"), may("list watch", "", "nodes")),
		controller("route-controller", may("list watch", "", "nodes"), may("patch", "", "nodes/status")),
		{name: "system:kube-scheduler", subjects: scheduler, rules: slices.Concat(recordEvents(), reviewOthers(), rules(
			may("create", "coordination.k8s.io", "leases"),
			may("update "+read, "coordination.k8s.io", "leases", "kube-scheduler"),
			may(read, "", "namespaces nodes persistentvolumeclaims persistentvolumes replicationcontrollers services"),
			may("delete "+read, "", "pods"),
			may("create", "", "bindings pods/binding"),
			may("patch update", "", "pods/status"),
			may("update", "", "pods/finalizers"),
			may(read, "apps", "replicasets statefulsets"),
			may(read, "policy", "poddisruptionbudgets"),
			may(read, "resource.k8s.io", "deviceclasses resourceslices"),
			may("create delete patch update "+read, "resource.k8s.io", "resourceclaims"),
			may("patch update "+read, "resource.k8s.io", "resourceclaims/status"),
			may(read, "storage.k8s.io", "csidrivers csinodes csistoragecapacities volumeattachments")))},
		{name: "system:volume-scheduler", subjects: scheduler, rules: rules(
			may("patch update "+read, "", "persistentvolumeclaims persistentvolumes"), may(read, "storage.k8s.io", "storageclasses"))},
	}
}

// EnsureDefaults creates the default roles and bindings that do not exist.
func (p *Policy) EnsureDefaults(ctx context.Context) error {
	var errs []error
	var clusterRoles []*rbacv1.ClusterRole
	for _, d := range slices.Concat(generalRoles(), userRoles(), componentRoles()) {
		if d.namespace != "" {
			errs = append(errs,
				ensure(ctx, p, &rbacv1.Role{ObjectMeta: d.meta(), Rules: d.rules}),
				ensure(ctx, p, &rbacv1.RoleBinding{ObjectMeta: d.meta(), Subjects: d.subjects, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: d.name}}))
			continue
		}
		role := d.clusterRole(clusterRoles)
		clusterRoles = append(clusterRoles, role)
		errs = append(errs, ensure(ctx, p, role))
		if d.subjects != nil {
			errs = append(errs, ensure(ctx, p, &rbacv1.ClusterRoleBinding{
				ObjectMeta: d.meta(), Subjects: d.subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: d.name},
			}))
		}
	}
	return errors.Join(errs...)
}

func ensure[T registry.Object](ctx context.Context, p *Policy, obj T) error {
	return registry.StoreOf[T](p.env).Ensure(ctx, obj)
}

func (d defaultRole) meta() metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: d.namespace, Name: d.name, Labels: map[string]string{"kubernetes.io/bootstrapping": "rbac-defaults"}}
}

// clusterRole makes a role without rules an aggregated one, filled from the roles before it.
func (d defaultRole) clusterRole(earlier []*rbacv1.ClusterRole) *rbacv1.ClusterRole {
	role := &rbacv1.ClusterRole{ObjectMeta: d.meta(), Rules: d.rules}
	if d.partOf != "" {
		role.Labels[aggregateTo+d.partOf] = "true"
	}
	if d.rules == nil {
		role.AggregationRule = &rbacv1.AggregationRule{
			ClusterRoleSelectors: []metav1.LabelSelector{{MatchLabels: map[string]string{aggregateTo + d.name: "true"}}},
		}
		role.Rules = selectedRules(role, earlier)
	}
	return role
}
