// Package manager runs the cloud controllers for one provider and one cluster.
// Its sub-package command adds flags, leader election, health and metrics.
package manager

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/events"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// Clients are a manager's ways into the cluster.
type Clients struct {
	// Base fills the caches.
	Base *rest.Config
	// As gives the identity of a controller, by its ServiceAccount's name. If it
	// is nil, all act as Base, each with a rate limit of its own.
	As func(serviceAccount string) (*rest.Config, error)
}

func (c Clients) config(serviceAccount string) (*rest.Config, error) {
	if c.As == nil || serviceAccount == "" {
		return rest.CopyConfig(c.Base), nil
	}
	return c.As(serviceAccount)
}

func (c Clients) as(serviceAccount string) (kubernetes.Interface, error) {
	config, err := c.config(serviceAccount)
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

// Manager holds a provider and the caches that its controllers read.
type Manager struct {
	opts      Options
	clients   Clients
	cloud     cloudprovider.Interface
	instances *controllers.Instances
	informers informers.SharedInformerFactory
	metrics   metrics
	selected  []prepared

	// filled is when the caches were first seen to be full.
	filled  atomic.Pointer[time.Time]
	running atomic.Pointer[loop.Group]
}

type prepared struct {
	entry
	build builder
}

// New makes the provider and starts to fill the caches, which it keeps warm
// until ctx ends. It writes nothing. Call [Manager.Close] after ctx has ended.
func New(ctx context.Context, factory cloudprovider.Factory, clients Clients, opts Options) (*Manager, error) {
	m := &Manager{opts: opts, clients: clients, metrics: newMetrics(opts.Metrics)}
	cloud, err := factory(ctx, cloudprovider.Config{
		File: opts.CloudConfig, FileName: opts.CloudConfigName, ClusterName: opts.ClusterName,
		Client: clients.as, ClientConfig: clients.config, Clock: opts.Clock, ObserveCall: m.metrics.observeCall,
	})
	if err != nil {
		return nil, fmt.Errorf("start the cloud provider: %w", err)
	}
	m.cloud, m.instances = cloud, controllers.NewInstances(cloud.Instances(), opts.Clock)
	base, err := kubernetes.NewForConfig(clients.Base)
	if err != nil {
		return nil, fmt.Errorf("make an API client: %w", err)
	}
	m.informers = informers.NewSharedInformerFactoryWithOptions(base, 0, informers.WithTransform(trim))

	for _, entry := range catalog() {
		if !entry.Selected(opts.Controllers) {
			continue
		}
		build, err := entry.prepare(m)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Name.Name, err)
		}
		if build == nil {
			klog.FromContext(ctx).Info("The controller has no work with this provider and these flags", "controller", entry.Name.Name)
			continue
		}
		m.selected = append(m.selected, prepared{entry, build})
	}
	if err := m.startCaches(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

// Cloud gives the provider.
func (m *Manager) Cloud() cloudprovider.Interface { return m.cloud }

// Close waits for the caches to stop.
func (m *Manager) Close() { m.informers.Shutdown() }

// Run waits for full and current caches, then runs the controllers until ctx ends.
// When it returns, no write is under way. A manager is run or previewed only once.
func (m *Manager) Run(ctx context.Context) error {
	if filled := m.filled.Load(); filled != nil && m.opts.Clock.Since(*filled) >= freshFor {
		if err := m.catchUp(ctx); err != nil {
			return err
		}
	}
	group, err := m.build(ctx)
	if err != nil {
		return err
	}
	for _, controller := range m.selected {
		running := m.metrics.running.WithLabelValues(controller.Alias, "cloud-controller-manager")
		running.Set(1)
		defer running.Set(0)
	}
	m.running.Store(&group)
	group.Run(ctx)
	return nil
}

// Idle reports that the controllers are running and have nothing to do.
func (m *Manager) Idle() bool {
	group := m.running.Load()
	return group != nil && group.Idle()
}

// Preview gives what Run would do now, sorted by object, and writes nothing.
func (m *Manager) Preview(ctx context.Context) ([]controllers.Preview, error) {
	group, err := m.build(ctx)
	if err != nil {
		return nil, err
	}
	defer group.Discard()
	var previews []controllers.Preview
	for _, member := range group {
		if controller, ok := member.(controllers.Controller); ok {
			previews = append(previews, controller.Preview(ctx)...)
		}
	}
	previews = slices.DeleteFunc(previews, func(p controllers.Preview) bool {
		return p.Err == nil && len(p.Plan.Changes()) == 0 && len(p.Plan.Warnings()) == 0
	})
	slices.SortStableFunc(previews, func(a, b controllers.Preview) int { return strings.Compare(a.Object, b.Object) })
	return previews, ctx.Err()
}

func (m *Manager) build(ctx context.Context) (loop.Group, error) {
	if err := m.AwaitCaches(ctx); err != nil {
		return nil, err
	}
	var all loop.Group
	for _, controller := range m.selected {
		client, err := m.clients.as(controller.serviceAccount)
		if err != nil {
			all.Discard()
			return nil, fmt.Errorf("act as the ServiceAccount %s: %w", controller.serviceAccount, err)
		}
		group, err := controller.build(controllers.Env{
			Client: client, Informers: m.informers, Clock: m.opts.Clock, Metrics: m.opts.Metrics,
			Events: events.NewRecorder(ctx, client, controller.eventSource),
		})
		if all = append(all, group...); err != nil {
			all.Discard()
			// Caches that are stopping take no new handlers, which is no fault.
			return nil, fmt.Errorf("%s: %w", controller.Name.Name, cmp.Or(ctx.Err(), err))
		}
	}
	return all, nil
}
