package main

import (
	"github.com/spf13/pflag"

	"github.com/isobar-k8s/isobar/internal/engine"
)

func addWorkloadFlags(*pflag.FlagSet, *engine.WorkloadOptions) {}
