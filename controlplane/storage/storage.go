// Package storage keeps an API server's objects, in memory or in etcd, behind the storage.Interface
// of k8s.io/apiserver.
package storage

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// Backend holds the objects of every resource of a server.
type Backend interface {
	// Open gives a handle on one resource. Handles with the same prefix see the same objects.
	Open(Resource) (storage.Interface, error)
	// Check reports whether the backend answers.
	Check(context.Context) error
	// Close stops the backend's timers and goroutines.
	Close()
}

// Resource says where a resource's objects are kept, and how they are encoded.
type Resource struct {
	// Name identifies the resource in errors.
	Name schema.GroupResource
	// Prefix starts every key, such as "/pods".
	Prefix string
	// Codec converts to and from the stored bytes.
	Codec runtime.Codec
	// New and NewList give an empty object and an empty list.
	New, NewList func() runtime.Object
	// Fields give the values of selectable fields, to speed up selectors that need one exact value.
	// Only a resource with a single handle may have them.
	Fields storage.IndexerFuncs
}

// Layout gives the key prefix and the codec of a resource. Example may be nil.
type Layout func(resource schema.GroupResource, example runtime.Object) (prefix string, codec runtime.Codec)

// RESTOptions connects the library's generic store to a backend.
func RESTOptions(backend Backend, layout Layout, observer Observer) generic.RESTOptionsGetter {
	return restOptions{backend, layout, observer}
}

type restOptions struct {
	backend  Backend
	layout   Layout
	observer Observer
}

func (o restOptions) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	prefix, codec := o.layout(resource, example)
	return generic.RESTOptions{
		StorageConfig:           (&storagebackend.Config{Codec: codec}).ForResource(resource),
		Decorator:               o.open,
		ResourcePrefix:          prefix,
		EnableGarbageCollection: true,
		DeleteCollectionWorkers: 1,
	}, nil
}

// open takes the codec from config, because the server of custom resources wraps it there.
func (o restOptions) open(config *storagebackend.ConfigForResource, prefix string, _ func(runtime.Object) (string, error),
	newObject, newList func() runtime.Object, _ storage.AttrFunc, fields storage.IndexerFuncs, _ *cache.Indexers,
) (storage.Interface, factory.DestroyFunc, error) {
	handle, err := o.backend.Open(Resource{
		Name: config.GroupResource, Prefix: prefix, Codec: config.Codec, New: newObject, NewList: newList, Fields: fields,
	})
	return observed{handle, config.GroupResource, o.observer}, func() {
		if closer, ok := handle.(interface{ Close() }); ok {
			closer.Close()
		}
	}, err
}
