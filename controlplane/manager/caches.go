package manager

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
)

// startCaches watches only what the selected controllers read, because some
// roles allow no more.
func (m *Manager) startCaches(ctx context.Context) error {
	core := m.informers.Core().V1()
	_, err := core.Nodes().TypedInformer().AddTypedEventHandler(coreinformers.NodeHandlerFuncs{
		DeleteFunc: func(deleted coreinformers.DeletedNode) {
			if node := deleted.OptionalObj; node != nil {
				m.instances.Forget(node.UID)
			}
		},
	})
	if err != nil {
		return fmt.Errorf("watch Nodes: %w", err)
	}
	if m.WatchesServices() {
		core.Services().Informer()
	}
	m.informers.StartWithContext(ctx)
	return nil
}

// WatchesServices reports whether any selected controller reads Services.
func (m *Manager) WatchesServices() bool {
	return slices.ContainsFunc(m.selected, func(p prepared) bool { return p.needsServices })
}

// AwaitCaches returns once the caches are full.
func (m *Manager) AwaitCaches(ctx context.Context) error {
	if err := m.informers.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		return fmt.Errorf("fill the caches: %w", errors.Join(ctx.Err(), err))
	}
	m.filled.CompareAndSwap(nil, new(m.opts.Clock.Now()))
	return nil
}

// trim drops what no controller reads, which is most of a Node. Controllers
// write with patches, so nothing that is dropped here is lost in the cluster.
func trim(object any) (any, error) {
	switch object := object.(type) {
	case *v1.Node:
		object.ManagedFields = nil
		status := object.Status
		object.Status = v1.NodeStatus{Addresses: status.Addresses, NodeInfo: v1.NodeSystemInfo{BootID: status.NodeInfo.BootID}}
		for _, condition := range status.Conditions {
			if condition.Type == v1.NodeReady || condition.Type == v1.NodeNetworkUnavailable {
				object.Status.Conditions = append(object.Status.Conditions, v1.NodeCondition{Type: condition.Type, Status: condition.Status, Reason: condition.Reason})
			}
		}
	case *v1.Service:
		object.ManagedFields = nil
		delete(object.Annotations, v1.LastAppliedConfigAnnotation)
	}
	return object, nil
}
