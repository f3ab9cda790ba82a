//go:build peers

// Package gce_test runs upstream's GCE controller manager on the simulator, and
// has Isobar take over what it built.
package gce_test

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/isobar-k8s/isobar/internal/engine"
)

const (
	upstreamProgram = "cloud-provider-gcp"
	// insider is a client in the cloud's network, which reaches both schemes.
	insider = "10.128.200.1"
)

// managerFlags are the same for upstream and for Isobar.
func managerFlags(kubeconfig, cloudConfig string) []string {
	return []string{
		"--cloud-provider=gce", "--kubeconfig=" + kubeconfig, "--cloud-config=" + cloudConfig,
		"--cluster-name=" + engine.ClusterName, "--leader-elect=false", "--bind-address=127.0.0.1", "--secure-port=0",
		"--allocate-node-cidrs", "--configure-cloud-routes", "--cluster-cidr=" + engine.PodCIDR,
		// Upstream sleeps for a second on every operation, so it gets a worker per Service.
		"--concurrent-service-syncs=10", "--route-reconciliation-period=1s", "--node-monitor-period=1s",
	}
}

// user works on a cluster through its API server.
type user struct {
	*WithT
	t      *testing.T
	client kubernetes.Interface
}

func newUser(t *testing.T, client kubernetes.Interface) user {
	g := NewWithT(t)
	g.SetDefaultEventuallyTimeout(time.Minute)
	g.SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	return user{WithT: g, t: t, client: client}
}

// newService gives a load balancer for the Pods that deploy makes.
func newService(scheme string, policy v1.ServiceExternalTrafficPolicy) *v1.Service {
	return &v1.Service{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "web-",
			Annotations:  map[string]string{"networking.gke.io/load-balancer-type": scheme},
		},
		Spec: v1.ServiceSpec{
			Type: v1.ServiceTypeLoadBalancer, ExternalTrafficPolicy: policy,
			Selector: map[string]string{"app": "web"}, Ports: []v1.ServicePort{{Name: "http", Port: 80}},
		},
	}
}

// everyKind gives a Service of each scheme and traffic policy.
func everyKind() []*v1.Service {
	return []*v1.Service{
		newService("External", v1.ServiceExternalTrafficPolicyCluster), newService("External", v1.ServiceExternalTrafficPolicyLocal),
		newService("Internal", v1.ServiceExternalTrafficPolicyCluster), newService("Internal", v1.ServiceExternalTrafficPolicyLocal),
	}
}

func (u user) deploy(services []*v1.Service) {
	u.t.Helper()
	labels := services[0].Spec.Selector
	u.Expect(u.client.AppsV1().Deployments(metav1.NamespaceDefault).Create(u.t.Context(), &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: v1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       v1.PodSpec{Containers: []v1.Container{{Name: "web", Image: "web"}}},
			},
		},
	}, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	for _, service := range services {
		u.Expect(u.client.CoreV1().Services(metav1.NamespaceDefault).Create(u.t.Context(), service, metav1.CreateOptions{})).Error().NotTo(HaveOccurred())
	}
	u.Eventually(u.addresses).Should(And(HaveLen(len(services)), HaveEach(Not(BeEmpty()))))
}

func (u user) services() []v1.Service {
	u.t.Helper()
	list, err := u.client.CoreV1().Services(metav1.NamespaceDefault).List(u.t.Context(), metav1.ListOptions{FieldSelector: "spec.type=LoadBalancer"})
	u.Expect(err).NotTo(HaveOccurred())
	return list.Items
}

// addresses gives the IP of each Service, by name.
func (u user) addresses() map[string]string {
	addresses := map[string]string{}
	for _, service := range u.services() {
		addresses[service.Name] = ""
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			addresses[service.Name] += ingress.IP
		}
	}
	return addresses
}

// targets gives what to trace for the first port of each Service.
func (u user) targets() []string {
	var targets []string
	for _, service := range u.services() {
		port := service.Spec.Ports[0]
		targets = append(targets, fmt.Sprintf("%s/%s:%d/%s", service.Namespace, service.Name, port.Port, port.Protocol))
	}
	return targets
}

// deleteServices returns once every finalizer is gone.
func (u user) deleteServices() {
	u.t.Helper()
	for _, service := range u.services() {
		u.Expect(u.client.CoreV1().Services(service.Namespace).Delete(u.t.Context(), service.Name, metav1.DeleteOptions{})).To(Succeed())
	}
	u.Eventually(u.services).Should(BeEmpty())
}

func (u user) nodes() []v1.Node {
	u.t.Helper()
	list, err := u.client.CoreV1().Nodes().List(u.t.Context(), metav1.ListOptions{})
	u.Expect(err).NotTo(HaveOccurred())
	return list.Items
}

// awaitNodes waits for so many Nodes, each initialised and with its route.
func (u user) awaitNodes(count int) {
	u.t.Helper()
	u.Eventually(func(g Gomega) {
		nodes := u.nodes()
		g.Expect(nodes).To(HaveLen(count))
		for _, node := range nodes {
			g.Expect(node.Spec.ProviderID).To(HavePrefix("gce://"))
			g.Expect(node.Spec.Taints).NotTo(ContainElement(HaveField("Key", cloudapi.TaintExternalCloudProvider)))
			g.Expect(node.Status.Conditions).To(ContainElement(HaveField("Reason", "RouteCreated")))
		}
	}).Should(Succeed())
}
