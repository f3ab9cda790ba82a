package crd

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/storage/storagebackend/factory"
	"k8s.io/client-go/tools/cache"
)

// retirementWait is twice the pause that the handler makes before it destroys a store.
const retirementWait = 2 * time.Second

// stores follows the stores that the library's handler opens. When a definition changes, the handler
// destroys them in a goroutine of its own, and their end is the only sign that it has finished.
type stores struct {
	generic.RESTOptionsGetter

	mu sync.Mutex
	// newest has, by the name of its definition, what is closed when a store is destroyed.
	newest map[string]<-chan struct{}
}

func follow(getter generic.RESTOptionsGetter) *stores {
	return &stores{RESTOptionsGetter: getter, newest: map[string]<-chan struct{}{}}
}

func (s *stores) GetRESTOptions(resource schema.GroupResource, example runtime.Object) (generic.RESTOptions, error) {
	options, err := s.RESTOptionsGetter.GetRESTOptions(resource, example)
	open := options.Decorator
	options.Decorator = func(config *storagebackend.ConfigForResource, prefix string, key func(runtime.Object) (string, error),
		newObject, newList func() runtime.Object, attrs storage.AttrFunc, fields storage.IndexerFuncs, indexers *cache.Indexers,
	) (storage.Interface, factory.DestroyFunc, error) {
		store, destroy, err := open(config, prefix, key, newObject, newList, attrs, fields, indexers)
		life, end := context.WithCancel(context.Background())
		s.mu.Lock()
		defer s.mu.Unlock()
		s.newest[resource.String()] = life.Done()
		return mortal{store, life}, func() {
			defer end()
			destroy()
		}, err
	}
	return options, err
}

// mortal is a store whose watches end with it, as those of kube-apiserver's watch cache do. They
// would otherwise go on pruning, defaulting and converting by a definition that has been replaced.
type mortal struct {
	storage.Interface
	life context.Context
}

func (m mortal) Watch(ctx context.Context, key string, opts storage.ListOptions) (watch.Interface, error) {
	ctx, end := context.WithCancel(ctx)
	release := context.AfterFunc(m.life, end)
	context.AfterFunc(ctx, func() { release() })
	return m.Interface.Watch(ctx, key, opts)
}

// awaitRetirement holds the group until the stores of a changed definition are gone, if it has any.
// Not every change retires them, so the wait is bounded.
func (s *stores) awaitRetirement(name string, group *sync.WaitGroup) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if destroyed := s.newest[name]; destroyed != nil {
		group.Go(func() {
			select {
			case <-destroyed:
			case <-time.After(retirementWait):
			}
		})
	}
}
