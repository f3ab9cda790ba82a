//go:build peers

package aws_test

import (
	"testing"

	. "github.com/onsi/gomega"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// setup is one way to configure a cluster, with the Services that upstream can build there.
type setup struct {
	options  []aws.Option
	services []func(*stage) []*v1.Service
}

func setups() map[string]setup {
	type sets = []func(*stage) []*v1.Service
	return map[string]setup{
		"published policy": {
			options:  []aws.Option{aws.WithPolicy(aws.UpstreamPolicy())},
			services: sets{classicServices, networkServices, tlsServices},
		},
		"kOps": {
			options:  []aws.Option{aws.WithKOps(), aws.WithResourceNames()},
			services: sets{classicServices, networkServices, tlsServices},
		},
		"managed groups and shared probe": {
			options: []aws.Option{aws.WithIPv6(), aws.WithConfig(
				"NLBSecurityGroupMode = Managed", "ClusterServiceLoadBalancerHealthProbeMode = Shared", "NodeIPFamilies = ipv4", "NodeIPFamilies = ipv6",
			)},
			services: sets{classicServices, networkServices, targetGroupServices, ownGroupServices},
		},
	}
}

func forEachSetup(t *testing.T, test func(*stage, []*v1.Service)) {
	t.Parallel()
	for name, setup := range setups() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, setup.options...)
			var services []*v1.Service
			for _, set := range setup.services {
				services = append(services, set(s)...)
			}
			test(s, services)
		})
	}
}

func TestTakeoverFromUpstream(t *testing.T) {
	forEachSetup(t, func(s *stage, services []*v1.Service) {
		t := s.t
		upstream := s.startUpstream()
		s.awaitNodes(3)
		s.expose(services...)
		s.awaitTraffic()
		upstream.Stop()
		built, hostnames, paths, nodes, mark := s.services(), s.hostnames(), s.paths(), s.nodeFacts(), len(s.CallLog())

		s.StartManager(t)
		s.Settle(t)
		s.Expect(s.writes(mark)).To(BeEmpty())
		s.Expect(s.nodeFacts()).To(BeComparableTo(nodes))
		s.Expect(s.services()).To(BeComparableTo(built), "no hostname changes, and no Service gets a condition")

		s.handBack()
		s.Expect(s.hostnames()).To(Equal(hostnames))
		s.Expect(s.paths()).To(BeComparableTo(paths))

		// Isobar was not idle: it maintains, and can remove, all that upstream built.
		s.StartManager(t)
		added := s.AddInstances(t, 1, sim.InstanceSpec{})[0]
		s.Eventually(s.Cloud().LoadBalancers).Should(ContainElement(HaveField("Backends", ContainElement(HaveField("NodeName", added.NodeName)))))
		s.deleteServices()
		s.AssertNoLeaks(t)
	})
}

func TestUpstreamAdoptsWhatIsobarBuilt(t *testing.T) {
	forEachSetup(t, func(s *stage, services []*v1.Service) {
		s.StartManager(s.t)
		s.awaitNodes(3)
		s.expose(services...)
		s.awaitTraffic()
		s.Settle(s.t)
		hostnames, paths := s.hostnames(), s.paths()

		s.handBack()
		s.Expect(s.hostnames()).To(Equal(hostnames))
		s.Expect(s.paths()).To(BeComparableTo(paths))
	})
}

// handBack lets upstream go over every Service once, in place of Isobar.
func (s *stage) handBack() {
	s.t.Helper()
	s.StopManager(s.t)
	events, mark := s.client.CoreV1().Events(metav1.NamespaceDefault), len(s.CallLog())
	s.check(events.DeleteCollection(s.t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	upstream := s.startUpstream()
	s.Eventually(func() map[string]string {
		list, err := events.List(s.t.Context(), metav1.ListOptions{FieldSelector: "reason=EnsuredLoadBalancer"})
		s.check(err)
		waiting := s.hostnames()
		for _, event := range list.Items {
			delete(waiting, event.InvolvedObject.Name)
		}
		return waiting
	}).Should(BeEmpty())
	upstream.Stop()
	// Upstream sends these on every pass, whoever made the load balancer.
	s.Expect(s.writes(mark)).To(HaveEach(BeElementOf(
		"elb:AddTags", "elb:ConfigureHealthCheck", "elb:CreateLoadBalancerPolicy", "elb:ModifyLoadBalancerAttributes",
		"elb:SetLoadBalancerPoliciesOfListener", "elbv2:ModifyListener", "elbv2:ModifyTargetGroup",
	)))
}

// nodeFacts are what a controller manager sets on a Node.
type nodeFacts struct {
	Labels     map[string]string
	ProviderID string
	Addresses  []v1.NodeAddress
}

func (s *stage) nodeFacts() map[string]nodeFacts {
	facts := map[string]nodeFacts{}
	for _, node := range s.nodes() {
		facts[node.Name] = nodeFacts{node.Labels, node.Spec.ProviderID, node.Status.Addresses}
	}
	return facts
}
