// Package storage describes the kinds of the group storage.k8s.io.
package storage

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/internal/defaultclass"
)

// Classes describes the StorageClass kind.
func Classes() registry.Definition {
	type class = storagev1.StorageClass
	columns := registry.Columns(
		cell.Text("Provisioner", func(c *class) string { return c.Provisioner }),
		cell.Text("ReclaimPolicy", func(c *class) corev1.PersistentVolumeReclaimPolicy { return *c.ReclaimPolicy }),
		cell.Text("VolumeBindingMode", func(c *class) storagev1.VolumeBindingMode { return *c.VolumeBindingMode }),
		cell.Bool("AllowVolumeExpansion", func(c *class) bool { return ptr.Deref(c.AllowVolumeExpansion, false) }),
	)
	columns[0] = cell.ClassName[*class](defaultclass.StorageAnnotation)
	return registry.Resource[*class]{
		GroupVersion: storagev1.SchemeGroupVersion, Plural: "storageclasses", List: &storagev1.StorageClassList{},
		ShortNames: []string{"sc"}, ReturnDeleted: true,

		Default: func(c *class) {
			fill.Nil(&c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
			fill.Nil(&c.VolumeBindingMode, storagev1.VolumeBindingImmediate)
		},
		Validate: check.Object(func(f check.Field, c *class) {
			f.At("provisioner").Need(strings.ToLower(c.Provisioner), content.IsLabelKey)
			check.OptOneOf(f.At("reclaimPolicy"), c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)
			check.OptOneOf(f.At("volumeBindingMode"), c.VolumeBindingMode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
		}),
		ValidateUpdate: check.Change(func(f check.Field, c, old *class) {
			f.At("provisioner").Frozen(c.Provisioner, old.Provisioner, fixed)
			f.At("parameters").Frozen(c.Parameters, old.Parameters, fixed)
			f.At("reclaimPolicy").Frozen(c.ReclaimPolicy, old.ReclaimPolicy, fixed)
			f.At("volumeBindingMode").Immutable(c.VolumeBindingMode, old.VolumeBindingMode)
		}),
		Columns: columns,
	}
}

const fixed = apivalidation.FieldImmutableErrorMsg

// VolumeAttributesClasses describes the VolumeAttributesClass kind.
func VolumeAttributesClasses() registry.Definition {
	type class = storagev1.VolumeAttributesClass
	return registry.Resource[*class]{
		GroupVersion: storagev1.SchemeGroupVersion, Plural: "volumeattributesclasses", List: &storagev1.VolumeAttributesClassList{},
		ShortNames: []string{"vac"}, ReturnDeleted: true,

		Validate: check.Object(func(f check.Field, c *class) {
			f.At("driverName").Need(strings.ToLower(c.DriverName), content.IsLabelKey)
			f.At("parameters").Some(len(c.Parameters))
		}),
		ValidateUpdate: check.Change(func(f check.Field, c, old *class) {
			f.At("driverName").Frozen(c.DriverName, old.DriverName, fixed)
			f.At("parameters").Frozen(c.Parameters, old.Parameters, fixed)
		}),
		Columns: registry.Columns(cell.Text("DriverName", func(c *class) string { return c.DriverName })),
	}
}
