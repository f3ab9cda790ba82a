package engine

import (
	"context"

	"github.com/isobar-k8s/isobar/internal/loop"
)

// WorkloadOptions configure the components that deal with Pods.
type WorkloadOptions struct{}

func workloadNames() []string { return nil }

// newWorkloads makes the selected components that deal with Pods. It runs
// before the informers start and before any instance exists.
func (c *Cluster) newWorkloads(context.Context) (loop.Group, error) { return nil, nil }
