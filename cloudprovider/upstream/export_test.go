package upstream_test

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/rest"
	k8scloud "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/api"
	"k8s.io/cloud-provider/app/config"
	"k8s.io/cloud-provider/controllers/node"
	"k8s.io/cloud-provider/controllers/nodelifecycle"
	"k8s.io/cloud-provider/controllers/route"
	"k8s.io/cloud-provider/controllers/service"
	servicehelpers "k8s.io/cloud-provider/service/helpers"
	"k8s.io/component-base/featuregate"
	metrics "k8s.io/component-base/metrics/prometheus/controllers"
	"k8s.io/controller-manager/pkg/clientbuilder"
	_ "k8s.io/controller-manager/pkg/features/register"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/cloudprovider/upstream"
	"github.com/isobar-k8s/isobar/fake/cluster"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	ownFinalizer = "example.com/load-balancer"
	period       = 50 * time.Millisecond
)

// demanding is the fake provider with a finalizer of its own, and with plans
// that a test can change.
type demanding struct {
	cloudprovider.Interface
	edit func(*cloudprovider.Plan) error
}

type demandingBalancers struct {
	cloudprovider.LoadBalancers
	edit func(*cloudprovider.Plan) error
}

func (d demanding) LoadBalancers() (cloudprovider.LoadBalancers, bool) {
	balancers, ok := d.Interface.LoadBalancers()
	return demandingBalancers{balancers, d.edit}, ok
}

func (demandingBalancers) Traits() cloudprovider.LoadBalancerTraits {
	return cloudprovider.LoadBalancerTraits{Finalizers: []string{ownFinalizer}, CreateWindow: time.Hour}
}

func (d demandingBalancers) Plan(ctx context.Context, svc *v1.Service, nodes []cloudprovider.Node) (*cloudprovider.Plan, error) {
	plan, err := d.LoadBalancers.Plan(ctx, svc, nodes)
	if err != nil {
		return nil, err
	}
	plan.Finalizers = []string{ownFinalizer}
	return plan, d.edit(plan)
}

func unedited(*cloudprovider.Plan) error { return nil }

func (w world) export(edit func(*cloudprovider.Plan) error, clock *sim.Clock) k8scloud.Interface {
	access := w.Cloud().Access()
	cloud, err := upstream.Export(w.ctx, func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
		cloud, err := access.Factory(ctx, cfg)
		return demanding{cloud, edit}, err
	}, upstream.ExportOptions{
		Name: access.Provider, ClusterName: "isobar", File: access.Config, Clock: clock,
		Clients: clientbuilder.SimpleControllerClientBuilder{ClientConfig: w.Config()},
	})
	w.Expect(err).NotTo(HaveOccurred())
	return cloud
}

// startExported runs upstream's four controllers on the fake provider.
func startExported(t *testing.T, edit func(*cloudprovider.Plan) error) world {
	t.Helper()
	w := start(t, cluster.ExternalCCM())
	cloud, client := w.export(edit, &sim.Clock{}), w.Client()
	factory := informers.NewSharedInformerFactory(client, 0)
	cloud.(k8scloud.InformerUser).SetInformers(factory)

	nodes := factory.Core().V1().Nodes()
	routes, _ := cloud.Routes()
	_, podCIDRs, _ := net.ParseCIDR("100.96.0.0/11")
	nodeController, nodeErr := node.NewCloudNodeController(nodes, client, cloud, period, 1, 1)
	lifecycle, lifecycleErr := nodelifecycle.NewCloudNodeLifecycleController(nodes, client, cloud, period, 1)
	services, serviceErr := service.New(cloud, client, factory.Core().V1().Services(), nodes, "isobar", featuregate.NewFeatureGate())
	router, routeErr := route.New(routes, client, nodes, "isobar", []*net.IPNet{podCIDRs})
	w.Expect(errors.Join(nodeErr, lifecycleErr, serviceErr, routeErr)).To(Succeed())

	factory.StartWithContext(w.ctx)
	counts := metrics.NewControllerManagerMetrics("test")
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { nodeController.RunWithContext(w.ctx, counts) })
	running.Go(func() { lifecycle.Run(w.ctx, counts) })
	running.Go(func() { services.Run(w.ctx, 1, counts) })
	running.Go(func() { router.Run(w.ctx, period, counts) })
	for _, instance := range w.Instances() {
		w.Eventually(w.node).WithArguments(instance.NodeName).ShouldNot(haveTaint(cloudprovider.UninitializedTaint))
	}
	return w
}

func (w world) backends() []sim.Backend {
	var all []sim.Backend
	for _, lb := range w.Cloud().LoadBalancers() {
		all = append(all, lb.Backends...)
	}
	return all
}

func TestExportedProviderRunsUnderUpstreamsControllers(t *testing.T) {
	w := startExported(t, func(plan *cloudprovider.Plan) error {
		plan.Warn("Expensive", "this costs money")
		return nil
	})
	w.Eventually(w.node).WithArguments("node-1").Should(And(
		HaveField("Spec.ProviderID", "fake://fake-1a/vm-00001"),
		HaveField("Labels", HaveKeyWithValue(v1.LabelTopologyRegion, "fake-1")),
		HaveField("Status.Conditions", ContainElement(HaveField("Reason", "RouteCreated"))),
	))
	w.createService()
	w.Eventually(w.service).Should(And(haveIngress(), HaveField("Finalizers", ConsistOf(servicehelpers.LoadBalancerCleanupFinalizer, ownFinalizer))))
	w.Eventually(w.backends).Should(HaveLen(3))
	w.Eventually(w.eventReasons).Should(ContainElement("Expensive"))

	w.StopInstance(t, "node-2")
	w.Eventually(w.node).WithArguments("node-2").Should(haveTaint(api.TaintNodeShutdown))
	w.TerminateInstance(t, "node-3")
	w.awaitNodeGone("node-3")
	w.Eventually(w.backends).Should(HaveLen(2))

	w.deleteService()
	w.Eventually(func() []sim.Resource { return w.Leaks(t) }).Should(BeEmpty())
}

func TestExportedPendingAndRecheckComeBackOnTime(t *testing.T) {
	var plans atomic.Int32
	w := startExported(t, func(plan *cloudprovider.Plan) error {
		// Upstream's own back-off would need minutes for this many turns.
		if plans.Add(1) <= 5 {
			return cloudprovider.Pending(time.Millisecond, errors.New("provisioning"))
		}
		plan.RecheckAfter(period)
		return nil
	})
	w.createService()
	w.Eventually(w.service).Should(haveIngress())
	w.Eventually(plans.Load).Should(BeNumerically(">", 10))
}

func TestExportedHandledElsewhereIsNoFailure(t *testing.T) {
	w := startExported(t, func(*cloudprovider.Plan) error { return cloudprovider.Refused(cloudprovider.ErrHandledElsewhere) })
	w.createService()
	w.Eventually(w.service).Should(HaveField("Finalizers", ContainElement(servicehelpers.LoadBalancerCleanupFinalizer)))
	w.deleteService()
	w.Eventually(w.eventReasons).Should(ContainElement("DeletedLoadBalancer"))
	w.Expect(w.eventReasons()).NotTo(ContainElement("SyncLoadBalancerFailed"))
}

func TestExportedInstancesSpareForeignAndUnreachableNodes(t *testing.T) {
	w := start(t)
	instances, _ := w.export(unedited, &sim.Clock{}).InstancesV2()
	withID := func(id string) *v1.Node { return &v1.Node{Spec: v1.NodeSpec{ProviderID: id}} }
	w.Expect(instances.InstanceExists(w.ctx, withID("other://a"))).To(BeTrue())
	w.Expect(instances.InstanceExists(w.ctx, withID("fake://fake-1a/vm-99999"))).To(BeFalse())
	_, err := instances.InstanceMetadata(w.ctx, withID("fake://fake-1a/vm-99999"))
	w.Expect(err).To(BeIdenticalTo(k8scloud.InstanceNotFound))
	w.LoseZone(t, "fake-1a")
	w.Expect(instances.InstanceExists(w.ctx, withID("fake://fake-1a/vm-00001"))).Error().To(MatchError(ContainSubstring("does not answer")))
}

func TestExportedDeletionWaitsOutAnUnansweredCreate(t *testing.T) {
	w, clock := start(t, cluster.ExternalCCM()), &sim.Clock{}
	balancer, _ := w.export(unedited, clock).LoadBalancer()
	w.createService()
	current := func() *v1.Service {
		svc, err := w.service()
		w.Expect(err).NotTo(HaveOccurred())
		return svc
	}
	w.AddFault(t, sim.Fault{Call: "CreateLoadBalancer", Error: "Unavailable"})
	w.Expect(balancer.EnsureLoadBalancer(w.ctx, "", current(), nil)).Error().To(HaveOccurred())
	w.Expect(balancer.EnsureLoadBalancerDeleted(w.ctx, "", current())).To(BeAssignableToTypeOf(&api.RetryError{}))

	// Another controller's finalizer arrives after the adapter's copy was made.
	stale, fresh := current(), current()
	w.Expect(stale.Finalizers).To(ConsistOf(ownFinalizer))
	fresh.Finalizers = append(fresh.Finalizers, "example.com/other")
	w.Expect(w.Client().CoreV1().Services("default").Update(w.ctx, fresh, metav1.UpdateOptions{})).Error().NotTo(HaveOccurred())
	clock.Advance(time.Hour)
	w.Expect(balancer.EnsureLoadBalancerDeleted(w.ctx, "", stale)).To(Succeed())
	w.Expect(current().Finalizers).To(ConsistOf("example.com/other"))

	w.ResetCalls()
	w.Expect(balancer.UpdateLoadBalancer(w.ctx, "", stale, nil)).To(Succeed())
	w.Expect(w.Calls().Writes).To(BeZero(), "a late update must not make anything again")
}

func TestExportedProviderCanActAsTheManagerItself(t *testing.T) {
	w := start(t, cluster.ExternalCCM())
	flags := &config.Config{
		Kubeconfig:    w.Config(),
		ClientBuilder: clientbuilder.NewDynamicClientBuilder(rest.AnonymousClientConfig(w.Config()), w.Client().CoreV1(), metav1.NamespaceSystem),
	}
	var given cloudprovider.Config
	factory := func(ctx context.Context, cfg cloudprovider.Config) (cloudprovider.Interface, error) {
		given = cfg
		return w.Cloud().Access().Factory(ctx, cfg)
	}
	file := &flags.ComponentConfig.KubeCloudShared.CloudProvider.CloudConfigFile
	*file = filepath.Join(t.TempDir(), "missing.conf")
	w.Expect(upstream.ExportConfigured(w.ctx, factory, flags.Complete())).Error().To(MatchError(ContainSubstring("--cloud-config: open " + *file)))
	*file = w.CloudConfig(t)
	w.Expect(upstream.ExportConfigured(w.ctx, factory, flags.Complete())).Error().NotTo(HaveOccurred())

	listSecrets := func(serviceAccount string) error {
		client, err := given.Client(serviceAccount)
		w.Expect(err).NotTo(HaveOccurred())
		_, err = client.CoreV1().Secrets(metav1.NamespaceSystem).List(w.ctx, metav1.ListOptions{})
		return err
	}
	w.Expect(listSecrets("")).To(Succeed())
	w.Expect(listSecrets("route-controller")).To(Satisfy(apierrors.IsForbidden))
}
