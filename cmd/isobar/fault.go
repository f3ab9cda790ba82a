package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/rpc"
)

func newFaultCommand(t *target) *cobra.Command {
	list := &cobra.Command{Use: "list", Short: "List the faults that can still hit a call"}
	listing(list, func([]string) ([]sim.Fault, error) { return ask(list.Context(), t, callFaults, rpc.None{}) }, printFaults, nil)
	return group("fault", "Make cloud or API calls fail or stall", newFaultAddCommand(t), list, &cobra.Command{
		Use: "clear", Short: "Remove all faults, and release the calls that they stall", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := ask(cmd.Context(), t, callClearFaults, rpc.None{})
			return err
		},
	})
}

func newFaultAddCommand(t *target) *cobra.Command {
	var fault sim.Fault
	cmd := &cobra.Command{
		Use: "add --call NAME (--error CODE | --delay D)", Short: "Add a fault", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if fault.Call == "" {
				return errors.New("--call is needed; `isobar calls` shows the names in use")
			}
			_, err := ask(cmd.Context(), t, callAddFault, fault)
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&fault.Call, "call", "", "the `name` of a cloud call, '*' for all, or api:VERB:RESOURCE")
	flags.StringVar(&fault.Error, "error", "", "the cloud's error `code` to answer with, or a status reason for the API")
	flags.DurationVar(&fault.Delay, "delay", 0, "how long to hold the call back")
	flags.IntVar(&fault.Times, "times", 0, "how many calls to hit; by default all")
	flags.IntVar(&fault.Skip, "skip", 0, "how many calls to let pass first")
	flags.StringVar((*string)(&fault.Timing), "timing", "", "fail the call before it takes effect (default), after, or late: at once, with the effect after the delay")
	return cmd
}

func printFaults(w io.Writer, faults []sim.Fault) {
	if len(faults) > 0 {
		fmt.Fprintln(w, "CALL\tERROR\tDELAY\tTIMING\tLEFT")
	}
	for _, fault := range faults {
		left := "all"
		if fault.Times > 0 {
			left = strconv.Itoa(fault.Times)
		}
		fmt.Fprintf(w, "%s\t%s\t%s\t%s\t%s\n", fault.Call, cmp.Or(fault.Error, "-"), fault.Delay, cmp.Or(fault.Timing, sim.Before), left)
	}
}
