package main

import (
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/isobar-k8s/isobar/internal/engine"
)

func addWorkloadFlags(flags *pflag.FlagSet, opts *engine.WorkloadOptions) {
	flags.StringVar(&opts.SchedulerPolicy, "scheduler-policy", "default", "the scheduler's `POLICY`: default, affinity or a file")
	flags.StringVar(&opts.StaticPods, "static-pods", "", "a `FOLDER` of Pod manifests that every Node runs")
	opts.Warn = func(problem error) { fmt.Fprintln(os.Stderr, "isobar: warning:", problem) }
}
