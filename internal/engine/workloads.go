package engine

import (
	"context"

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

// newWorkloads makes the selected components that deal with Pods. It runs
// before the informers start and before any instance exists.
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
