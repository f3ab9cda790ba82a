// Isobar runs a Kubernetes cluster on a simulated cloud, in one process.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/isobar-k8s/isobar/internal/exit"
	"github.com/isobar-k8s/isobar/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	exit.With("isobar", err, error.Error)
}

// target is the cluster that a command is about.
type target struct {
	dir string
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "isobar",
		Short:         "Run a Kubernetes cluster on a simulated cloud, with no Docker and no account",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	t := &target{}
	root.PersistentFlags().StringVar(&t.dir, "dir", cmp.Or(os.Getenv("ISOBAR_DIR"), ".isobar"), "the cluster's `folder`; also set by ISOBAR_DIR")
	root.PersistentPreRunE = func(*cobra.Command, []string) error {
		if t.dir == "" {
			return errors.New("--dir is empty; name a folder")
		}
		return nil
	}
	root.AddCommand(
		newUpCommand(t), newDownCommand(t), newStatusCommand(t), newInstanceCommand(t),
		newFaultCommand(t), newCallsCommand(t), newTraceCommand(t), newLeaksCommand(t), newAPIServerCommand(t),
	)
	return root
}

// withUsage adds to the error of a check how the command is written.
func withUsage(check cobra.PositionalArgs) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := check(cmd, args); err != nil {
			return fmt.Errorf("%w; usage: %s", err, cmd.UseLine())
		}
		return nil
	}
}

// group is a command that only holds others, and refuses an unknown one.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
