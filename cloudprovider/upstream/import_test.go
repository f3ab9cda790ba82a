package upstream_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	kubefake "k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	k8scloud "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/api"
	k8sfake "k8s.io/cloud-provider/fake"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/cloudprovider/upstream"
	"github.com/isobar-k8s/isobar/fake/cluster"
)

// newFake gives upstream's own test provider, which knows node-1.
func newFake(v2 bool) *k8sfake.Cloud {
	return &k8sfake.Cloud{
		EnableInstancesV2: v2, ExistsByProviderID: true,
		ExtID:         map[types.NodeName]string{"node-1": "vm-1"},
		ProviderID:    map[types.NodeName]string{"node-1": "fake://vm-1"},
		InstanceTypes: map[types.NodeName]string{"fake://vm-1": "large", "": "large"},
		Addresses:     []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: "10.0.0.2"}},
		Zone:          k8scloud.Zone{FailureDomain: "north-a", Region: "north"},
		ExternalIP:    net.ParseIP("198.18.0.9"),
		RouteMap:      map[string]*k8sfake.Route{},
	}
}

func startImported(t *testing.T, cloud k8scloud.Interface, options ...cluster.Option) world {
	t.Helper()
	return start(t, append(options, cluster.WithNodes(1), withProvider(imported(cloud, upstream.ImportOptions{})))...)
}

func TestImportedProviderRunsUnderOurControllers(t *testing.T) {
	for name, v2 := range map[string]bool{"InstancesV2": true, "Instances and Zones": false} {
		t.Run(name, func(t *testing.T) {
			cloud := newFake(v2)
			w := startImported(t, cloud, cluster.WithRoutes())
			w.Expect(w.node("node-1")).To(And(
				HaveField("Spec.ProviderID", "fake://vm-1"),
				HaveField("Status.Addresses", ContainElement(cloud.Addresses[0])),
				HaveField("Labels", And(
					HaveKeyWithValue(v1.LabelTopologyZone, "north-a"), HaveKeyWithValue(v1.LabelTopologyRegion, "north"),
					HaveKeyWithValue(v1.LabelInstanceTypeStable, "large"))),
			))
			routes := func() ([]*k8scloud.Route, error) { return cloud.ListRoutes(w.ctx, "isobar") }
			w.Eventually(routes).Should(ConsistOf(HaveField("TargetNode", BeEquivalentTo("node-1"))))

			w.createService()
			w.Eventually(w.service).Should(HaveField("Status.LoadBalancer.Ingress", ConsistOf(HaveField("IP", "198.18.0.9"))))
			w.Advance(24 * time.Hour)
			w.Settle(t)
			w.deleteService()
			w.Expect(w.eventReasons()).NotTo(ContainElement("LoadBalancerDrifted"))

			w.StopManager(t)
			w.Expect(cloud.Calls).To(ContainElement("delete"))
			w.Expect(len(cloud.EnsureCalls)).To(BeNumerically(">", 1), "an audit ensures again")
			w.Expect(cloud.EnsureCalls[0].Hosts).To(ConsistOf(HaveField("Status.Capacity", Not(BeEmpty()))), "the provider gets whole Nodes")
		})
	}
}

// scripted is upstream's test provider with answers that a test can change
// while the controllers run.
type scripted struct {
	*k8sfake.Cloud
	gone, stopped atomic.Bool
	ensureErr     atomic.Pointer[error]
	ensures       atomic.Int32

	client     kubernetes.Interface
	namespaces corelisters.NamespaceLister
}

func (s *scripted) Initialize(clients k8scloud.ControllerClientBuilder, _ <-chan struct{}) {
	s.client = kubernetes.NewForConfigOrDie(clients.ConfigOrDie("scripted"))
}

func (s *scripted) SetInformers(factory informers.SharedInformerFactory) {
	s.namespaces = factory.Core().V1().Namespaces().Lister()
}

func (s *scripted) InstancesV2() (k8scloud.InstancesV2, bool)   { return s, true }
func (s *scripted) LoadBalancer() (k8scloud.LoadBalancer, bool) { return s, true }

func (s *scripted) InstanceExists(context.Context, *v1.Node) (bool, error) {
	return !s.gone.Load(), nil
}

func (s *scripted) InstanceShutdown(context.Context, *v1.Node) (bool, error) {
	return s.stopped.Load(), nil
}

func (s *scripted) InstanceMetadata(ctx context.Context, node *v1.Node) (*k8scloud.InstanceMetadata, error) {
	if s.stopped.Load() {
		return nil, k8scloud.InstanceNotFound
	}
	return s.Cloud.InstanceMetadata(ctx, node)
}

func (s *scripted) EnsureLoadBalancer(ctx context.Context, name string, svc *v1.Service, nodes []*v1.Node) (*v1.LoadBalancerStatus, error) {
	defer s.ensures.Add(1)
	if err := s.ensureErr.Load(); err != nil {
		return nil, *err
	}
	return s.Cloud.EnsureLoadBalancer(ctx, name, svc, nodes)
}

func TestImportedProviderGetsClientsAndFullCaches(t *testing.T) {
	cloud := &scripted{Cloud: newFake(true)}
	w := startImported(t, cloud)
	w.StopManager(t)
	w.Expect(cloud.namespaces.List(labels.Everything())).To(ContainElement(HaveField("Name", "kube-system")))
	w.Expect(cloud.client.CoreV1().Nodes().Get(w.ctx, "node-1", metav1.GetOptions{})).Error().NotTo(HaveOccurred())
}

func TestImportedInstanceIsTaintedWhileStoppedAndDeletedOnceGone(t *testing.T) {
	cloud := &scripted{Cloud: newFake(true)}
	w := startImported(t, cloud)
	cloud.stopped.Store(true)
	w.StopInstance(t, "node-1")
	w.Eventually(func() (*v1.Node, error) {
		w.Advance(time.Minute)
		return w.node("node-1")
	}).Should(haveTaint(api.TaintNodeShutdown))
	cloud.gone.Store(true)
	w.awaitNodeGone("node-1")
}

func TestImportedRetryErrorIsPending(t *testing.T) {
	cloud := &scripted{Cloud: newFake(true)}
	cloud.ensureErr.Store(new(fmt.Errorf("wrapped: %w", api.NewRetryError("provisioning", time.Minute))))
	w := startImported(t, cloud)
	w.createService()
	w.Eventually(w.eventReasons).Should(ContainElement("LoadBalancerPending"))
	w.Settle(t)
	cloud.ensureErr.Store(nil)
	w.Advance(time.Minute)
	w.Eventually(w.service).Should(haveIngress())
	w.Expect(w.eventReasons()).NotTo(ContainElement("SyncLoadBalancerFailed"))
}

func TestImportedImplementedElsewhereIsNoFailure(t *testing.T) {
	cloud := &scripted{Cloud: newFake(true)}
	cloud.ensureErr.Store(&k8scloud.ImplementedElsewhere)
	w := startImported(t, cloud)
	w.createService()
	w.Eventually(cloud.ensures.Load).ShouldNot(BeZero())
	w.Settle(t)
	w.Expect(w.service()).To(HaveField("Status", BeZero()))
	w.deleteService()
}

func offline() cloudprovider.Config {
	return cloudprovider.Config{Client: func(string) (kubernetes.Interface, error) { return kubefake.NewSimpleClientset(), nil }}
}

func TestImportedLookupTakesOnlyProofAsAbsence(t *testing.T) {
	errDown := errors.New("the cloud is down")
	noMetadata := func(context.Context, *v1.Node) (*k8scloud.InstanceMetadata, error) { return nil, nil }
	for name, test := range map[string]struct {
		cloud      *k8sfake.Cloud
		providerID string
		want       error
	}{
		"does not exist":        {&k8sfake.Cloud{EnableInstancesV2: true}, "fake://a", cloudprovider.InstanceNotFound},
		"has no ID":             {&k8sfake.Cloud{ExtIDErr: map[types.NodeName]error{"a": k8scloud.InstanceNotFound}}, "", cloudprovider.InstanceNotFound},
		"cannot be checked":     {&k8sfake.Cloud{EnableInstancesV2: true, ErrByProviderID: errDown}, "fake://a", errDown},
		"exists, no metadata":   {&k8sfake.Cloud{EnableInstancesV2: true, ExistsByProviderID: true, MetadataErr: k8scloud.InstanceNotFound}, "fake://a", k8scloud.InstanceNotFound},
		"of another provider":   {&k8sfake.Cloud{EnableInstancesV2: true}, "other://a", cloudprovider.ErrNotOurs},
		"is not to be managed":  {&k8sfake.Cloud{EnableInstancesV2: true, ExistsByProviderID: true, OverrideInstanceMetadata: noMetadata}, "fake://a", cloudprovider.ErrHandledElsewhere},
		"checks are not needed": {&k8sfake.Cloud{ErrByProviderID: k8scloud.NotImplemented, ErrShutdownByProviderID: k8scloud.NotImplemented}, "fake://a", nil},
	} {
		cloud, err := imported(test.cloud, upstream.ImportOptions{})(t.Context(), offline())
		if err != nil {
			t.Fatal(err)
		}
		got := cloud.Instances().Lookup(t.Context(), []cloudprovider.Node{{Name: "a", ProviderID: test.providerID}})[0].Err
		if !errors.Is(got, test.want) || errors.Is(got, cloudprovider.InstanceNotFound) != errors.Is(test.want, cloudprovider.InstanceNotFound) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}

// lateBloomer has load balancers only once it is initialised.
type lateBloomer struct{ *k8sfake.Cloud }

func (l lateBloomer) Initialize(k8scloud.ControllerClientBuilder, <-chan struct{}) {
	l.DisableLoadBalancers = false
}

func TestImportInitializesOnFirstUseUnlessAsked(t *testing.T) {
	g := NewWithT(t)
	for _, atOnce := range []bool{false, true} {
		provider := lateBloomer{newFake(true)}
		provider.DisableLoadBalancers = true
		cloud, err := imported(provider, upstream.ImportOptions{InitializeAtOnce: atOnce})(t.Context(), offline())
		g.Expect(err).NotTo(HaveOccurred())
		_, hasBalancers := cloud.LoadBalancers()
		g.Expect(hasBalancers).To(Equal(atOnce))
		err = cloud.Instances().Lookup(t.Context(), []cloudprovider.Node{{Name: "node-1"}})[0].Err
		if atOnce {
			g.Expect(err).NotTo(HaveOccurred())
		} else {
			g.Expect(cloudprovider.Remedy(err)).To(ContainSubstring("InitializeAtOnce"))
		}
	}
}
