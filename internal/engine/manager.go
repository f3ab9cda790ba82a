package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/isobar-k8s/isobar/controlplane/manager"
)

// managerSlot holds the running cloud controllers, if there are any.
type managerSlot struct {
	mu      sync.Mutex
	manager *manager.Manager
	stop    func() error
}

func (c *Cluster) startCloudControllers(ctx context.Context) error {
	c.stops = append(c.stops, c.StopManager)
	if c.cfg.ExternalCCM {
		return nil
	}
	return c.StartManager(ctx)
}

// NewManager makes a manager for this cluster that lives as long as ctx.
func (c *Cluster) NewManager(ctx context.Context) (*manager.Manager, error) {
	access, opts := c.Cloud.Access(), c.cfg.Manager
	opts.Controllers, opts.Clock = c.cfg.Controllers, c.Clock
	opts.CloudConfig, opts.CloudConfigName = access.Config, CloudConfigFile
	if c.cfg.WrapProvider != nil {
		access.Factory = c.cfg.WrapProvider(access.Factory)
	}
	return manager.New(ctx, access.Factory, manager.Clients{Base: c.internal}, opts)
}

// SelectsCloudControllers reports whether a manager would have any to run.
func (c *Cluster) SelectsCloudControllers() bool {
	return slices.ContainsFunc(manager.Names(), func(name manager.Name) bool { return name.Selected(c.cfg.Controllers) })
}

// StartManager starts the cloud controllers with no memory, as a new process
// would. The context bounds only the start.
func (c *Cluster) StartManager(ctx context.Context) error {
	slot := &c.managers
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.manager != nil {
		return errors.New("the cloud controllers are running already")
	}
	lifetime, cancel := c.lifetime()
	defer context.AfterFunc(ctx, cancel)()
	m, err := c.NewManager(lifetime)
	if err != nil {
		cancel()
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- m.Run(lifetime) }()
	slot.manager, slot.stop = m, func() error {
		cancel()
		defer m.Close()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
	return nil
}

// StopManager stops the cloud controllers wherever they are. Requests that the
// cloud has received still take effect.
func (c *Cluster) StopManager() error {
	slot := &c.managers
	slot.mu.Lock()
	defer slot.mu.Unlock()
	if slot.manager == nil {
		return nil
	}
	slot.manager = nil
	return slot.stop()
}

func (s *managerSlot) idle() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.manager == nil || s.manager.Idle()
}
