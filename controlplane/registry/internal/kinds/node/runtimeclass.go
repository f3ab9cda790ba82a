// Package node describes the kinds of the group node.k8s.io.
package node

import (
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/isobar-k8s/isobar/controlplane/registry"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/cell"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/check"
	"github.com/isobar-k8s/isobar/controlplane/registry/internal/podspec"
)

// RuntimeClasses describes the RuntimeClass kind.
func RuntimeClasses() registry.Definition {
	type class = nodev1.RuntimeClass
	return registry.Resource[*class]{
		GroupVersion: nodev1.SchemeGroupVersion, Plural: "runtimeclasses", List: &nodev1.RuntimeClassList{},
		CreateOnUpdate: true, RequireResourceVersion: true, PlainFinalizers: true,

		Validate: check.Object(func(f check.Field, c *class) {
			f.At("handler").Is(c.Handler, content.IsDNS1123Label)
			if c.Overhead != nil {
				podspec.ValidateResourceList(f.At("overhead", "limits"), c.Overhead.PodFixed)
			}
			if c.Scheduling != nil {
				f.At("scheduling", "nodeSelector").Labels(c.Scheduling.NodeSelector)
				check.Each(f.At("scheduling", "tolerations"), c.Scheduling.Tolerations, podspec.ValidateToleration)
			}
		}),
		ValidateUpdate: check.Change(func(f check.Field, c, old *class) { f.At("handler").Immutable(c.Handler, old.Handler) }),
		Columns:        registry.Columns(cell.Text("Handler", func(c *class) string { return c.Handler })),
	}
}
