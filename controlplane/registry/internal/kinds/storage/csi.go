package storage

import (
	"cmp"
	"context"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// CSIDrivers describes the CSIDriver kind.
func CSIDrivers() registry.Definition {
	type driver = storagev1.CSIDriver
	return registry.Resource[*driver]{
		GroupVersion: storagev1.SchemeGroupVersion, Plural: "csidrivers", List: &storagev1.CSIDriverList{},
		ReturnDeleted: true, RequireResourceVersion: true,

		Default: func(d *driver) {
			fill.Nil(&d.Spec.AttachRequired, true)
			for _, option := range []**bool{&d.Spec.PodInfoOnMount, &d.Spec.StorageCapacity, &d.Spec.RequiresRepublish, &d.Spec.SELinuxMount} {
				fill.Nil(option, false)
			}
			fill.Nil(&d.Spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
			fill.Empty(&d.Spec.VolumeLifecycleModes, storagev1.VolumeLifecyclePersistent)
		},
		// Unlike other kinds, this one starts at generation 0.
		PrepareUpdate: func(_ context.Context, d, old *driver) {
			if registry.SpecChanged(d, old) {
				d.Generation++
			}
		},
		Validate: check.Object(func(f check.Field, d *driver) {
			check.OptOneOf(f.At("spec", "fsGroupPolicy"), d.Spec.FSGroupPolicy,
				storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
			for _, mode := range d.Spec.VolumeLifecycleModes {
				check.OneOf(f.At("spec", "volumeLifecycleModes"), mode, storagev1.VolumeLifecyclePersistent, storagev1.VolumeLifecycleEphemeral)
			}
		}),
		ValidateUpdate: check.Change(func(f check.Field, d, old *driver) {
			f.At("spec", "attachRequired").Immutable(d.Spec.AttachRequired, old.Spec.AttachRequired)
			f.At("spec", "volumeLifecycleModes").Immutable(d.Spec.VolumeLifecycleModes, old.Spec.VolumeLifecycleModes)
		}),

		Columns: registry.Columns(
			cell.Bool("AttachRequired", func(d *driver) bool { return *d.Spec.AttachRequired }),
			cell.Bool("PodInfoOnMount", func(d *driver) bool { return *d.Spec.PodInfoOnMount }),
			cell.Bool("StorageCapacity", func(d *driver) bool { return *d.Spec.StorageCapacity }),
			cell.Text("TokenRequests", func(d *driver) string {
				return cmp.Or(cell.Join(d.Spec.TokenRequests, func(r storagev1.TokenRequest) string { return r.Audience }), cell.Unset)
			}),
			cell.Bool("RequiresRepublish", func(d *driver) bool { return *d.Spec.RequiresRepublish }),
			cell.Text("Modes", func(d *driver) string {
				return cell.Join(d.Spec.VolumeLifecycleModes, func(mode storagev1.VolumeLifecycleMode) string { return string(mode) })
			}),
		),
	}
}

// CSINodes describes the CSINode kind.
func CSINodes() registry.Definition {
	return registry.Resource[*storagev1.CSINode]{
		GroupVersion: storagev1.SchemeGroupVersion, Plural: "csinodes", List: &storagev1.CSINodeList{},
		ReturnDeleted: true, RequireResourceVersion: true,

		Validate: check.Object(func(f check.Field, node *storagev1.CSINode) {
			names := sets.New[string]()
			check.Each(f.At("spec", "drivers"), node.Spec.Drivers, func(f check.Field, driver *storagev1.CSINodeDriver) {
				podspec.ValidateDriverName(f.At("name"), driver.Name)
				check.Unique(f.At("name"), names, driver.Name)
				f.At("nodeID").Need(driver.NodeID)
			})
		}),
		Columns: registry.Columns(cell.Int("Drivers", func(node *storagev1.CSINode) int { return len(node.Spec.Drivers) })),
	}
}

// CSIStorageCapacities describes the CSIStorageCapacity kind.
func CSIStorageCapacities() registry.Definition {
	type capacity = storagev1.CSIStorageCapacity
	return registry.Resource[*capacity]{
		GroupVersion: storagev1.SchemeGroupVersion, Plural: "csistoragecapacities", List: &storagev1.CSIStorageCapacityList{},
		Namespaced: true, RequireResourceVersion: true,

		Validate: check.Object(func(f check.Field, c *capacity) {
			f.At("nodeTopology").Selector(c.NodeTopology)
			f.At("storageClassName").Is(c.StorageClassName, content.IsDNS1123Subdomain)
			f.At("capacity").Quantity(ptr.Deref(c.Capacity, resource.Quantity{}))
		}),
		ValidateUpdate: check.Change(func(f check.Field, c, old *capacity) {
			f.At("nodeTopology").Immutable(c.NodeTopology, old.NodeTopology)
			f.At("storageClassName").Immutable(c.StorageClassName, old.StorageClassName)
		}),
		Columns: cell.Created[*capacity](),
	}
}

// VolumeAttachments describes the VolumeAttachment kind.
func VolumeAttachments() registry.Definition {
	type attachment = storagev1.VolumeAttachment
	return registry.Resource[*attachment]{
		GroupVersion: storagev1.SchemeGroupVersion, Plural: "volumeattachments", List: &storagev1.VolumeAttachmentList{},
		ReturnDeleted: true, RequireResourceVersion: true,

		Validate: check.Object(func(f check.Field, a *attachment) {
			podspec.ValidateDriverName(f.At("spec", "attacher"), a.Spec.Attacher)
			f.At("spec", "source").Union(&a.Spec.Source, "volume")
			f.At("spec", "nodeName").Is(a.Spec.NodeName, content.IsDNS1123Subdomain)
		}),
		ValidateUpdate: check.Change(func(f check.Field, a, old *attachment) { f.At("spec").Immutable(a.Spec, old.Spec) }),
		Status:         &registry.Status[*attachment]{},

		Columns: registry.Columns(
			cell.Text("Attacher", func(a *attachment) string { return a.Spec.Attacher }),
			cell.Text("PV", func(a *attachment) string { return cell.Or(a.Spec.Source.PersistentVolumeName, "") }),
			cell.Text("Node", func(a *attachment) string { return a.Spec.NodeName }),
			cell.Bool("Attached", func(a *attachment) bool { return a.Status.Attached }),
		),
	}
}
