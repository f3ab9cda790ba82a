// Package admit assembles the admission plugins of k8s.io/apiserver.
package admit

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/namespace/lifecycle"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/informers/core"
	informersv1 "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	listersv1 "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/controlplane/registry"
)

// Lifecycle refuses new objects in a namespace that is missing or terminating, and protects the
// system's namespaces. It reads the store instead of a cache, so it is never out of date.
func Lifecycle(ctx context.Context, namespaces *registry.Store[*corev1.Namespace], client kubernetes.Interface) (admission.Interface, error) {
	plugin, err := lifecycle.NewLifecycle(sets.New(metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic))
	if err != nil {
		return nil, err
	}
	plugin.SetExternalKubeClientSet(client)
	plugin.SetExternalKubeInformerFactory(storeFactory{lister: storeLister{get: func(name string) (*corev1.Namespace, error) {
		return namespaces.Get(ctx, "", name)
	}}})
	return plugin, plugin.ValidateInitialization()
}

// These types are the path by which the plugin finds its lister. It calls nothing else on them.
type (
	storeFactory struct {
		informers.SharedInformerFactory
		lister storeLister
	}
	storeGroup struct {
		core.Interface
		lister storeLister
	}
	storeVersion struct {
		informersv1.Interface
		lister storeLister
	}
	storeInformer struct {
		informersv1.TypedNamespaceInformer
		lister storeLister
	}
	storeLister struct {
		listersv1.NamespaceLister
		get func(name string) (*corev1.Namespace, error)
	}
	alwaysSynced struct{ cache.SharedIndexInformer }
)

func (f storeFactory) Core() core.Interface    { return storeGroup{lister: f.lister} }
func (g storeGroup) V1() informersv1.Interface { return storeVersion{lister: g.lister} }

func (v storeVersion) Namespaces() informersv1.TypedNamespaceInformer {
	return storeInformer{lister: v.lister}
}

func (i storeInformer) Lister() listersv1.NamespaceLister        { return i.lister }
func (storeInformer) Informer() cache.SharedIndexInformer        { return alwaysSynced{} }
func (l storeLister) Get(name string) (*corev1.Namespace, error) { return l.get(name) }
func (alwaysSynced) HasSynced() bool                             { return true }
