package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/informers"

	"github.com/isobar-k8s/isobar/controlplane/builtin"
	"github.com/isobar-k8s/isobar/controlplane/scheduler"
	"github.com/isobar-k8s/isobar/fake/kubelet/pods"
	"github.com/isobar-k8s/isobar/internal/component"
	"github.com/isobar-k8s/isobar/internal/events"
	"github.com/isobar-k8s/isobar/internal/loop"
)

// WorkloadOptions configure the components that deal with Pods.
type WorkloadOptions struct {
	// SchedulerPolicy is a policy's name or file.
	SchedulerPolicy string
	// StaticPods is a folder of manifests, and Warn takes what is wrong with them.
	StaticPods string
	Warn       func(error)
}

func workloadNames() []string { return append(builtin.Names(), scheduler.Name, pods.Name) }

// startWorkloads comes last and does not wait, because a cluster is ready
// before there is any Pod to deal with.
func (c *Cluster) startWorkloads(context.Context) error {
	lifetime, cancel := c.lifetime()
	var running sync.WaitGroup
	c.stops = append(c.stops, func() error {
		cancel()
		running.Wait()
		return nil
	})
	group, err := c.newWorkloads(lifetime)
	if err != nil {
		group.Discard()
		return err
	}
	late := &lateStarter{group: group, informers: c.informers}
	c.builtin = append(c.builtin, late)
	running.Go(func() { late.Run(lifetime) })
	return nil
}

// lateStarter runs controllers once it has filled the caches that they added.
type lateStarter struct {
	group     loop.Group
	informers informers.SharedInformerFactory
	filled    atomic.Bool
}

func (l *lateStarter) Run(ctx context.Context) {
	l.informers.StartWithContext(ctx)
	l.informers.WaitForCacheSyncWithContext(ctx) // It fails only if ctx has ended, and then so does the group.
	l.filled.Store(true)
	l.group.Run(ctx)
}

func (l *lateStarter) Idle() bool { return l.filled.Load() && l.group.Idle() }

// newWorkloads makes the selected components that deal with Pods.
func (c *Cluster) newWorkloads(ctx context.Context) (loop.Group, error) {
	env := component.Env{Client: c.client, Config: c.internal, Informers: c.informers, Clock: c.Clock}
	env.Recorder = events.NewRecorder(ctx, c.client, "controller-manager")
	var group loop.Group
	for _, name := range builtin.Names() {
		if !c.cfg.runs(name) {
			continue
		}
		controller, err := builtin.New(name, env, c.hints)
		if err != nil {
			return group, err
		}
		group = append(group, controller)
	}
	if c.cfg.runs(scheduler.Name) {
		policy, err := scheduler.LoadPolicy(c.cfg.Workloads.SchedulerPolicy)
		if err != nil {
			return group, err
		}
		// With its own recorder, a burst of bindings crowds out no other Event.
		env := env
		env.Recorder = events.NewRecorder(ctx, c.client, "default-scheduler")
		controller, err := scheduler.New(env, policy)
		if err != nil {
			return group, err
		}
		group = append(group, controller)
	}
	kubelets, err := c.newPodKubelets(env)
	return append(group, kubelets...), err
}

func (c *Cluster) newPodKubelets(env component.Env) (loop.Group, error) {
	if !c.cfg.runs(pods.Name) {
		return nil, nil
	}
	kubelets := pods.New(env, c.Fleet.Get)
	c.onInstanceChange = append(c.onInstanceChange, kubelets.InstanceChanged)
	opts := c.cfg.Workloads
	if opts.StaticPods == "" {
		return loop.Group{kubelets}, nil
	}
	if opts.Warn == nil {
		opts.Warn = func(problem error) { c.cfg.Logger.Error(problem, "Skipping a manifest") }
	}
	static, err := pods.NewStatic(env, c.Fleet.Get, opts.StaticPods, opts.Warn)
	if err != nil {
		return loop.Group{kubelets}, err
	}
	c.onInstanceChange = append(c.onInstanceChange, static.InstanceChanged)
	return loop.Group{kubelets, static}, nil
}
