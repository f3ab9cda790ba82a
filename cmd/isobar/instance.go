package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/sim"
)

func newInstanceCommand(t *target) *cobra.Command {
	return group("instance", "Change the fleet",
		newAddCommand(t),
		newStateCommand(t, "stop", "Stop instances; their Nodes are tainted and kept", sim.Stopped),
		newStateCommand(t, "start", "Start stopped instances", sim.Running),
		newStateCommand(t, "terminate", "Destroy instances; their Nodes are deleted", sim.Terminated),
	)
}

func newAddCommand(t *target) *cobra.Command {
	cmd := &cobra.Command{Use: "add", Short: "Launch instances, and print their Nodes' names once registered"}
	var request addRequest
	var taints []string
	flags := cmd.Flags()
	flags.IntVarP(&request.Count, "count", "n", 1, "the number of instances")
	flags.StringVar(&request.Spec.Zone, "zone", "", "their zone; by default each in turn")
	flags.StringVar(&request.Spec.Type, "type", "", "their instance type")
	flags.StringToStringVar(&request.Spec.Labels, "labels", nil, "their Nodes' labels, as `KEY=VALUE,...`")
	flags.StringSliceVar(&taints, "taints", nil, "their Nodes' taints, as `KEY[=VALUE]:EFFECT,...`")
	return listing(cmd, func([]string) ([]sim.Instance, error) {
		for _, text := range taints {
			pair, effect, _ := strings.Cut(strings.TrimSpace(text), ":")
			key, value, _ := strings.Cut(pair, "=")
			request.Spec.Taints = append(request.Spec.Taints, v1.Taint{Key: key, Value: value, Effect: v1.TaintEffect(effect)})
		}
		return ask(cmd.Context(), t, callAdd, request)
	}, func(w io.Writer, instances []sim.Instance) {
		for _, instance := range instances {
			fmt.Fprintln(w, instance.NodeName)
		}
	}, nil)
}

func newStateCommand(t *target, verb, short string, state sim.State) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NODE...", Short: short, Args: withUsage(cobra.MinimumNArgs(1)),
		RunE: func(cmd *cobra.Command, nodes []string) error {
			for _, node := range nodes {
				// `kubectl get nodes -o name` prints this prefix.
				if _, err := ask(cmd.Context(), t, callSetState, stateRequest{Node: strings.TrimPrefix(node, "node/"), State: state}); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
