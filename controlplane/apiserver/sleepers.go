package apiserver

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/klog/v2"
)

// sleeper is a part of the server that has no work until a resource has an object. Waking it is
// quick from the second time on, and gives the same result.
type sleeper func() error

func (s sleeper) wake(logger klog.Logger) {
	if err := s(); err != nil {
		logger.Error(err, "A part of the API server did not start")
	}
}

// followOtherServers wakes the sleepers for objects that this server has not written itself.
func (a *assembly) followOtherServers(ctx context.Context) error {
	for resource, part := range a.sleepers {
		store := a.builtIn.Storage(schema.GroupVersionResource{Group: resource.Group, Version: "v1", Resource: resource.Resource}).(rest.StandardStorage)
		existing, err := store.List(ctx, &internalversion.ListOptions{Limit: 1})
		if err != nil {
			return fmt.Errorf("listing %s: %w", resource, err)
		}
		if meta.LenList(existing) > 0 {
			if err := part(); err != nil {
				return err
			}
			continue
		}
		a.running.Go(func() {
			if wait.PollUntilContextCancel(ctx, time.Second, true, firstObject(store)) == nil {
				part.wake(a.opts.Logger)
			}
		})
	}
	return nil
}

// firstObject waits for an object, and gives false if its watch fails first.
func firstObject(store rest.Watcher) wait.ConditionWithContextFunc {
	return func(ctx context.Context) (found bool, _ error) {
		if events, err := store.Watch(ctx, &internalversion.ListOptions{}); err == nil {
			found = (<-events.ResultChan()).Type == watch.Added
			events.Stop()
		}
		return found, nil
	}
}
