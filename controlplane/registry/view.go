package registry

import (
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/conversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// View serves the objects stored as T in another version or group. [ViewAs] makes one.
type View[T Object] struct {
	groupVersion schema.GroupVersion
	shortNames   []string
	fieldAliases map[string]string
	register     func(scheme *runtime.Scheme, storedList runtime.Object) error
}

// Conversion describes a served type V whose objects are stored as T.
//
// Its functions fill out, which is empty, and leave in as it is. They may share memory between the two.
type Conversion[T, V Object] struct {
	// GroupVersion is where V is served.
	GroupVersion schema.GroupVersion
	// List is an empty list of V.
	List runtime.Object
	// ShortNames are for discovery.
	ShortNames []string
	// Default fills unset fields of every decoded V.
	Default func(V)
	// ToStored converts a request.
	ToStored func(in V, out T) error
	// FromStored converts a response.
	FromStored func(in T, out V) error
	// FieldAliases map V's field selectors to keys of the resource's Fields.
	FieldAliases map[string]string
}

// ViewAs makes a [View] of a conversion.
func ViewAs[T, V Object](c Conversion[T, V]) View[T] {
	return View[T]{groupVersion: c.GroupVersion, shortNames: c.ShortNames, fieldAliases: c.FieldAliases, register: c.register}
}

func (c Conversion[T, V]) register(scheme *runtime.Scheme, storedList runtime.Object) error {
	addTypes(scheme, c.GroupVersion, newObject[V](), c.List)
	scheme.AddKnownTypes(hubOf(c.GroupVersion), newObject[T](), storedList)
	addDefault(scheme, c.Default)
	return errors.Join(
		addConversion(scheme, c.List, storedList, c.ToStored),
		addConversion(scheme, storedList, c.List, c.FromStored),
	)
}

// addConversion registers one direction, for single objects and for lists.
func addConversion[In, Out Object](scheme *runtime.Scheme, inList, outList runtime.Object, convert func(In, Out) error) error {
	one := func(in, out any, _ conversion.Scope) error { return convert(in.(In), out.(Out)) }
	many := func(in, out any, _ conversion.Scope) error {
		from, to := in.(runtime.Object), out.(runtime.Object)
		var items []runtime.Object
		err := meta.EachListItem(from, func(item runtime.Object) error {
			converted := newObject[Out]()
			items = append(items, converted)
			return convert(item.(In), converted)
		})
		restoreField(to, from, "ListMeta")
		return errors.Join(err, meta.SetList(to, items))
	}
	return errors.Join(
		scheme.AddConversionFunc(newObject[In](), newObject[Out](), one),
		scheme.AddConversionFunc(inList, outList, many),
	)
}
