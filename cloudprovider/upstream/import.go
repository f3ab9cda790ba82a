package upstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/spf13/pflag"
	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	k8scloud "k8s.io/cloud-provider"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

const defaultCreateWindow = 30 * time.Second

// ImportOptions say what upstream's interface cannot.
type ImportOptions struct {
	// Classes are the values of spec.loadBalancerClass to serve, besides none.
	Classes []string
	// CreateWindow is [cloudprovider.LoadBalancerTraits.CreateWindow]. By default
	// it is 30 seconds.
	CreateWindow time.Duration
	// AllowUntaggedCloud accepts a provider whose HasClusterID is false.
	AllowUntaggedCloud bool
	// InitializeAtOnce is for a provider that knows its capabilities only after
	// Initialize. Whatever Initialize starts then runs on standbys too.
	InitializeAtOnce bool
}

// Register makes a provider of upstream's registry a choice for Isobar's
// --cloud-provider, under the same name.
func Register(name string, opts ImportOptions) {
	factory := Import(func(config io.Reader) (k8scloud.Interface, error) {
		cloud, err := k8scloud.GetCloudProvider(name, config)
		if cloud == nil && err == nil {
			return nil, fmt.Errorf("k8s.io/cloud-provider has no provider %q; import the package that registers it", name)
		}
		return cloud, err
	}, opts)
	cloudprovider.Register(cloudprovider.Provider{Name: name, Setup: func(*pflag.FlagSet) cloudprovider.Factory { return factory }})
}

// Import gives the factory of an upstream provider, which may have InstancesV2
// or the older Instances and Zones.
//
// Initialize and SetInformers are called when the provider is first asked
// something, so a standby never calls them. Upstream's interface cannot tell
// what an ensure or a deletion would do, so each is one blind change.
func Import(factory k8scloud.Factory, opts ImportOptions) cloudprovider.Factory {
	opts.CreateWindow = cmp.Or(opts.CreateWindow, defaultCreateWindow)
	return func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
		// Providers take a nil reader to mean that there is no file.
		var file io.Reader
		if cfg.FileName != "" {
			file = bytes.NewReader(cfg.File)
		}
		cloud, err := factory(file)
		if err != nil {
			return nil, err
		}
		if !cloud.HasClusterID() && !opts.AllowUntaggedCloud {
			return nil, cloudprovider.WithRemedy(errors.New("the provider found no cluster ID"), "tag the cluster's resources, or set AllowUntaggedCloud")
		}
		client, err := cfg.Client("")
		if err != nil {
			return nil, fmt.Errorf("make an API client: %w", err)
		}
		c := &imported{cloud: cloud, cfg: cfg, opts: opts, informers: informers.NewSharedInformerFactory(client, 0), started: make(chan struct{})}
		c.nodes = c.informers.Core().V1().Nodes().Lister()
		initialize := sync.OnceFunc(func() { cloud.Initialize(clientBuilder{cfg}, ctx.Done()) })
		if opts.InitializeAtOnce {
			initialize()
		}
		c.offers = capabilitiesOf(cloud)
		c.start = sync.OnceFunc(func() {
			go func() {
				defer close(c.started)
				initialize()
				c.startErr = c.startInformers(ctx)
			}()
		})
		return c, nil
	}
}

// imported is an upstream provider behind Isobar's interface.
type imported struct {
	cloud     k8scloud.Interface
	cfg       cloudprovider.Config
	opts      ImportOptions
	offers    capabilities
	informers informers.SharedInformerFactory
	nodes     corelisters.NodeLister

	start func()
	// startErr is set before started is closed.
	started  chan struct{}
	startErr error
	// schemes holds those of the provider IDs that the provider has recognised.
	schemes sync.Map
}

type capabilities struct{ loadBalancers, routes bool }

func capabilitiesOf(cloud k8scloud.Interface) (c capabilities) {
	_, c.loadBalancers = cloud.LoadBalancer()
	_, c.routes = cloud.Routes()
	return c
}

func (c *imported) startInformers(ctx context.Context) error {
	if capabilitiesOf(c.cloud) != c.offers {
		return cloudprovider.WithRemedy(errors.New("the provider's capabilities changed when it was initialised"), "set InitializeAtOnce")
	}
	if user, ok := c.cloud.(k8scloud.InformerUser); ok {
		user.SetInformers(c.informers)
	}
	c.informers.StartWithContext(ctx)
	if err := c.informers.WaitForCacheSyncWithContext(ctx).AsError(); err != nil {
		return fmt.Errorf("fill the provider's caches: %w", err)
	}
	return nil
}

// ready returns once the provider is initialised and its caches are full.
func (c *imported) ready(ctx context.Context) error {
	c.start()
	select {
	case <-c.started:
		return c.startErr
	case <-ctx.Done():
		return fmt.Errorf("wait for the provider to initialise and fill its caches: %w", ctx.Err())
	}
}

func (c *imported) Instances() cloudprovider.Instances { return importedInstances{c} }
func (c *imported) Zones() (cloudprovider.Zones, bool) { return nil, false }

func (c *imported) LoadBalancers() (cloudprovider.LoadBalancers, bool) {
	return importedBalancers{c}, c.offers.loadBalancers
}

func (c *imported) Routes() (cloudprovider.Routes, bool) { return importedRoutes{c}, c.offers.routes }

// apiNode gives the whole Node, since an upstream provider may read any field.
// The controller's own view wins, because the two caches can be at odds.
func (c *imported) apiNode(node cloudprovider.Node) *v1.Node {
	var whole v1.Node
	if cached, err := c.nodes.Get(node.Name); err == nil && cached.UID == node.UID {
		whole = *cached
	} else if node.Initializing {
		whole.Spec.Taints = []v1.Taint{{Key: cloudprovider.UninitializedTaint, Value: "true", Effect: v1.TaintEffectNoSchedule}}
	}
	whole.Name, whole.UID, whole.Labels, whole.Annotations = node.Name, node.UID, node.Labels, node.Annotations
	whole.Spec.ProviderID, whole.Status.Addresses, whole.Status.NodeInfo.BootID = node.ProviderID, node.Addresses, node.BootID
	return &whole
}

// clientBuilder implements [k8scloud.ControllerClientBuilder].
type clientBuilder struct{ cfg cloudprovider.Config }

func (b clientBuilder) Config(name string) (*rest.Config, error)         { return b.cfg.ClientConfig(name) }
func (b clientBuilder) Client(name string) (kubernetes.Interface, error) { return b.cfg.Client(name) }
func (b clientBuilder) ConfigOrDie(name string) *rest.Config             { return orDie(b.Config(name)) }
func (b clientBuilder) ClientOrDie(name string) kubernetes.Interface     { return orDie(b.Client(name)) }

func orDie[T any](value T, err error) T {
	if err != nil {
		panic(fmt.Errorf("the provider cannot do without a cluster client: %w", err))
	}
	return value
}
