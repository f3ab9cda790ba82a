// Isobar runs a Kubernetes cluster on a simulated cloud, in one process.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/isobar-k8s/isobar/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	if status, ok := errors.AsType[exitError](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "isobar:", strings.Join(strings.Fields(err.Error()), " "))
		os.Exit(1)
	}
}

// exitError is an exit status whose cause has been printed already.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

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
	root.AddCommand(
		newUpCommand(t), newDownCommand(t), newStatusCommand(t), newInstanceCommand(t),
		newFaultCommand(t), newCallsCommand(t), newTraceCommand(t), newLeaksCommand(t), newAPIServerCommand(t),
	)
	return root
}

// group is a command that only holds others, and refuses an unknown one.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}
