// Package coordination describes the kinds of the group coordination.k8s.io.
package coordination

import (
	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
)

// Leases describes the Lease kind.
func Leases() registry.Definition {
	return registry.Resource[*coordinationv1.Lease]{
		GroupVersion: coordinationv1.SchemeGroupVersion, Plural: "leases", List: &coordinationv1.LeaseList{},
		Namespaced: true, CreateOnUpdate: true, RequireResourceVersion: true, PlainFinalizers: true,

		Validate: check.Object(func(f check.Field, lease *coordinationv1.Lease) {
			check.AtLeast(f.At("spec", "leaseDurationSeconds"), lease.Spec.LeaseDurationSeconds, 1)
			check.AtLeast(f.At("spec", "leaseTransitions"), lease.Spec.LeaseTransitions, 0)
		}),
		Columns: registry.Columns(cell.Text("Holder", func(lease *coordinationv1.Lease) string {
			return cell.Or(lease.Spec.HolderIdentity, "")
		})),
	}
}
