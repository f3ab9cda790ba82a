// Package crd serves CustomResourceDefinitions and their resources, with the storage, handler and
// finalizer of k8s.io/apiextensions-apiserver.
package crd

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	"k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions"
	listers "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/controller/establish"
	"k8s.io/apiextensions-apiserver/pkg/controller/finalizer"
	"k8s.io/apiextensions-apiserver/pkg/registry/customresourcedefinition"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/registry/generic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/router"
	"github.com/isobar-k8s/isobar/controlplane/apiserver/internal/webhooks"
	"github.com/isobar-k8s/isobar/controlplane/registry"
)

// Plural names the resource of the definitions themselves.
const Plural = "customresourcedefinitions"

const finalizerWorkers = 5

// Endpoints serve the definitions, which needs no [Server].
func Endpoints(storage generic.RESTOptionsGetter) ([]registry.Endpoint, error) {
	definitions, err := customresourcedefinition.NewREST(extensions.Scheme, storage)
	if err != nil {
		return nil, err
	}
	version := apiextensionsv1.SchemeGroupVersion
	kind := version.WithKind("CustomResourceDefinition")
	return []registry.Endpoint{
		{GroupVersion: version, Path: Plural, Kind: kind, Storage: definitions},
		{GroupVersion: version, Path: Plural + "/status", Kind: kind, Storage: customresourcedefinition.NewStatusREST(extensions.Scheme, definitions)},
	}, nil
}

// Server serves custom resources. Until Start it has none, and costs nothing.
type Server struct {
	Client     clientset.Interface
	Storage    generic.RESTOptionsGetter
	Admission  admission.Interface
	Authorizer authorizer.Authorizer
	Network    *webhooks.Network
	// Alone is true if no other server shares the storage.
	Alone bool
	// NotFound answers for a resource that nothing defines.
	NotFound http.Handler

	running atomic.Pointer[running]
}

type running struct {
	http.Handler
	definitions listers.CustomResourceDefinitionLister
}

// Start returns once the existing definitions are served. Its goroutines join the group, and end with ctx.
func (s *Server) Start(ctx context.Context, group *sync.WaitGroup) error {
	informer := externalversions.NewSharedInformerFactory(s.Client, 0).Apiextensions().V1().CustomResourceDefinitions()
	opened := follow(s.Storage)
	// Unlike an event handler, a transform sees each change before the library's handler can.
	if err := informer.Informer().SetTransform(func(obj any) (any, error) {
		if crd, ok := obj.(*definition); ok {
			opened.awaitRetirement(crd.Name, group)
			if s.Alone {
				backdateEstablished(crd)
			}
		}
		return obj, nil
	}); err != nil {
		return err
	}
	client := s.Client.ApiextensionsV1()
	establisher := establish.NewEstablishingController(informer, client)
	// The handler gets no discovery handlers, as it gets only requests for resources.
	handler, err := extensions.NewCustomResourceDefinitionHandler(nil, nil, informer, s.NotFound, opened, s.Admission,
		establisher, s.Network, s.Network.ForConversion, 1, s.Authorizer,
		router.RequestTimeout, router.MinWatchTimeout, map[string]*spec.Schema{}, router.MaxBodyBytes)
	if err != nil {
		return fmt.Errorf("preparing custom resources: %w", err)
	}
	cleaner := finalizer.NewCRDFinalizer(informer, client, handler)
	names, err := newNamer(ctx, client.CustomResourceDefinitions(), informer.Informer())
	if err != nil {
		return err
	}
	group.Go(func() { informer.Informer().RunWithContext(ctx) })
	cache.WaitFor(ctx, "", informer.Informer().HasSyncedChecker())
	group.Go(func() { names.groups.Run(ctx) })
	group.Go(func() { establisher.RunWithContext(ctx) })
	group.Go(func() { cleaner.RunWithContext(finalizerWorkers, ctx) })
	s.running.Store(&running{handler, informer.Lister()})
	return ctx.Err()
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if current := s.running.Load(); current != nil {
		current.ServeHTTP(w, r)
	} else {
		s.NotFound.ServeHTTP(w, r)
	}
}

// Established gives the definitions that are served, by name. They are shared.
func (s *Server) Established() []*apiextensionsv1.CustomResourceDefinition {
	current := s.running.Load()
	if current == nil {
		return nil
	}
	all, _ := current.definitions.List(labels.Everything()) // a lister reads memory, and cannot fail
	all = slices.DeleteFunc(all, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established)
	})
	slices.SortFunc(all, func(a, b *apiextensionsv1.CustomResourceDefinition) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// backdateEstablished spares clients a pause. The handler holds every create for two seconds after
// a definition is established, for other servers to catch up, and a lone server has none to wait for.
func backdateEstablished(crd *definition) {
	if established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established); established != nil {
		established.LastTransitionTime.Time = crd.CreationTimestamp.Add(-2 * time.Second)
	}
}
