// Package command is the cloud-controller-manager program, for whichever
// providers are registered. A provider's own main needs only:
//
//	import _ "example.com/mycloud" // Calls cloudprovider.Register.
//
//	func main() { command.Main() }
package command

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/internal/exit"
	"github.com/isobar-k8s/isobar/internal/heap"
	"github.com/isobar-k8s/isobar/internal/version"
)

const (
	programName = "cloud-controller-manager"
	// heapGrowth suits a program that mostly waits, on a node whose memory is shared.
	heapGrowth = 25
)

// Main runs the program with the process's arguments, and exits.
func Main() {
	heap.GrowBy(heapGrowth)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	cmd, err := newCommand()
	if err == nil {
		err = cmd.ExecuteContext(ctx)
	}
	klog.Flush()
	exit.With(programName, err, controllers.Explain)
}

func newCommand() (*cobra.Command, error) {
	f, err := newFlags()
	if err != nil {
		return nil, err
	}
	root := &cobra.Command{
		Use:           programName,
		Short:         "Keep a Kubernetes cluster's Nodes, load balancers and routes in step with its cloud",
		Version:       version.String(),
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE:          f.action(func(cmd *cobra.Command, s *settings) error { return run(cmd.Context(), s) }),
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.SetGlobalNormalizationFunc(cliflag.WordSepNormalizeFunc)
	f.addTo(root.PersistentFlags())
	root.AddCommand(newPlanCommand(f), newOrphansCommand(f))
	return root, nil
}

// action gives a command's body the settings, once the flags are known to be sound.
func (f *flags) action(body func(*cobra.Command, *settings) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		s, err := f.settings()
		if err != nil {
			return err
		}
		return body(cmd, s)
	}
}
