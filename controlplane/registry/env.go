package registry

import (
	"context"
	"fmt"
	"net/netip"
	"reflect"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/apiserver/pkg/registry/rest"
)

// Env is one server, as its resources see it.
type Env struct {
	// Scheme is the result of [NewScheme].
	Scheme *runtime.Scheme
	// Storage opens the storage of a resource.
	Storage generic.RESTOptionsGetter
	// SharedStorage is true if other servers may write to the same storage, or did before.
	SharedStorage bool
	// ServiceCIDR holds the cluster IPs.
	ServiceCIDR netip.Prefix
	// Address is where the server listens.
	Address netip.AddrPort
	// Authorizer is the server's own. It may be used once the server runs.
	Authorizer authorizer.Authorizer

	stores     map[reflect.Type]any
	setups     []func() error
	startTasks []func(context.Context) error
	loops      []func(context.Context)
	plugins    []admission.Interface
}

// Endpoint is one path of the API.
type Endpoint struct {
	// GroupVersion is the prefix of the URL.
	GroupVersion schema.GroupVersion
	// Path is "pods" or "pods/status".
	Path string
	// Kind is what the path takes and gives.
	Kind schema.GroupVersionKind
	// Storage does the work.
	Storage rest.Storage
}

// Installation is everything that a server must serve and run for its definitions.
type Installation struct {
	// Endpoints are in the order of the definitions.
	Endpoints []Endpoint
	// StartTasks, Loops and Admission are what [Env.OnStart], [Env.Go] and [Env.Admit] were given.
	StartTasks []func(context.Context) error
	Loops      []func(context.Context)
	Admission  []admission.Interface
}

// Install opens every definition's storage, then runs every Setup.
func (e *Env) Install(definitions []Definition) (*Installation, error) {
	e.stores = map[reflect.Type]any{}
	var endpoints []Endpoint
	for _, definition := range definitions {
		built, err := definition.build(e)
		if err != nil {
			return nil, fmt.Errorf("building %T: %w", definition, err)
		}
		endpoints = append(endpoints, built...)
	}
	for _, setup := range e.setups {
		if err := setup(); err != nil {
			return nil, err
		}
	}
	return &Installation{Endpoints: endpoints, StartTasks: e.startTasks, Loops: e.loops, Admission: e.plugins}, nil
}

// OnStart adds a task that must succeed before the server is ready. Tasks run in the order given.
func (e *Env) OnStart(task func(context.Context) error) { e.startTasks = append(e.startTasks, task) }

// Go adds a loop that runs from the end of the start tasks until the server closes and ends its context.
func (e *Env) Go(loop func(context.Context)) { e.loops = append(e.loops, loop) }

// Admit adds an admission plugin, after namespace lifecycle and before policies and webhooks.
// It sees objects in their stored form.
func (e *Env) Admit(plugin admission.Interface) { e.plugins = append(e.plugins, plugin) }

// StoreOf gives the server's store of a type. It panics if no [Resource] describes that type.
func StoreOf[T Object](env *Env) *Store[T] {
	store, ok := env.stores[reflect.TypeFor[T]()].(*Store[T])
	if !ok {
		panic(fmt.Sprintf("no resource stores %s", reflect.TypeFor[T]()))
	}
	return store
}
