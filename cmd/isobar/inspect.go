package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/engine"
	"github.com/isobar-k8s/isobar/internal/exit"
	"github.com/isobar-k8s/isobar/internal/output"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

// listing makes cmd fetch a value and print it as -o says. It exits with 1 if
// bad is set and true of the value.
func listing[T any](cmd *cobra.Command, fetch func(args []string) (T, error), text func(io.Writer, T), bad func(T) bool) *cobra.Command {
	format := output.AddFlag(cmd.Flags())
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		value, err := fetch(args)
		if err == nil {
			err = output.Print(cmd.OutOrStdout(), *format, value, text)
		}
		if err == nil && bad != nil && bad(value) {
			return exit.Status(1)
		}
		return err
	}
	return cmd
}

func newStatusCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show zones, instances with their Nodes, and load balancers with their Services"}
	return listing(cmd, func([]string) (engine.Status, error) { return ask(cmd.Context(), t, callStatus, rpc.None{}) }, printStatus, nil)
}

func printStatus(w io.Writer, status engine.Status) {
	fmt.Fprintf(w, "Cloud: %s\nZones: %s\n\nNODE\tSTATUS\tINSTANCE\tSTATE\tZONE\tTYPE\tIP\n", status.Cloud, strings.Join(status.Zones, ", "))
	for _, i := range status.Instances {
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", i.NodeName, i.NodeStatus, i.ID, i.State, i.Zone, i.Type, i.IP)
	}
	if len(status.LoadBalancers) > 0 {
		fmt.Fprintln(w, "\nSERVICE\tLOAD BALANCER\tKIND\tADDRESS\tHEALTHY")
	}
	for _, lb := range status.LoadBalancers {
		healthy := 0
		for _, backend := range lb.Backends {
			if backend.Healthy {
				healthy++
			}
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%d/%d\n", cmp.Or(lb.Service, "<none>"), lb.Name, lb.Kind, lb.Address, healthy, len(lb.Backends))
	}
}

func newCallsCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{Use: "calls", Short: "Count the cloud calls so far"}
	var request countsRequest
	cmd.Flags().BoolVar(&request.Reset, "reset", false, "set the counts to zero after showing them")
	return listing(cmd, func([]string) (sim.Counts, error) { return ask(cmd.Context(), t, callCounts, request) }, func(w io.Writer, counts sim.Counts) {
		fmt.Fprintf(w, "%d reads, %d writes, %d throttled\n", counts.Reads, counts.Writes, counts.Throttled)
		for _, name := range slices.Sorted(maps.Keys(counts.ByCall)) {
			fmt.Fprintf(w, "%s\t%d\n", name, counts.ByCall[name])
		}
	}, nil)
}

func newTraceCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{
		Use: "trace NS/NAME:PORT[/UDP]", Short: "Follow a packet to a Service by the cloud's rules; exit 1 if it is dropped", Args: withUsage(cobra.ExactArgs(1)),
	}
	var from netip.Addr
	cmd.Flags().TextVar(&from, "from", netip.Addr{}, "the packet's source `IP`; by default a client on the internet")
	return listing(cmd,
		func(args []string) (sim.Trace, error) {
			return ask(cmd.Context(), t, callTrace, traceRequest{Target: args[0], From: from})
		},
		func(w io.Writer, trace sim.Trace) { fmt.Fprint(w, trace) },
		func(trace sim.Trace) bool { return trace.Err() != nil })
}

func newLeaksCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{Use: "leaks", Short: "List cloud resources that no Service or Node accounts for; exit 1 if there are any"}
	return listing(cmd,
		func([]string) ([]sim.Resource, error) { return ask(cmd.Context(), t, callLeaks, rpc.None{}) },
		func(w io.Writer, leaks []sim.Resource) {
			for _, leak := range leaks {
				fmt.Fprintf(w, "%s\t%s\n", leak.Kind, leak.Name)
			}
		},
		func(leaks []sim.Resource) bool { return len(leaks) > 0 })
}
