package registry

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/util/dryrun"
)

// Action describes a path that takes a POST of a T and does not store it, such as "bindings",
// "pods/eviction" or "tokenreviews".
type Action[T Object] struct {
	// GroupVersion is the prefix of the URL.
	GroupVersion schema.GroupVersion
	// Path is a resource, or a resource and a subresource.
	Path string
	// BodyVersion is T's version, if that is not GroupVersion.
	BodyVersion schema.GroupVersion
	// Namespaced is false for a cluster-wide resource. A subresource follows its parent.
	Namespaced bool
	// Default fills unset fields of the body.
	Default func(T)
	// Do runs after admission, and gives the response: a T or a *metav1.Status.
	Do func(ctx context.Context, env *Env, call Call[T]) (runtime.Object, error)
}

// Call is one request to an [Action].
type Call[T Object] struct {
	// Namespace and Name are those in the URL. For a resource, Name is the body's.
	Namespace, Name string
	// Body is what was posted.
	Body T
	// DryRun forbids any change.
	DryRun bool
}

func (a Action[T]) kind() schema.GroupVersionKind {
	if a.BodyVersion.Empty() {
		return a.GroupVersion.WithKind(kindOf[T]())
	}
	return a.BodyVersion.WithKind(kindOf[T]())
}

func (a Action[T]) register(scheme *runtime.Scheme) error {
	version := a.kind().GroupVersion()
	addTypes(scheme, version, newObject[T]())
	scheme.AddKnownTypes(hubOf(version), newObject[T]())
	addDefault(scheme, a.Default)
	return nil
}

func (a Action[T]) build(env *Env) ([]Endpoint, error) {
	var storage rest.Storage = resourceAction[T]{actionREST[T]{a, env}}
	if strings.Contains(a.Path, "/") {
		storage = subresourceAction[T]{actionREST[T]{a, env}}
	}
	return []Endpoint{{a.GroupVersion, a.Path, a.kind(), storage}}, nil
}

type actionREST[T Object] struct {
	action Action[T]
	env    *Env
}

func (a actionREST[T]) New() runtime.Object     { return newObject[T]() }
func (a actionREST[T]) Destroy()                {}
func (a actionREST[T]) NamespaceScoped() bool   { return a.action.Namespaced }
func (a actionREST[T]) GetSingularName() string { return strings.ToLower(kindOf[T]()) }

func (a actionREST[T]) GroupVersionKind(schema.GroupVersion) schema.GroupVersionKind {
	return a.action.kind()
}

func (a actionREST[T]) do(ctx context.Context, name string, body T, admit rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if admit != nil {
		if err := admit(ctx, body.DeepCopyObject()); err != nil {
			return nil, err
		}
	}
	call := Call[T]{Namespace: request.NamespaceValue(ctx), Name: name, Body: body, DryRun: dryrun.IsDryRun(options.DryRun)}
	return a.action.Do(ctx, a.env, call)
}

type resourceAction[T Object] struct{ actionREST[T] }

func (a resourceAction[T]) Create(ctx context.Context, obj runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return a.do(ctx, obj.(T).GetName(), obj.(T), admit, options)
}

type subresourceAction[T Object] struct{ actionREST[T] }

// PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate keeps the body's UID, which is a precondition on the parent.
func (subresourceAction[T]) PreserveRequestObjectMetaSystemFieldsOnSubresourceCreate() bool {
	return true
}

func (a subresourceAction[T]) Create(ctx context.Context, name string, obj runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	if inBody := obj.(T).GetName(); inBody != "" && inBody != name {
		return nil, apierrors.NewBadRequest("name in URL does not match name in " + kindOf[T]() + " object")
	}
	return a.do(ctx, name, obj.(T), admit, options)
}
