package manager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

const (
	// freshFor is how long caches that have just been filled are taken on trust.
	freshFor = time.Second
	// catchUpTimeout is in real time, and outlasts the longest back-off of a watch.
	catchUpTimeout = 2 * time.Minute
	pageSize       = 500
)

// catchUp returns once the caches hold all that the cluster held at its call.
// After its API server was away, a standby can win the Lease a minute before
// its watches resume, and would then undo whatever it has missed.
func (m *Manager) catchUp(ctx context.Context) error {
	client, err := metadata.NewForConfig(m.clients.Base)
	if err != nil {
		return fmt.Errorf("make an API client: %w", err)
	}
	core := m.informers.Core().V1()
	stores := map[string]cache.Store{"nodes": core.Nodes().Informer().GetStore()}
	if m.WatchesServices() {
		stores["services"] = core.Services().Informer().GetStore()
	}
	for resource, store := range stores {
		if err := awaitStore(ctx, client.Resource(v1.SchemeGroupVersion.WithResource(resource)), store); err != nil {
			return cmp.Or(ctx.Err(), cloudprovider.WithRemedy(fmt.Errorf("bring the cache of %s up to date: %w", resource, err), "check the API server"))
		}
	}
	return nil
}

func awaitStore(ctx context.Context, source metadata.ResourceInterface, store cache.Store) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	var listed snapshot
	var listErr error
	if err := wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		listed, listErr = takeSnapshot(ctx, source)
		return listErr == nil, nil
	}); err != nil {
		return cmp.Or(listErr, err)
	}
	return wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (bool, error) { return listed.reachedBy(store), nil })
}

// snapshot is one consistent list. Its own version cannot be waited for, because
// writes to other resources raise it too.
type snapshot struct {
	version string
	// newest is the highest version of any object.
	newest string
	exists map[types.UID]bool
}

func takeSnapshot(ctx context.Context, source metadata.ResourceInterface) (snapshot, error) {
	s := snapshot{exists: map[types.UID]bool{}}
	for opts := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := source.List(ctx, opts)
		if err != nil {
			return s, err
		}
		for _, object := range page.Items {
			s.exists[object.UID] = true
			if s.newest == "" || older(s.newest, object.ResourceVersion) {
				s.newest = object.ResourceVersion
			}
		}
		if s.version, opts.Continue = page.ResourceVersion, page.Continue; opts.Continue == "" {
			return s, nil
		}
	}
}

// reachedBy reports whether the store has seen the last write and every deletion.
func (s snapshot) reachedBy(store cache.Store) bool {
	return !older(store.LastStoreSyncResourceVersion(), s.newest) && !slices.ContainsFunc(store.List(), func(item any) bool {
		object := item.(metav1.Object)
		return !s.exists[object.GetUID()] && older(object.GetResourceVersion(), s.version)
	})
}

// older is false of versions that cannot be compared.
func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
