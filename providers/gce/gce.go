// Package gce is the provider for Google Compute Engine. Importing it registers
// the provider "gce".
package gce

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/oauth2"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/keepalive"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/gce/internal/config"
	"github.com/isobar-k8s/isobar/providers/gce/internal/credentials"
	"github.com/isobar-k8s/isobar/providers/gce/internal/instances"
	"github.com/isobar-k8s/isobar/providers/gce/internal/lb"
	"github.com/isobar-k8s/isobar/providers/gce/internal/routes"
)

// Name is the value of --cloud-provider that selects this provider.
const Name = "gce"

const (
	defaultEndpoint = "https://compute.googleapis.com"
	// startTimeout turns a cloud that does not answer into an error.
	startTimeout = 15 * time.Second
	dialTimeout  = 5 * time.Second
	idleTimeout  = 90 * time.Second
	maxIdleConns = 256
)

type provider struct {
	finder  *instances.Finder
	planner *lb.Planner
	routes  *routes.Table
}

var (
	_ cloudprovider.PodCIDRSource      = (*provider)(nil)
	_ cloudprovider.LoadBalancerLister = (*lb.Planner)(nil)
)

// New makes the provider. With the endpoints and credentials of opts set, it
// reads nothing from the environment. Nothing that it starts outlives ctx.
func New(ctx context.Context, cfg cloudprovider.Config, opts Options) (cloudprovider.Interface, error) {
	file, err := config.Parse(cfg.FileName, cfg.File)
	if err != nil {
		return nil, err
	}
	client, metadata, err := connect(ctx, cfg, file, opts)
	if err != nil {
		return nil, err
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	cluster, err := file.Locate(starting, metadata, client)
	if err != nil {
		return nil, err
	}
	finder := instances.New(client, cluster, cfg.Clock, instances.Options{
		MultiProject: opts.MultiProject, IPv6First: file.StackType == config.IPv6First, NodeTags: file.Tags(),
	})
	return &provider{
		finder: finder,
		routes: routes.New(client, cluster, finder, cfg.ClusterName),
		planner: lb.New(cfg, client, cluster, finder, lb.Options{
			ProbeSources:   opts.HealthCheckSourceRanges,
			LeaveExternal:  opts.RBSDefault,
			LeaveInternal:  slices.Contains(file.AlphaFeatures, "ILBSubsets"),
			ExternalGroups: slices.Contains(file.AlphaFeatures, "SkipIGsManagement"),
			Annotate:       opts.ResourceAnnotations,
		}),
	}, nil
}

func connect(ctx context.Context, cfg cloudprovider.Config, file config.File, opts Options) (*api.Client, config.Metadata, error) {
	// The metadata server is on the VM's own link, never behind a proxy.
	metadata, err := credentials.NewMetadata(opts.MetadataEndpoint, keepalive.Until(ctx, newTransport()))
	if err != nil {
		return nil, nil, err
	}
	transport := newTransport()
	if opts.APIEndpoint == "" {
		transport.Proxy = http.ProxyFromEnvironment
	}
	base := keepalive.Until(ctx, transport)
	tokens := opts.Credentials
	if tokens == nil {
		if tokens, err = credentials.Source(ctx, file, metadata, base); err != nil {
			return nil, nil, err
		}
	}
	client, err := api.New(ctx, cfg, api.Options{
		Endpoint:  cmp.Or(opts.APIEndpoint, string(file.APIEndpoint), defaultEndpoint),
		Transport: &oauth2.Transport{Source: tokens, Base: base},
		Unpaced:   opts.Unpaced,
	})
	return client, metadata, err
}

func newTransport() *http.Transport {
	return &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: idleTimeout / 3},
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: maxIdleConns,
	}
}

func (p *provider) Instances() cloudprovider.Instances                 { return p.finder }
func (p *provider) Zones() (cloudprovider.Zones, bool)                 { return p.finder, true }
func (p *provider) LoadBalancers() (cloudprovider.LoadBalancers, bool) { return p.planner, true }
func (p *provider) Routes() (cloudprovider.Routes, bool)               { return p.routes, true }
func (p *provider) AllocatesPodCIDRs() bool                            { return true }
