package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/isobar-k8s/isobar/controlplane/apiserver"
	"github.com/isobar-k8s/isobar/controlplane/builtin"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
	"github.com/isobar-k8s/isobar/controlplane/controllers/ipam"
	"github.com/isobar-k8s/isobar/fake/kubelet"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/internal/events"
	"github.com/isobar-k8s/isobar/internal/kubeproxy"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	connectTimeout  = 10 * time.Second
	teardownTimeout = time.Minute
)

// Cluster is a running cluster. Its methods are safe for concurrent use.
type Cluster struct {
	Clock *sim.Clock
	Cloud sim.Cloud
	Calls *sim.Calls
	Fleet *sim.Fleet

	cfg      Config
	cloudURL string
	// apiCalls holds the faults of API requests, which are not counted as calls.
	apiCalls *sim.Calls

	// server and its hints are nil when the cluster is attached to another.
	server *apiserver.Server
	hints  *builtin.Hints
	// stored counts the objects that server has written.
	stored atomic.Int64
	admin  *rest.Config
	// observer is for looking on, and no fault hits it.
	observer corev1.CoreV1Interface
	// internal and client are the components' own, and speak protobuf.
	internal  *rest.Config
	client    kubernetes.Interface
	informers informers.SharedInformerFactory

	proxy    *kubeproxy.Proxy
	kubelets *kubelet.Nodes
	builtin  loop.Group
	// onInstanceChange are told of each change to the fleet.
	onInstanceChange []func(nodeName string)
	managers         managerSlot

	// stops undo the start, last first.
	stops     []func() error
	closeOnce sync.Once
	closeErr  error
}

// Start returns once the Nodes are initialised or, without the node
// controller, registered. The context bounds only the start.
func Start(ctx context.Context, cfg Config) (*Cluster, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	clock := &sim.Clock{}
	c := &Cluster{cfg: cfg, Clock: clock, Calls: sim.NewCalls(clock), apiCalls: sim.NewCalls(clock)}
	for _, step := range []func(context.Context) error{c.startCloud, c.startAPI, c.startBuiltin, c.startCloudControllers, c.startNodes, c.startWorkloads} {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

// Close stops everything, and leaves no goroutine and no port.
func (c *Cluster) Close() error {
	c.closeOnce.Do(func() {
		c.ClearFaults()
		for _, stop := range slices.Backward(c.stops) {
			c.closeErr = errors.Join(c.closeErr, stop())
		}
	})
	return c.closeErr
}

// lifetime gives a component a context of its own, with the cluster's logger.
func (c *Cluster) lifetime() (context.Context, context.CancelFunc) {
	return context.WithCancel(klog.NewContext(context.Background(), c.cfg.Logger))
}

func (c *Cluster) startCloud(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("listen for the simulated cloud: %w", err)
	}
	c.cloudURL = "http://" + listener.Addr().String()
	c.Cloud, err = c.cfg.Driver(sim.World{
		URL: c.cloudURL, ClusterName: ClusterName, Zones: c.cfg.Zones, Realistic: c.cfg.Realistic, Clock: c.Clock, Calls: c.Calls,
		// No instance exists until the proxy does.
		Probe: func(nodeName string, probe sim.Probe) bool { return c.proxy.Probe(nodeName, probe) },
	})
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: c.Cloud, ReadHeaderTimeout: connectTimeout}
	go func() { _ = server.Serve(listener) }() // It ends only by Close.
	c.stops = append(c.stops, server.Close)
	c.Fleet = sim.NewFleet(c.Cloud, func(nodeName string) {
		for _, tell := range c.onInstanceChange {
			tell(nodeName)
		}
	})
	return nil
}

func (c *Cluster) startAPI(ctx context.Context) error {
	if c.admin = c.cfg.Attach; c.admin == nil {
		opts := c.cfg.APIServer
		opts.Middleware, opts.Logger = c.injectAPIFaults, c.cfg.Logger
		c.hints = &builtin.Hints{}
		opts.OnWrite = func(resource schema.GroupResource, object metav1.Object) {
			c.stored.Add(1)
			c.hints.Saw(resource, object)
		}
		server, err := apiserver.Start(ctx, opts)
		if err != nil {
			return fmt.Errorf("start the API server: %w", err)
		}
		c.server, c.admin = server, server.Config()
		c.stops = append(c.stops, server.Close)
	}

	c.internal = rest.CopyConfig(c.admin)
	c.internal.QPS, c.internal.ContentType, c.internal.DisableCompression = -1, runtime.ContentTypeProtobuf, true
	c.internal.UserAgent, c.internal.WarningHandler = "isobar", rest.NoWarnings{}
	client, err := kubernetes.NewForConfig(c.internal)
	if err != nil {
		return fmt.Errorf("make an API client: %w", err)
	}
	c.client = client
	observing := rest.CopyConfig(c.internal)
	observing.UserAgent = observerAgent
	if c.observer, err = corev1.NewForConfig(observing); err != nil {
		return fmt.Errorf("make an API client: %w", err)
	}
	if c.server != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := client.CoreV1().RESTClient().Get().Resource("nodes").Param("limit", "1").Do(ctx).Error(); err != nil {
		return fmt.Errorf("attach to %s: %w", c.admin.Host, err)
	}
	c.stops = append(c.stops, c.unregisterNodes)
	return nil
}

// unregisterNodes leaves no Node behind on an API server that is not ours.
func (c *Cluster) unregisterNodes() error {
	ctx, cancel := context.WithTimeout(context.Background(), teardownTimeout)
	defer cancel()
	instances := c.Fleet.List()
	errs := loop.Each(len(instances), 16, func(i int) error { return c.kubelets.Unregister(ctx, instances[i].NodeName) })
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return fmt.Errorf("remove the simulated Nodes: %w", errs[i])
	}
	return nil
}

func (c *Cluster) startBuiltin(ctx context.Context) error {
	lifetime, cancel := c.lifetime()
	var running sync.WaitGroup
	c.informers = informers.NewSharedInformerFactory(c.client, 0)
	c.stops = append(c.stops, func() error {
		cancel()
		running.Wait()
		c.informers.Shutdown()
		return nil
	})

	c.informers.Core().V1().Nodes().Informer()
	c.kubelets = kubelet.NewNodes(c.client, c.Fleet.Get)
	c.onInstanceChange = append(c.onInstanceChange, c.kubelets.InstanceChanged)
	c.proxy = kubeproxy.New(c.informers)
	podCIDRs, err := c.newPodCIDRs(lifetime)
	c.builtin = slices.Concat(loop.Group{c.kubelets}, podCIDRs)
	if err != nil {
		c.builtin.Discard()
		return err
	}

	c.informers.StartWithContext(lifetime)
	if err := c.informers.WaitForCacheSyncWithContext(klog.NewContext(ctx, c.cfg.Logger)).AsError(); err != nil {
		c.builtin.Discard()
		return fmt.Errorf("fill the caches: %w", err)
	}
	early := c.builtin // The workloads join it later.
	running.Go(func() { early.Run(lifetime) })
	return nil
}

// newPodCIDRs stands in for kube-controller-manager, unless the cloud
// controllers are asked to allocate.
func (c *Cluster) newPodCIDRs(ctx context.Context) (loop.Group, error) {
	network := c.cfg.Manager.Network
	if !c.cfg.runs(podCIDRController) || network.AllocateNodeCIDRs {
		return nil, nil
	}
	if len(network.ClusterCIDRs) == 0 {
		return nil, fmt.Errorf("the controller %s needs a cluster CIDR, such as %s", podCIDRController, PodCIDR)
	}
	ranges := []ipam.Range{{CIDR: network.ClusterCIDRs[0], NodeBits: network.NodeBitsIPv4}}
	allocator, err := ipam.NewRanges(ranges, nil, c.informers.Core().V1().Nodes().Lister())
	if err != nil {
		return nil, err
	}
	controller, err := ipam.New(controllers.Env{
		Client: c.client, Informers: c.informers, Clock: c.Clock, Events: events.NewRecorder(ctx, c.client, "cidrAllocator"),
	}, allocator)
	return loop.Group{controller}, err
}

func (c *Cluster) startNodes(ctx context.Context) error {
	instances, err := c.launch(c.cfg.Nodes, sim.InstanceSpec{})
	if err != nil {
		return err
	}
	return c.awaitNodes(ctx, instances, func(node *v1.Node) bool { return !c.cfg.initializesNodes() || initialized(node) })
}

// Config gives an administrator's way into the API server.
func (c *Cluster) Config() *rest.Config { return rest.CopyConfig(c.admin) }

// ConfigFor gives the way in of a user who has only the rights that roles grant.
func (c *Cluster) ConfigFor(user string, groups ...string) (*rest.Config, error) {
	if c.server == nil {
		return nil, errors.New("users cannot be added to an attached API server")
	}
	return c.server.ConfigFor(user, groups...)
}
