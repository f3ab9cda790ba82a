// Package resource describes the kinds of the group resource.k8s.io.
//
// Their rules are the ones that k8s.io/api declares, and generates validators for.
package resource

import (
	"cmp"
	"context"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/operation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/fill"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// DeviceClasses describes the DeviceClass kind.
func DeviceClasses() registry.Definition {
	type class = resourcev1.DeviceClass
	return registry.Resource[*class]{
		GroupVersion: resourcev1.SchemeGroupVersion, Plural: "deviceclasses", List: &resourcev1.DeviceClassList{}, ReturnDeleted: true,

		Generation: registry.SpecChanged[*class],
		Validate:   func(c *class) field.ErrorList { return declared("spec", &c.Spec, resourcev1.Validate_DeviceClassSpec) },
	}
}

// Claims describes the ResourceClaim kind.
func Claims() registry.Definition {
	type claim = resourcev1.ResourceClaim
	return registry.Resource[*claim]{
		GroupVersion: resourcev1.SchemeGroupVersion, Plural: "resourceclaims", List: &resourcev1.ResourceClaimList{},
		Namespaced: true, ReturnDeleted: true,

		Default: func(c *claim) { defaultClaim(&c.Spec) },
		Validate: func(c *claim) field.ErrorList {
			return declared("spec", &c.Spec, resourcev1.Validate_ResourceClaimSpec)
		},
		ValidateUpdate: check.Change(func(f check.Field, c, old *claim) { f.At("spec").Immutable(c.Spec, old.Spec) }),
		Status: &registry.Status[*claim]{Validate: func(c, _ *claim) field.ErrorList {
			return declared("status", &c.Status, resourcev1.Validate_ResourceClaimStatus)
		}},
		Columns: registry.Columns(cell.Text("State", claimState)),
	}
}

// ClaimTemplates describes the ResourceClaimTemplate kind.
func ClaimTemplates() registry.Definition {
	type template = resourcev1.ResourceClaimTemplate
	return registry.Resource[*template]{
		GroupVersion: resourcev1.SchemeGroupVersion, Plural: "resourceclaimtemplates", List: &resourcev1.ResourceClaimTemplateList{},
		Namespaced: true, ReturnDeleted: true,

		Default: func(t *template) { defaultClaim(&t.Spec.Spec) },
		Validate: func(t *template) field.ErrorList {
			return declared("spec", &t.Spec, resourcev1.Validate_ResourceClaimTemplateSpec)
		},
		ValidateUpdate: check.Change(func(f check.Field, t, old *template) { f.At("spec").Immutable(t.Spec, old.Spec) }),
	}
}

// Slices describes the ResourceSlice kind.
func Slices() registry.Definition {
	type slice = resourcev1.ResourceSlice
	node := func(s *slice) string { return ptr.Deref(s.Spec.NodeName, "") }
	driver := func(s *slice) string { return s.Spec.Driver }
	return registry.Resource[*slice]{
		GroupVersion: resourcev1.SchemeGroupVersion, Plural: "resourceslices", List: &resourcev1.ResourceSliceList{}, ReturnDeleted: true,

		Generation: registry.SpecChanged[*slice],
		Validate: check.Object(func(f check.Field, s *slice) {
			f.Add(declared("spec", &s.Spec, resourcev1.Validate_ResourceSliceSpec)...)
			podspec.ValidateDriverName(f.At("spec", "driver"), s.Spec.Driver)
			f.At("spec", "pool", "name").Need(s.Spec.Pool.Name)
			check.AtLeast(f.At("spec", "pool", "resourceSliceCount"), &s.Spec.Pool.ResourceSliceCount, 1)
		}),
		ValidateUpdate: check.Change(func(f check.Field, s, old *slice) {
			f.At("spec", "driver").Immutable(s.Spec.Driver, old.Spec.Driver)
			f.At("spec", "nodeName").Immutable(s.Spec.NodeName, old.Spec.NodeName)
			f.At("spec", "pool", "name").Immutable(s.Spec.Pool.Name, old.Spec.Pool.Name)
		}),
		Columns: registry.Columns(cell.Text("Node", node), cell.Text("Driver", driver), cell.Text("Pool", func(s *slice) string { return s.Spec.Pool.Name })),
		Fields:  map[string]func(*slice) string{"spec.nodeName": node, "spec.driver": driver},
	}
}

// declared applies a generated validator to a top-level field, as if the object were new.
func declared[T any](name string, value *T, validate func(context.Context, operation.Operation, *field.Path, *T, *T) field.ErrorList) field.ErrorList {
	// A validator fails on a feature gate that it is not told about.
	op := operation.Operation{Type: operation.Create, Options: map[string]bool{"DRAPartitionableDevicesType": true}}
	return validate(context.Background(), op, field.NewPath(name), value, nil)
}

func defaultClaim(spec *resourcev1.ResourceClaimSpec) {
	oneDevice := func(mode *resourcev1.DeviceAllocationMode, count *int64) {
		if fill.Zero(mode, resourcev1.DeviceAllocationModeExactCount); *mode == resourcev1.DeviceAllocationModeExactCount {
			fill.Zero(count, 1)
		}
	}
	for _, wanted := range spec.Devices.Requests {
		if wanted.Exactly != nil {
			oneDevice(&wanted.Exactly.AllocationMode, &wanted.Exactly.Count)
		}
		for i := range wanted.FirstAvailable {
			oneDevice(&wanted.FirstAvailable[i].AllocationMode, &wanted.FirstAvailable[i].Count)
		}
	}
}

func claimState(c *resourcev1.ResourceClaim) string {
	var states []string
	if c.DeletionTimestamp != nil {
		states = append(states, "deleted")
	}
	if c.Status.Allocation != nil {
		states = append(states, "allocated")
	}
	if len(c.Status.ReservedFor) > 0 {
		states = append(states, "reserved")
	}
	return cmp.Or(strings.Join(states, ","), "pending")
}
