package cluster

import "github.com/isobar-k8s/isobar/internal/engine"

// WithSchedulerPolicy chooses the scheduler's policy: "default", "affinity" or
// the path of a file.
func WithSchedulerPolicy(nameOrFile string) Option {
	return Option{func(cfg *engine.Config) { cfg.Workloads.SchedulerPolicy = nameOrFile }}
}

// WithStaticPods runs the Pod manifests of a folder on every Node, and follows
// changes to it. Each faulty manifest goes to warn, or to the logger if warn is
// nil; the others run.
func WithStaticPods(folder string, warn func(error)) Option {
	return Option{func(cfg *engine.Config) { cfg.Workloads.StaticPods, cfg.Workloads.Warn = folder, warn }}
}
