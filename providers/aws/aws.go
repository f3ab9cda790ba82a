// Package aws is the provider for Amazon Web Services. Importing it registers
// the name "aws".
package aws

import (
	"context"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/spf13/pflag"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/balancers"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/aws/internal/config"
	"github.com/isobar-k8s/isobar/providers/aws/internal/instances"
	"github.com/isobar-k8s/isobar/providers/aws/internal/lb"
	"github.com/isobar-k8s/isobar/providers/aws/internal/routes"
	"github.com/isobar-k8s/isobar/providers/aws/internal/secgroup"
	"github.com/isobar-k8s/isobar/providers/aws/internal/subnet"
	"github.com/isobar-k8s/isobar/providers/aws/internal/target"
)

// Name is the provider's value for --cloud-provider.
const Name = "aws"

// startTimeout turns an endpoint that never answers into an error.
const startTimeout = 20 * time.Second

// Options point the provider at something other than the account that the
// environment names. The zero value is for production.
type Options struct {
	// Endpoint is the URL of EC2, both ELB APIs and STS.
	Endpoint string
	// MetadataEndpoint is the URL of the instance metadata service, without
	// "/latest". With Credentials set and this empty, metadata is never asked.
	MetadataEndpoint string
	// Credentials replace the SDK's chain. With them set, nothing is read from
	// the environment or from ~/.aws.
	Credentials aws.CredentialsProvider
	// Unpaced sends requests without regard to AWS's rate limits, for an
	// endpoint that has none.
	Unpaced bool
}

func init() {
	cloudprovider.Register(cloudprovider.Provider{Name: Name, Setup: func(*pflag.FlagSet) cloudprovider.Factory {
		return func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
			return New(ctx, cfg, Options{})
		}
	}})
}

// New connects to AWS and finds the cluster there. It writes nothing.
func New(ctx context.Context, cfg cloudprovider.Config, opts Options) (cloudprovider.Interface, error) {
	file, err := config.Read(cfg.FileName, cfg.File)
	if err != nil {
		return nil, cloudprovider.WithRemedy(err, "correct the cloud config")
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	clients, err := api.Connect(ctx, cfg, file, api.Options(opts))
	if err != nil {
		return nil, err
	}
	c, err := cluster.Discover(ctx, cfg, file.Global, clients)
	if err != nil {
		return nil, err
	}
	finder, zones := instances.NewFinder(c), instances.NewZones(c)
	return &cloud{
		Tagger:    instances.Tagger{Cluster: c},
		instances: instances.New(c, finder),
		zones:     zones,
		routes:    routes.New(c, finder),
		balancers: balancers.New(&lb.Env{
			Cluster: c,
			Groups:  secgroup.NewStore(c),
			Subnets: subnet.NewFinder(c, zones),
			Targets: target.NewPlanner(c, finder),
		}),
	}, nil
}

type cloud struct {
	instances.Tagger
	instances *instances.Instances
	zones     *instances.Zones
	routes    *routes.Routes
	balancers *balancers.Balancers
}

var (
	_ cloudprovider.InstanceTagger     = (*cloud)(nil)
	_ cloudprovider.LoadBalancerLister = (*balancers.Balancers)(nil)
)

func (c *cloud) Instances() cloudprovider.Instances                 { return c.instances }
func (c *cloud) Zones() (cloudprovider.Zones, bool)                 { return c.zones, true }
func (c *cloud) Routes() (cloudprovider.Routes, bool)               { return c.routes, true }
func (c *cloud) LoadBalancers() (cloudprovider.LoadBalancers, bool) { return c.balancers, true }
