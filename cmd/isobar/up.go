package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/isobar-k8s/isobar/internal/engine"
	"github.com/isobar-k8s/isobar/internal/exit"
	"github.com/isobar-k8s/isobar/internal/folder"
)

const (
	startTimeout = 10 * time.Minute
	// commandGrace is how long COMMAND has to end after a signal.
	commandGrace = 10 * time.Second
)

type upOptions struct {
	*target
	cfg             engine.Config
	cloud           string
	attach          string
	artifacts       string
	webhookServices []string
	detach          bool
	verbosity       int
}

func newUpCommand(t *target) *cobra.Command {
	opts := &upOptions{target: t, cfg: engine.DefaultConfig()}
	cmd := &cobra.Command{
		Use:   "up [flags] [-- COMMAND [ARG...]]",
		Short: "Run a cluster until Ctrl-C, or for as long as COMMAND runs",
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
				return fmt.Errorf("unexpected argument %q; put a command after --", args[0])
			case len(args) > 0 && opts.detach:
				return errors.New("--detach cannot be used with a command")
			case len(args) > 0:
				_, err := exec.LookPath(args[0])
				return err
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := opts.complete(); err != nil {
				return err
			}
			if opts.detach {
				return detach(cmd.Context(), cmd.OutOrStdout(), cmd.ErrOrStderr())
			}
			return opts.run(cmd, args)
		},
	}
	flags, cfg := cmd.Flags(), &opts.cfg
	flags.StringVar(&opts.cloud, "cloud", "fake", "the simulated cloud: fake, aws or gce")
	flags.IntVar(&cfg.Nodes, "nodes", cfg.Nodes, "the number of instances")
	flags.IntVar(&cfg.Zones, "zones", cfg.Zones, "the number of zones")
	flags.BoolVar(&cfg.Realistic, "realistic", false, "use the real cloud's rate limits, latencies and stale reads")
	flags.BoolVar(&cfg.ExternalCCM, "external-ccm", false, "run no cloud controllers; ready then means registered")
	flags.BoolVar(&cfg.Manager.Network.ConfigureRoutes, "routes", false, "keep a cloud route to each Node's pod CIDR")
	flags.StringSliceVar(&cfg.Controllers, "controllers", cfg.Controllers, "the controllers to run, as in '*,-gc': "+strings.Join(engine.ControllerNames(), ", "))
	flags.StringVar(&opts.attach, "attach", "", "use the API server of this `kubeconfig` instead of starting one")
	flags.BoolVar(&opts.detach, "detach", false, "return once ready, and run until 'isobar down'")
	flags.StringVar(&opts.artifacts, "artifacts", "", "save Events and cloud calls in this `folder` at teardown")
	flags.IntVarP(&opts.verbosity, "verbose", "v", -1, "log to standard error at this `level`, from 0")
	addWebhookFlag(flags, &opts.webhookServices)
	addWorkloadFlags(flags, &cfg.Workloads)
	return cmd
}

func addWebhookFlag(flags *pflag.FlagSet, mappings *[]string) {
	flags.StringArrayVar(mappings, "webhook-service", nil, "call the webhooks behind a Service at a local address, as `NS/NAME=HOST:PORT`")
}

func parseWebhookServices(mappings []string) (map[types.NamespacedName]string, error) {
	services := map[types.NamespacedName]string{}
	for _, mapping := range mappings {
		service, address, _ := strings.Cut(mapping, "=")
		namespace, name, _ := strings.Cut(service, "/")
		if _, _, err := net.SplitHostPort(address); err != nil || namespace == "" || name == "" {
			return nil, fmt.Errorf("--webhook-service %q is not of the form NS/NAME=HOST:PORT", mapping)
		}
		services[types.NamespacedName{Namespace: namespace, Name: name}] = address
	}
	return services, nil
}

func (o *upOptions) complete() (err error) {
	if o.cfg.Driver, err = driverNamed(o.cloud); err != nil {
		return err
	}
	if o.cfg.APIServer.WebhookServices, err = parseWebhookServices(o.webhookServices); err != nil {
		return err
	}
	if o.attach != "" {
		// Only this file counts: neither $KUBECONFIG nor a Pod's own cluster.
		file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: o.attach}).Load()
		if err == nil {
			o.cfg.Attach, err = clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
		}
		if err != nil {
			return fmt.Errorf("--attach %s: %w", o.attach, err)
		}
	}
	if o.artifacts != "" {
		if err := os.MkdirAll(o.artifacts, 0o755); err != nil {
			return fmt.Errorf("--artifacts: %w", err)
		}
	}
	if o.verbosity >= 0 {
		o.cfg.Logger = textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(o.verbosity)))
	}
	// Some libraries log through the global logger.
	klog.SetLogger(o.cfg.Logger)
	return nil
}

func (o *upOptions) run(cmd *cobra.Command, command []string) (err error) {
	began := time.Now()
	dir, err := folder.Acquire(o.dir)
	if err != nil {
		return err
	}
	defer closing(&err, dir.Release)

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	cluster, err := engine.Start(starting, o.cfg)
	if err != nil {
		return err
	}
	defer closing(&err, cluster.Close)
	if o.artifacts != "" {
		defer closing(&err, func() error { return saveArtifacts(cluster, o.artifacts) })
	}
	env, err := cluster.Publish(dir)
	if err != nil {
		return err
	}
	closeControl, err := serveControl(ctx, dir, stop, cluster)
	if err != nil {
		return err
	}
	defer closing(&err, closeControl)

	ready := fmt.Sprintf("ready in %s: %d Nodes on the %s cloud", time.Since(began).Round(time.Millisecond), o.cfg.Nodes, cluster.Cloud.Access().Provider)
	if len(command) > 0 {
		// Standard output belongs to the command.
		fmt.Fprintln(cmd.ErrOrStderr(), ready)
		return runCommand(ctx, command, env, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
	}
	announceReady(cmd.OutOrStdout(), ready, dir)
	<-ctx.Done()
	return nil
}

// closing runs a step of the teardown, whose error counts if there is no other.
func closing(err *error, step func() error) {
	if failure := step(); *err == nil {
		*err = failure
	}
}

func runCommand(ctx context.Context, command []string, env folder.Env, stdin io.Reader, stdout, stderr io.Writer) error {
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = env.Apply(os.Environ()), stdin, stdout, stderr
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = commandGrace
	err := child.Run()
	if child.ProcessState == nil {
		return err
	}
	// A shell reports death by a signal in the same way.
	if status, ok := child.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exit.Status(128 + int(status.Signal()))
	}
	if code := child.ProcessState.ExitCode(); code != 0 {
		return exit.Status(code)
	}
	return nil
}
