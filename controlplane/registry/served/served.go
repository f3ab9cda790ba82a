// Package served lists the built-in resources.
package served

import (
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

// All gives every built-in resource. The first version named of a group is its preferred one.
func All() []registry.Definition {
	return []registry.Definition{
		registry.Resource[*coordinationv1.Lease]{
			GroupVersion: coordinationv1.SchemeGroupVersion, Plural: "leases", List: &coordinationv1.LeaseList{},
			Namespaced: true, CreateOnUpdate: true, RequireResourceVersion: true,
		},
	}
}
