package registry

import (
	"context"
	"reflect"
	"slices"
	"sync"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/generic"
	genericregistry "k8s.io/apiserver/pkg/registry/generic/registry"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"
	"k8s.io/apiserver/pkg/storage/names"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func (r Resource[T]) build(env *Env) ([]Endpoint, error) {
	rules := strategy[T]{ObjectTyper: env.Scheme, NameGenerator: names.SimpleNameGenerator, resource: &r}
	store, err := r.open(env, rules)
	if err != nil {
		return nil, err
	}
	env.stores[reflect.TypeFor[T]()] = store
	if r.Setup != nil {
		env.setups = append(env.setups, func() error { return r.Setup(env, store) })
	}
	if r.Hidden {
		return nil, nil
	}
	endpoints := r.endpoints(store, rules, r.GroupVersion, r.ShortNames)
	for _, view := range r.Views {
		endpoints = append(endpoints, r.endpoints(store, rules, view.groupVersion, view.shortNames)...)
	}
	return endpoints, nil
}

func (r Resource[T]) open(env *Env, rules strategy[T]) (*Store[T], error) {
	store := &genericregistry.Store{
		NewFunc:                   func() runtime.Object { return newObject[T]() },
		NewListFunc:               r.List.DeepCopyObject,
		DefaultQualifiedResource:  r.groupResource(),
		SingularQualifiedResource: schema.GroupResource{Group: r.GroupVersion.Group, Resource: r.singular()},
		CreateStrategy:            rules,
		UpdateStrategy:            rules,
		DeleteStrategy:            rules,
		ResetFieldsStrategy:       rules,
		ReturnDeletedObject:       r.ReturnDeleted,
		TableConvertor:            newTable(r.Columns),
	}
	if r.GracefulDelete != nil {
		store.DeleteStrategy = gracefulStrategy[T]{rules}
	}
	if r.TTL > 0 {
		store.TTLFunc = func(runtime.Object, uint64, bool) (uint64, error) { return uint64(r.TTL.Seconds()), nil }
	}
	fields := storage.IndexerFuncs{}
	for name, value := range r.Fields {
		fields[name] = func(obj runtime.Object) string { return value(obj.(T)) }
	}
	err := store.CompleteWithOptions(&generic.StoreOptions{RESTOptions: env.Storage, AttrFunc: r.attributes, TriggerFunc: fields})
	return &Store[T]{Generic: store, REST: store, scheme: env.Scheme}, err
}

// endpoints gives the resource and its subresources in one version.
func (r Resource[T]) endpoints(store *Store[T], rules strategy[T], version schema.GroupVersion, shortNames []string) []Endpoint {
	kind := version.WithKind(kindOf[T]())
	main := &resourceREST[T]{genericTraits: store.Generic, store: store, shortNames: shortNames, categories: r.Categories}
	endpoints := []Endpoint{{version, r.Plural, kind, collectionREST[T]{main}}}
	if r.NoDeleteCollection {
		endpoints[0].Storage = main
	}
	parts := slices.Clone(r.Parts)
	if r.Status != nil {
		parts = append(parts, r.Status.part())
	}
	for _, part := range parts {
		endpoints = append(endpoints, Endpoint{version, r.Plural + "/" + part.Name, kind, newPartREST(store, partStrategy[T]{rules, part})})
	}
	if r.Scale != nil {
		scale := &scaleREST[T]{store: store, scale: r.Scale, parent: version}
		endpoints = append(endpoints, Endpoint{version, r.Plural + "/scale", autoscalingv1.SchemeGroupVersion.WithKind("Scale"), scale})
	}
	return endpoints
}

// genericTraits are the methods of the generic store that describe a resource and take no action.
type genericTraits interface {
	rest.Storage
	rest.Scoper
	rest.SingularNameProvider
	rest.TableConvertor
	rest.ResetFieldsStrategy
	rest.MayReturnFullObjectDeleter
	NewList() runtime.Object
}

// resourceREST serves a resource through whatever its Setup left in [Store.REST].
type resourceREST[T Object] struct {
	genericTraits
	store                  *Store[T]
	shortNames, categories []string
}

func (r *resourceREST[T]) ShortNames() []string { return r.shortNames }
func (r *resourceREST[T]) Categories() []string { return r.categories }

func (r *resourceREST[T]) Get(ctx context.Context, name string, options *metav1.GetOptions) (runtime.Object, error) {
	return r.store.REST.Get(ctx, name, options)
}

func (r *resourceREST[T]) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	return r.store.REST.List(ctx, options)
}

func (r *resourceREST[T]) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	return r.store.REST.Watch(ctx, options)
}

func (r *resourceREST[T]) Create(ctx context.Context, obj runtime.Object, admit rest.ValidateObjectFunc, options *metav1.CreateOptions) (runtime.Object, error) {
	return r.store.REST.Create(ctx, obj, admit, options)
}

func (r *resourceREST[T]) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, admitCreate rest.ValidateObjectFunc, admitUpdate rest.ValidateObjectUpdateFunc, allowCreate bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return r.store.REST.Update(ctx, name, info, admitCreate, admitUpdate, allowCreate, options)
}

func (r *resourceREST[T]) Delete(ctx context.Context, name string, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions) (runtime.Object, bool, error) {
	return r.store.REST.Delete(ctx, name, admit, options)
}

// collectionREST adds the deletecollection verb.
type collectionREST[T Object] struct{ *resourceREST[T] }

func (r collectionREST[T]) DeleteCollection(ctx context.Context, admit rest.ValidateObjectFunc, options *metav1.DeleteOptions, listOptions *internalversion.ListOptions) (runtime.Object, error) {
	return r.store.REST.DeleteCollection(ctx, admit, options, listOptions)
}

// partREST serves the update of a [Part].
type partREST struct {
	// store is made on first use, so that it has the hooks that Setup gave the resource.
	store func() *genericregistry.Store
}

func newPartREST[T Object](parent *Store[T], rules partStrategy[T]) rest.Storage {
	part := partREST{store: sync.OnceValue(func() *genericregistry.Store {
		store := *parent.Generic
		store.UpdateStrategy, store.ResetFieldsStrategy = rules, rules
		store.BeginUpdate, store.AfterUpdate = nil, nil
		return &store
	})}
	if rules.part.UpdateOnly {
		return part
	}
	return readablePartREST{part, parent.Generic, parent.Generic}
}

func (p partREST) New() runtime.Object { return p.store().New() }
func (p partREST) Destroy()            {}

func (p partREST) GetResetFields() map[fieldpath.APIVersion]*fieldpath.Set {
	return p.store().GetResetFields()
}

func (p partREST) Update(ctx context.Context, name string, info rest.UpdatedObjectInfo, admitCreate rest.ValidateObjectFunc, admitUpdate rest.ValidateObjectUpdateFunc, _ bool, options *metav1.UpdateOptions) (runtime.Object, bool, error) {
	return p.store().Update(ctx, name, info, admitCreate, admitUpdate, false, options)
}

// readablePartREST adds get, and with it patch.
type readablePartREST struct {
	partREST
	rest.Getter
	rest.TableConvertor
}
