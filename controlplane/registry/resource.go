// Package registry turns short, typed descriptions of resources into the REST storage of an API server.
//
// A stored kind is a [Resource], and a path that only takes a POST is an [Action]. Descriptions are
// immutable and shared by every server in the process; what belongs to one server lives in its [Env].
// Package served lists the built-in kinds.
package registry

import (
	"context"
	"reflect"
	"strings"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Object is a pointer to an API type with object metadata, such as *corev1.Pod.
type Object interface {
	runtime.Object
	metav1.Object
}

// Definition is something that a server serves: a [Resource] or an [Action].
type Definition interface {
	// register adds the definition's types to the scheme.
	register(*runtime.Scheme) error
	// build makes the definition's endpoints for one server.
	build(*Env) ([]Endpoint, error)
}

// Resource describes a stored kind. Only GroupVersion, Plural and List are required.
//
// A write passes through Default, admission, Prepare and Validate, in that order. Metadata is
// always validated, so the functions here see to the rest of the object.
type Resource[T Object] struct {
	// GroupVersion is where T is served. T is also the stored form.
	GroupVersion schema.GroupVersion
	// Plural is the name in URLs.
	Plural string
	// List is an empty list of T.
	List runtime.Object
	// ShortNames and Categories are for discovery.
	ShortNames, Categories []string
	// Namespaced is false for a cluster-wide resource.
	Namespaced bool
	// Hidden keeps the resource out of the API: only [StoreOf] reaches it.
	Hidden bool

	// ValidName checks names. The default takes DNS subdomains.
	ValidName apivalidation.ValidateNameFunc
	// PlainFinalizers allows finalizers without a domain, which most built-in kinds refuse.
	PlainFinalizers bool
	// Default fills unset fields of every decoded object.
	Default func(T)
	// PrepareCreate sets or drops fields that a client may not choose.
	PrepareCreate func(ctx context.Context, obj T)
	// PrepareUpdate does the same on update.
	PrepareUpdate func(ctx context.Context, obj, old T)
	// Validate checks an object on create and on update.
	Validate func(T) field.ErrorList
	// ValidateCreate adds checks for a new object.
	ValidateCreate func(T) field.ErrorList
	// ValidateUpdate adds checks for a change.
	ValidateUpdate func(obj, old T) field.ErrorList
	// Warnings go to the client on create and on update.
	Warnings func(T) []string
	// Generation, if set, starts metadata.generation at 1 and raises it whenever it reports true.
	// See [SpecChanged].
	Generation func(obj, old T) bool

	// CreateOnUpdate lets a PUT create the object.
	CreateOnUpdate bool
	// RequireResourceVersion refuses a PUT without a resourceVersion.
	RequireResourceVersion bool
	// NoDeleteCollection withholds the deletecollection verb.
	NoDeleteCollection bool
	// ReturnDeleted answers a DELETE with the object instead of a Status.
	ReturnDeleted bool
	// GracefulDelete, if set, must set options.GracePeriodSeconds when it reports true.
	GracefulDelete func(obj T, options *metav1.DeleteOptions) bool
	// GarbageCollection is the policy for a DELETE that names none. The default deletes dependents.
	GarbageCollection rest.GarbageCollectionPolicy
	// TTL, if set, removes an object that long after its last write.
	TTL time.Duration

	// Columns are the whole table. The default is Name and Age; see [Columns].
	Columns []Column[T]
	// Fields are the field selectors beyond metadata.name and metadata.namespace.
	Fields map[string]func(T) string
	// FieldAliases map other names of selectors to keys of Fields.
	FieldAliases map[string]string

	// Status, if set, serves the status subresource and shields T's Status field from other writes.
	Status *Status[T]
	// Scale, if set, serves the scale subresource.
	Scale *Scale[T]
	// Parts are further subresources that update a part of the object.
	Parts []Part[T]
	// Views serve the same objects in other versions or groups. See [ViewAs].
	Views []View[T]

	// Setup runs once for each server, before it serves, for what needs state or other resources.
	Setup func(*Env, *Store[T]) error
}

// Status describes the status subresource of a type with a Status field.
type Status[T Object] struct {
	// KeepOnCreate stores the status that a new object comes with.
	KeepOnCreate bool
	// Prepare runs after the old Spec has been put back.
	Prepare func(ctx context.Context, obj, old T)
	// Validate checks the change.
	Validate func(obj, old T) field.ErrorList
}

// Part describes a subresource that takes the whole object and stores a part of it.
type Part[T Object] struct {
	// Name is the last segment of the URL.
	Name string
	// UpdateOnly withholds get and patch.
	UpdateOnly bool
	// Ignored names the top-level JSON fields that an apply to this subresource never owns.
	Ignored []string
	// Prepare puts back whatever the subresource may not change.
	Prepare func(ctx context.Context, obj, old T)
	// Validate checks the change.
	Validate func(obj, old T) field.ErrorList
}

// SpecChanged reports whether the Spec fields of two objects differ.
func SpecChanged[T Object](obj, old T) bool {
	return !semanticallyEqual(fieldOf(obj, "Spec"), fieldOf(old, "Spec"))
}

func (r Resource[T]) groupResource() schema.GroupResource {
	return r.GroupVersion.WithResource(r.Plural).GroupResource()
}

func (r Resource[T]) singular() string { return strings.ToLower(kindOf[T]()) }

func kindOf[T Object]() string { return reflect.TypeFor[T]().Elem().Name() }

func newObject[T Object]() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

func deepCopy[T Object](obj T) T { return obj.DeepCopyObject().(T) }
