// Package served lists the built-in resources.
package served

import (
	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/coordination"
	"github.com/isobar-k8s/isobar/controlplane/registry/core"
	"github.com/isobar-k8s/isobar/controlplane/registry/core/service"
	"github.com/isobar-k8s/isobar/controlplane/registry/rbac"
)

// All gives every built-in resource. The first version named of a group is its preferred one.
func All() []registry.Definition {
	return []registry.Definition{
		core.Namespaces(), core.Nodes(), core.ConfigMaps(), core.Secrets(), core.ServiceAccounts(), core.Events(),
		service.Services(), service.Claims(),
		rbac.Roles(), rbac.ClusterRoles(), rbac.RoleBindings(), rbac.ClusterRoleBindings(),
		coordination.Leases(),
	}
}
