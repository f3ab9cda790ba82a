package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/textlogger"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
	"github.com/isobar-k8s/isobar/controlplane/storage/embedded"
	"github.com/isobar-k8s/isobar/internal/folder"
	"github.com/isobar-k8s/isobar/internal/heap"
)

const (
	// etcdTimeout is how long an etcd has to answer at start-up.
	etcdTimeout = 5 * time.Second
	// heapGrowth suits a server that keeps little and allocates much for each request.
	heapGrowth = 200
)

type apiServerOptions struct {
	*target
	server          apiserver.Options
	dataDir         string
	etcdServers     []string
	etcdTLS         transport.TLSInfo
	webhookServices []string
	verbosity       int
}

func newAPIServerCommand(t *target) *cobra.Command {
	opts := &apiServerOptions{target: t}
	cmd := &cobra.Command{
		Use:   "apiserver",
		Short: "Run the API server alone, in memory or on etcd, until Ctrl-C",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := opts.complete(); err != nil {
				return err
			}
			return opts.run(cmd)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.dataDir, "data-dir", "", "keep the objects in this `folder`, on an embedded etcd")
	flags.StringSliceVar(&opts.etcdServers, "etcd-servers", nil, "keep the objects in the etcd at these `URLs`")
	flags.StringVar(&opts.etcdTLS.TrustedCAFile, "etcd-cafile", "", "the `file` of the CA that verifies etcd")
	flags.StringVar(&opts.etcdTLS.CertFile, "etcd-certfile", "", "the `file` of the client certificate for etcd")
	flags.StringVar(&opts.etcdTLS.KeyFile, "etcd-keyfile", "", "the `file` of that certificate's key")
	flags.Uint16Var(&opts.server.Port, "secure-port", 0, "the loopback `port`; by default a free one")
	flags.TextVar(&opts.server.ServiceCIDR, "service-cluster-ip-range", netip.Prefix{}, "the `CIDR` of cluster IPs (default 10.96.0.0/12)")
	flags.IntVarP(&opts.verbosity, "verbose", "v", -1, "log to standard error at this `level`, from 0")
	addWebhookFlag(flags, &opts.webhookServices)
	cmd.MarkFlagsRequiredTogether("etcd-certfile", "etcd-keyfile")
	return cmd
}

func (o *apiServerOptions) complete() (err error) {
	if o.dataDir != "" && len(o.etcdServers) > 0 {
		return errors.New("--data-dir cannot be used with --etcd-servers")
	}
	if o.usesEtcdTLS() && len(o.etcdServers) == 0 {
		return errors.New("--etcd-cafile and --etcd-certfile need --etcd-servers")
	}
	if o.verbosity >= 0 {
		o.server.Logger = textlogger.NewLogger(textlogger.NewConfig(textlogger.Verbosity(o.verbosity)))
	}
	klog.SetLogger(o.server.Logger)
	heap.GrowBy(heapGrowth)
	o.server.WebhookServices, err = parseWebhookServices(o.webhookServices)
	return err
}

func (o *apiServerOptions) usesEtcdTLS() bool {
	return o.etcdTLS.TrustedCAFile != "" || o.etcdTLS.CertFile != ""
}

func (o *apiServerOptions) run(cmd *cobra.Command) (err error) {
	began := time.Now()
	dir, err := folder.Acquire(o.dir)
	if err != nil {
		return err
	}
	defer closing(&err, dir.Release)

	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	where, closeStorage, err := o.openStorage(ctx)
	if err != nil {
		return err
	}
	defer closing(&err, closeStorage)
	server, err := apiserver.Start(ctx, o.server)
	if err != nil {
		return err
	}
	defer closing(&err, server.Close)
	if _, err := dir.Publish(server.Config(), nil); err != nil {
		return err
	}
	closeControl, err := serveControl(ctx, dir, stop, nil)
	if err != nil {
		return err
	}
	defer closing(&err, closeControl)

	announceReady(cmd.OutOrStdout(), fmt.Sprintf("ready in %s: %s, with its objects in %s", time.Since(began).Round(time.Millisecond), server.Config().Host, where), dir)
	<-ctx.Done()
	return nil
}

// openStorage gives the server its etcd, if it has one, and says where the objects are.
func (o *apiServerOptions) openStorage(ctx context.Context) (where string, release func() error, err error) {
	switch {
	case o.dataDir != "":
		etcd, err := embedded.Open(ctx, o.dataDir)
		if err != nil {
			return "", nil, err
		}
		o.server.Etcd = etcd.Client
		return o.dataDir, etcd.Close, nil
	case len(o.etcdServers) > 0:
		where = "etcd at " + strings.Join(o.etcdServers, ",")
		if o.server.Etcd, err = o.dialEtcd(ctx); err != nil {
			return "", nil, fmt.Errorf("reach %s: %w", where, err)
		}
		return where, o.server.Etcd.Close, nil
	default:
		return "memory", func() error { return nil }, nil
	}
}

func (o *apiServerOptions) dialEtcd(ctx context.Context) (_ *clientv3.Client, err error) {
	config := clientv3.Config{Endpoints: o.etcdServers, DialKeepAliveTime: 30 * time.Second, DialKeepAliveTimeout: 10 * time.Second, Logger: zap.NewNop()}
	if o.usesEtcdTLS() {
		// The client would drop TLS for such a URL without a word.
		for _, server := range o.etcdServers {
			if strings.HasPrefix(server, "http://") {
				return nil, errors.New("the TLS flags need https URLs")
			}
		}
		if config.TLS, err = o.etcdTLS.ClientConfig(); err != nil {
			return nil, err
		}
	}
	client, err := clientv3.New(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	// This is below the client, whose own calls would report only that time ran out, and not why.
	if _, err := etcdserverpb.NewKVClient(client.ActiveConnection()).Range(ctx, &etcdserverpb.RangeRequest{Key: []byte("/registry")}, grpc.WaitForReady(true)); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return client, nil
}
