package cluster

import (
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/engine"
)

// Option changes a cluster's defaults. Later options win, and the zero value
// changes nothing.
type Option struct {
	apply func(*engine.Config)
}

// WithCloud chooses the simulated cloud, such as aws.Cloud() from fake/aws.
func WithCloud(driver sim.Driver) Option {
	return Option{func(cfg *engine.Config) { cfg.Driver = driver }}
}

// WithNodes sets the number of instances to start with.
func WithNodes(count int) Option { return Option{func(cfg *engine.Config) { cfg.Nodes = count }} }

// WithZones sets the number of zones.
func WithZones(count int) Option { return Option{func(cfg *engine.Config) { cfg.Zones = count }} }

// Realistic gives the cloud its real rate limits, latencies and stale reads.
func Realistic() Option { return Option{func(cfg *engine.Config) { cfg.Realistic = true }} }

// WithControllers selects the controllers that run, as in "*", "-gc".
func WithControllers(selection ...string) Option {
	return Option{func(cfg *engine.Config) { cfg.Controllers = selection }}
}

// WithRoutes makes the cloud controllers keep a route to each Node's pod CIDR.
func WithRoutes() Option {
	return WithManager(func(opts *manager.Options) { opts.Network.ConfigureRoutes = true })
}

// WithManager changes the settings of the cloud controllers. The cluster sets
// their selection, clock and cloud config itself.
func WithManager(change func(*manager.Options)) Option {
	return Option{func(cfg *engine.Config) { change(&cfg.Manager) }}
}

// WrapProvider has the cloud controllers make their provider with the factory that
// wrap returns, so that a test can watch the provider or replace its answers.
func WrapProvider(wrap func(cloudprovider.Factory) cloudprovider.Factory) Option {
	return Option{func(cfg *engine.Config) { cfg.WrapProvider = wrap }}
}

// ExternalCCM starts no cloud controllers, so that the test can bring its own.
// The Nodes are then only registered when the cluster is returned.
func ExternalCCM() Option { return Option{func(cfg *engine.Config) { cfg.ExternalCCM = true }} }

// APIOnly leaves only the API server, as envtest has: no Nodes and no controllers.
func APIOnly() Option {
	return Option{func(cfg *engine.Config) { cfg.Nodes, cfg.Controllers, cfg.ExternalCCM = 0, nil, true }}
}

// Attach uses another API server. The cluster removes its Nodes there when it closes.
func Attach(config *rest.Config) Option {
	return Option{func(cfg *engine.Config) { cfg.Attach = config }}
}

// WithWebhookService sends the calls of the webhooks behind a Service to a
// local HOST:PORT. No container runs, so they are skipped otherwise.
func WithWebhookService(namespace, name, address string) Option {
	return Option{func(cfg *engine.Config) {
		if cfg.APIServer.WebhookServices == nil {
			cfg.APIServer.WebhookServices = map[types.NamespacedName]string{}
		}
		cfg.APIServer.WebhookServices[types.NamespacedName{Namespace: namespace, Name: name}] = address
	}}
}

// WithSchedulerPolicy chooses the scheduler's policy: "default", "affinity" or
// the path of a file.
func WithSchedulerPolicy(nameOrFile string) Option {
	return Option{func(cfg *engine.Config) { cfg.Workloads.SchedulerPolicy = nameOrFile }}
}

// WithStaticPods runs the Pod manifests of a folder on every Node, and follows
// changes to it. Each faulty manifest goes to warn, or to the logger if warn is
// nil; the others run.
func WithStaticPods(folder string, warn func(error)) Option {
	return Option{func(cfg *engine.Config) { cfg.Workloads.StaticPods, cfg.Workloads.Warn = folder, warn }}
}

// WithLogger takes the components' logs, which are dropped otherwise.
func WithLogger(logger logr.Logger) Option {
	return Option{func(cfg *engine.Config) { cfg.Logger = logger }}
}
