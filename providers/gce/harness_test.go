package gce_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/oauth2"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/yaml"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
	"github.com/isobar-k8s/isobar/fake/sim/simtest"
	"github.com/isobar-k8s/isobar/providers/gce"
)

const (
	clusterID = "0123456789abcdef"
	regional  = "regions/" + simgce.Region + "/"
)

// role gives the documented permissions, which every test runs under.
var role = sync.OnceValue(func() []string {
	var role struct{ IncludedPermissions []string }
	file, err := os.ReadFile("../../deploy/iam/gce.yaml")
	if err := errors.Join(err, yaml.Unmarshal(file, &role)); err != nil {
		panic(err)
	}
	return role.IncludedPermissions
})

// roleWithout drops the permissions that end in any of the suffixes.
func roleWithout(suffixes ...string) []string {
	return slices.DeleteFunc(slices.Clone(role()), func(permission string) bool {
		return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(permission, suffix) })
	})
}

// world is a simulated cloud with the provider, and stands in for its controllers.
type world struct {
	*WithT
	t     *testing.T
	cloud *simtest.Cloud
	sim   *simgce.Simulator
	kube  *kubefake.Clientset
	nodes []cloudprovider.Node

	options gce.Options
	// ctx lasts until the provider crashes or restarts.
	ctx      context.Context
	crash    context.CancelFunc
	provider cloudprovider.Interface
	lbs      cloudprovider.LoadBalancers
}

// newCloud gives a world with no Nodes and no provider yet.
func newCloud(t *testing.T, options ...simgce.Option) *world {
	t.Helper()
	cloud := simtest.Start(t, simgce.Cloud(append([]simgce.Option{simgce.Permissions(role()...)}, options...)...))
	w := &world{WithT: NewWithT(t), t: t, cloud: cloud, sim: simgce.From(cloud.Cloud), crash: func() {}}
	w.kube = kubefake.NewSimpleClientset(&v1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "ingress-uid"},
		Data:       map[string]string{"uid": "unused", "provider-uid": clusterID},
	})
	w.options = gce.Options{APIEndpoint: cloud.URL, MetadataEndpoint: cloud.URL, Credentials: w.sim.ControllerCredentials(), Unpaced: true}
	return w
}

// newWorld gives a running provider and a Node in each of three zones.
func newWorld(t *testing.T, options ...simgce.Option) *world {
	t.Helper()
	w := newCloud(t, options...)
	w.restart()
	w.addNodes(3, "")
	return w
}

func (w *world) config() cloudprovider.Config {
	cfg := w.cloud.ProviderConfig()
	cfg.Client = func(string) (kubernetes.Interface, error) { return w.kube, nil }
	return cfg
}

func (w *world) start() (err error) {
	w.crash()
	w.ctx, w.crash = context.WithCancel(w.t.Context())
	if w.provider, err = gce.New(w.ctx, w.config(), w.options); err == nil {
		w.lbs, _ = w.provider.LoadBalancers()
	}
	return err
}

// restart replaces the provider with one that remembers nothing.
func (w *world) restart() {
	w.t.Helper()
	w.Expect(w.start()).To(Succeed())
}

func (w *world) addNodes(count int, zone string) []cloudprovider.Node {
	w.t.Helper()
	added := make([]cloudprovider.Node, count)
	for i := range added {
		vm, err := w.cloud.Fleet.Add(sim.InstanceSpec{Zone: zone})
		w.Expect(err).NotTo(HaveOccurred())
		added[i] = cloudprovider.Node{Name: vm.NodeName, UID: uuid.NewUUID(), ProviderID: fmt.Sprintf("gce://%s/%s/%s", simgce.Project, vm.Zone, vm.ID)}
	}
	w.nodes = append(w.nodes, added...)
	slices.SortFunc(w.nodes, func(a, b cloudprovider.Node) int { return strings.Compare(a.Name, b.Name) })
	return added
}

// edit changes a Service.
type edit func(*v1.Service)

func service(edits ...edit) *v1.Service {
	svc := &v1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: uuid.NewUUID(), Annotations: map[string]string{}},
		Spec:       v1.ServiceSpec{Type: v1.ServiceTypeLoadBalancer},
	}
	return edited(edited(svc, tcp(80)), edits...)
}

func edited(svc *v1.Service, edits ...edit) *v1.Service {
	for _, change := range edits {
		change(svc)
	}
	return svc
}

func annotated(key, value string) edit { return func(svc *v1.Service) { svc.Annotations[key] = value } }
func atIP(ip string) edit              { return func(svc *v1.Service) { svc.Spec.LoadBalancerIP = ip } }
func from(ranges ...string) edit {
	return func(svc *v1.Service) { svc.Spec.LoadBalancerSourceRanges = ranges }
}

func tcp(ports ...int32) edit {
	return func(svc *v1.Service) {
		svc.Spec.Ports = nil
		for _, port := range ports {
			svc.Spec.Ports = append(svc.Spec.Ports, v1.ServicePort{Port: port, Protocol: v1.ProtocolTCP})
		}
	}
}

var (
	external    = annotated("networking.gke.io/load-balancer-type", "External")
	internal    = annotated("networking.gke.io/load-balancer-type", "Internal")
	schemes     = map[string]edit{"external": external, "internal": internal}
	sharing     = annotated("cloud.google.com/load-balancer-backend-share", "true")
	notSharing  = annotated("cloud.google.com/load-balancer-backend-share", "false")
	standard    = annotated("cloud.google.com/network-tier", "Standard")
	spareSubnet = annotated("networking.gke.io/internal-load-balancer-subnet", simgce.SpareSubnetwork)
)

func withUDP(svc *v1.Service) {
	svc.Spec.Ports = append(svc.Spec.Ports, v1.ServicePort{Port: 53, Protocol: v1.ProtocolUDP})
}
func onlyUDP(svc *v1.Service) { edited(svc, tcp(), withUDP) }
func sticky(svc *v1.Service)  { svc.Spec.SessionAffinity = v1.ServiceAffinityClientIP }
func local(svc *v1.Service) {
	svc.Spec.ExternalTrafficPolicy, svc.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyLocal, 31000
}
func clusterWide(svc *v1.Service) {
	svc.Spec.ExternalTrafficPolicy, svc.Spec.HealthCheckNodePort = v1.ServiceExternalTrafficPolicyCluster, 0
}

func onBothSchemes(t *testing.T, test func(t *testing.T, scheme edit)) {
	for name, scheme := range schemes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, scheme)
		})
	}
}

// sync makes and applies one plan, and stores finalizers and status as the
// controller does.
func (w *world) sync(svc *v1.Service) (*cloudprovider.Plan, error) {
	plan, err := w.lbs.Plan(w.ctx, svc, w.nodes)
	if err != nil {
		return nil, err
	}
	svc.Finalizers = append(svc.Finalizers, plan.Finalizers...)
	if err := plan.Apply(w.ctx); err != nil {
		return plan, err
	}
	svc.Finalizers, svc.Status.LoadBalancer = plan.Finalizers, plan.Status()
	return plan, nil
}

// ensure requires that one plan converges the Service.
func (w *world) ensure(svc *v1.Service) *v1.Service {
	w.t.Helper()
	w.Expect(w.sync(svc)).NotTo(BeNil())
	w.Expect(w.changes(svc)).To(BeEmpty())
	return svc
}

func (w *world) changes(svc *v1.Service) []string {
	w.t.Helper()
	plan, err := w.lbs.Plan(w.ctx, svc, w.nodes)
	w.Expect(err).NotTo(HaveOccurred())
	return texts(plan.Changes())
}

func texts(changes []*cloudprovider.Change) []string {
	var lines []string
	for _, change := range changes {
		lines = append(lines, change.String())
	}
	return lines
}

func (w *world) apply(plan *cloudprovider.Plan, err error) error {
	if err != nil {
		return err
	}
	return plan.Apply(w.ctx)
}

func (w *world) syncBackends(svc *v1.Service) error {
	return w.apply(w.lbs.PlanBackends(w.ctx, svc, w.nodes))
}
func (w *world) remove(svc *v1.Service) error { return w.apply(w.lbs.PlanDelete(w.ctx, svc)) }

// each runs a step for all the Services at once.
func (w *world) each(services []*v1.Service, step func(*v1.Service) error) {
	w.t.Helper()
	errs := make([]error, len(services))
	var running sync.WaitGroup
	for i, svc := range services {
		running.Go(func() { errs[i] = step(svc) })
	}
	running.Wait()
	w.Expect(errors.Join(errs...)).To(Succeed())
}

func (w *world) syncOnly(svc *v1.Service) error {
	_, err := w.sync(svc)
	return err
}

func ipOf(svc *v1.Service) string { return svc.Status.LoadBalancer.Ingress[0].IP }

func (w *world) trace(svc *v1.Service, port v1.ServicePort, client string) sim.Trace {
	return w.cloud.Trace(sim.Packet{From: netip.MustParseAddr(client), Address: ipOf(svc), Port: port.Port, Protocol: port.Protocol})
}

// expectServing requires that every port leads to exactly these Nodes, all healthy.
func (w *world) expectServing(svc *v1.Service, nodes []cloudprovider.Node) {
	w.t.Helper()
	var backends []sim.Backend
	for _, node := range nodes {
		backends = append(backends, sim.Backend{NodeName: node.Name, Healthy: true})
	}
	w.Expect(w.cloud.LoadBalancers()).To(ContainElement(And(HaveField("Address", ipOf(svc)), HaveField("Backends", ConsistOf(backends)))))
	for _, port := range svc.Spec.Ports {
		w.Expect(w.trace(svc, port, "10.128.9.9").Err()).To(Succeed())
	}
}

func (w *world) expectNoLeaks(services ...*v1.Service) {
	w.t.Helper()
	live := sim.Live{Services: services}
	for _, node := range w.nodes {
		live.Nodes = append(live.Nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}})
	}
	w.Expect(w.cloud.Leaks(live)).To(BeEmpty())
}

func (w *world) fault(fault sim.Fault) {
	w.t.Helper()
	w.Expect(w.cloud.Calls.AddFault(fault)).To(Succeed())
}

// calls counts what a step sends.
func (w *world) calls(step func()) sim.Counts {
	w.cloud.Calls.Reset()
	step()
	return w.cloud.Calls.Reset()
}

// byHand calls the API as the project's owner, at a path under the project.
func (w *world) byHand(method, path, body string) map[string]any {
	w.t.Helper()
	return w.inProject(simgce.Project, method, path, body)
}

func (w *world) inProject(project, method, path, body string) map[string]any {
	w.t.Helper()
	url := w.cloud.URL + "/compute/v1/projects/" + project + "/" + path
	request, err := http.NewRequestWithContext(w.t.Context(), method, url, strings.NewReader(body))
	w.Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := oauth2.NewClient(w.t.Context(), w.sim.OwnerCredentials()).Do(request)
	w.Expect(err).NotTo(HaveOccurred())
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	w.Expect(response.StatusCode, err).To(Equal(http.StatusOK), string(text))
	var answer map[string]any
	w.Expect(json.Unmarshal(text, &answer)).To(Succeed())
	w.Expect(answer).NotTo(HaveKey("error"))
	return answer
}

func (w *world) get(path string) map[string]any {
	w.t.Helper()
	return w.byHand(http.MethodGet, path, "")
}

// names lists a collection.
func (w *world) names(collection string) []string {
	w.t.Helper()
	items, _ := w.get(collection)["items"].([]any)
	var names []string
	for _, item := range items {
		names = append(names, item.(map[string]any)["name"].(string))
	}
	return names
}

// reserve makes a user's address and gives its IP.
func (w *world) reserve(name, fields string) string {
	w.t.Helper()
	w.byHand(http.MethodPost, regional+"addresses", fmt.Sprintf(`{"name":%q%s}`, name, fields))
	return w.get(regional + "addresses/" + name)["address"].(string)
}

// advises matches an error by its text and its remedy.
func advises(cause, remedy string) OmegaMatcher {
	return And(MatchError(ContainSubstring(cause)), Not(MatchError(ContainSubstring("\n"))), WithTransform(cloudprovider.Remedy, ContainSubstring(remedy)))
}
