package registry

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	storageerrors "k8s.io/apiserver/pkg/storage/errors"
)

// Store is one server's objects of one type. Its methods skip authorization and admission.
type Store[T Object] struct {
	// Generic is the library's store. Setup may set its hooks, such as BeginCreate and AfterDelete.
	// Subresources share only its AfterDelete and ShouldDeleteDuringUpdate.
	Generic *genericregistry.Store
	// REST serves the resource. It starts as Generic; Setup may wrap it to change a verb.
	REST rest.StandardStorage

	scheme *runtime.Scheme
}

// scope replaces the namespace and resource of the request, if any, that ctx belongs to.
func (s *Store[T]) scope(ctx context.Context, namespace string) context.Context {
	resource := s.Generic.DefaultQualifiedResource
	info := &request.RequestInfo{IsResourceRequest: true, APIGroup: resource.Group, Resource: resource.Resource, Namespace: namespace}
	return request.WithRequestInfo(request.WithNamespace(ctx, namespace), info)
}

// Get gives the newest state of an object. The namespace of a cluster-wide object is "".
func (s *Store[T]) Get(ctx context.Context, namespace, name string) (T, error) {
	return as[T](s.REST.Get(s.scope(ctx, namespace), name, &metav1.GetOptions{}))
}

// List gives the objects of a namespace, or of all for "". They are shared: copy one to change it.
func (s *Store[T]) List(ctx context.Context, namespace string) ([]T, error) {
	list, err := s.REST.List(s.scope(ctx, namespace), &internalversion.ListOptions{})
	if err != nil {
		return nil, err
	}
	items := make([]T, 0, meta.LenList(list))
	err = meta.EachListItem(list, func(item runtime.Object) error {
		items = append(items, item.(T))
		return nil
	})
	return items, err
}

// Watch follows the objects of all namespaces, starting with those that exist, until ctx ends
// or the store ends the watch. The caller must drain the channel.
func (s *Store[T]) Watch(ctx context.Context) (watch.Interface, error) {
	events, err := s.REST.Watch(s.scope(ctx, ""), &internalversion.ListOptions{})
	if err != nil {
		return nil, err
	}
	return watch.Filter(events, func(event watch.Event) (watch.Event, bool) {
		if cacheable, ok := event.Object.(runtime.CacheableObject); ok {
			event.Object = cacheable.GetObject()
		}
		return event, true
	}), nil
}

// Create defaults, validates and stores an object. It changes obj.
func (s *Store[T]) Create(ctx context.Context, obj T) (T, error) {
	s.scheme.Default(obj)
	return as[T](s.REST.Create(s.scope(ctx, obj.GetNamespace()), obj, nil, &metav1.CreateOptions{}))
}

// Ensure creates an object unless one of its name exists.
func (s *Store[T]) Ensure(ctx context.Context, obj T) error {
	if _, err := s.Create(ctx, obj); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// Mutate changes an object atomically, with no defaults or validation. It calls change, on a copy
// of the newest state, until no other write comes between.
func (s *Store[T]) Mutate(ctx context.Context, namespace, name string, dryRun bool, change func(T) error) (T, error) {
	out := newObject[T]()
	key, err := s.Generic.KeyFunc(s.scope(ctx, namespace), name)
	if err != nil {
		return out, err
	}
	update := storage.SimpleUpdate(func(obj runtime.Object) (runtime.Object, error) { return obj, change(obj.(T)) })
	err = s.Generic.Storage.GuaranteedUpdate(ctx, key, out, false, nil, update, dryRun, nil)
	return out, storageerrors.InterpretUpdateError(err, s.Generic.DefaultQualifiedResource, name)
}

// Delete acts as a DELETE does, with its grace periods and finalizers.
func (s *Store[T]) Delete(ctx context.Context, namespace, name string, options *metav1.DeleteOptions) error {
	_, _, err := s.REST.Delete(s.scope(ctx, namespace), name, rest.ValidateAllObjectFunc, options)
	return err
}

func as[T Object](obj runtime.Object, err error) (T, error) {
	typed, _ := obj.(T)
	return typed, err
}
