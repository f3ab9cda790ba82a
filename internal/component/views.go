package component

import (
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// Pods returns a new view of the shared Pods.
func (e Env) Pods() *Cache[*v1.Pod] {
	return NewCache(e.Informers.Core().V1().Pods().TypedInformer())
}

// Nodes returns a new view of the shared Nodes.
func (e Env) Nodes() *Cache[*v1.Node] {
	return NewCache(e.Informers.Core().V1().Nodes().TypedInformer())
}

// Namespaces returns a new view of the shared Namespaces.
func (e Env) Namespaces() *Cache[*v1.Namespace] {
	return NewCache(e.Informers.Core().V1().Namespaces().TypedInformer())
}

// Services returns a new view of the shared Services.
func (e Env) Services() *Cache[*v1.Service] {
	return NewCache(e.Informers.Core().V1().Services().TypedInformer())
}

// EndpointSlices returns a new view of the shared EndpointSlices.
func (e Env) EndpointSlices() *Cache[*discoveryv1.EndpointSlice] {
	return NewCache(e.Informers.Discovery().V1().EndpointSlices().TypedInformer())
}

// Claims returns a new view of the shared PersistentVolumeClaims.
func (e Env) Claims() *Cache[*v1.PersistentVolumeClaim] {
	return NewCache(e.Informers.Core().V1().PersistentVolumeClaims().TypedInformer())
}

// Volumes returns a new view of the shared PersistentVolumes.
func (e Env) Volumes() *Cache[*v1.PersistentVolume] {
	return NewCache(e.Informers.Core().V1().PersistentVolumes().TypedInformer())
}

// StorageClasses returns a new view of the shared StorageClasses.
func (e Env) StorageClasses() *Cache[*storagev1.StorageClass] {
	return NewCache(e.Informers.Storage().V1().StorageClasses().TypedInformer())
}
