// Package leaks finds what a controller manager has left behind in the account.
// It knows such things by the names and tags that Kubernetes on AWS gives them.
package leaks

import (
	"cmp"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/elbv2"
	"github.com/isobar-k8s/isobar/fake/internal/inspect"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	serviceTag = "kubernetes.io/service-name"
	nlbRule    = "kubernetes.io/rule/nlb/"
)

// Inventory is what the account holds.
type Inventory struct {
	Cluster      string
	Balancers    []balancing.Product
	TargetGroups []elbv2.GroupView
	Groups       []*ec2.Group
	Routes       []ec2.InstanceRoute
}

type search struct {
	Inventory
	// services are by the name of their load balancer.
	services map[string]*v1.Service
	// nodes are by name, and by instance ID.
	nodes map[string]*v1.Node
	// kept are the load balancers that are no leaks.
	kept  map[*balancing.Balancer]bool
	found []sim.Resource
}

// Find gives the cluster's resources that nothing alive accounts for.
func Find(inventory Inventory, live sim.Live) []sim.Resource {
	s := &search{Inventory: inventory, services: inspect.ServicesByBalancer(live), nodes: map[string]*v1.Node{}, kept: map[*balancing.Balancer]bool{}}
	for _, node := range live.Nodes {
		s.nodes[node.Name] = node
		s.nodes[node.Spec.ProviderID[strings.LastIndex(node.Spec.ProviderID, "/")+1:]] = node
	}
	s.balancers()
	s.securityGroups(s.targetGroups())
	s.routes()
	return s.found
}

func (s *search) report(kind, format string, args ...any) {
	s.found = append(s.found, sim.Resource{Kind: kind, Name: fmt.Sprintf(format, args...)})
}

func (s *search) madeForService(tags account.Tags) bool {
	return tags.OfCluster(s.Cluster) && tags[serviceTag] != ""
}

func (s *search) nodeOf(instance *ec2.Instance) *v1.Node {
	return cmp.Or(s.nodes[instance.ID], s.nodes[instance.Hostname])
}

func (s *search) balancers() {
	for _, product := range s.Balancers {
		b := product.Common()
		switch service := s.services[b.Name]; {
		case !s.madeForService(b.Tags):
			s.kept[b] = true
		case service == nil || servedElsewhere(service, b.DNSName):
			s.report("load balancer", "%s (%s)", b.Name, b.Tags[serviceTag])
		default:
			s.kept[b] = true
			s.targets(product)
		}
	}
}

// servedElsewhere is true for what a change of type left behind.
func servedElsewhere(service *v1.Service, hostname string) bool {
	ingress := service.Status.LoadBalancer.Ingress
	return len(ingress) > 0 && ingress[0].Hostname != hostname
}

func (s *search) targets(product balancing.Product) {
	seen := map[*ec2.Instance]bool{}
	for _, target := range product.Targets() {
		if instance := target.Instance; s.nodeOf(instance) == nil && !seen[instance] {
			seen[instance] = true
			s.report("target", "%s of %s", instance.ID, product.Common().Name)
		}
	}
}

// targetGroups gives the ports that the remaining groups use on their instances.
func (s *search) targetGroups() (ports map[int32]bool) {
	ports = map[int32]bool{}
	for _, group := range s.TargetGroups {
		switch {
		case !s.madeForService(group.Tags):
		case s.kept[group.Balancer]:
			ports[group.Port], ports[group.CheckPort] = true, true
		default:
			s.report("target group", "%s (%s)", group.Name, group.Tags[serviceTag])
		}
	}
	return ports
}

// securityGroups judges a rule for network load balancers by its port, because
// one rule can serve several and names only one.
func (s *search) securityGroups(ports map[int32]bool) {
	attached := map[*ec2.Group]bool{}
	for balancer := range s.kept {
		for _, group := range balancer.Groups {
			attached[group] = true
		}
	}
	for _, group := range s.Groups {
		if !attached[group] && group.Tags.OfCluster(s.Cluster) && strings.HasPrefix(group.Name, "k8s-") {
			s.report("security group", "%s (%s)", group.Name, group.ID)
		}
		for _, rule := range group.Rules() {
			needed := ports[rule.From] || (rule.Protocol == "icmp" && len(ports) > 0)
			if strings.HasPrefix(rule.Description, nlbRule) && !needed {
				s.report("security group rule", "%s in %s (%s)", rule.Match, group.ID, rule.Description)
			}
		}
	}
}

func (s *search) routes() {
	for _, route := range s.Routes {
		wanted := inspect.HasPodCIDR(s.nodeOf(route.Instance), route.Destination.String())
		if !wanted && route.Instance.Tags.OfCluster(s.Cluster) {
			s.report("route", "%s to %s in %s", route.Destination, route.Instance.ID, route.Table)
		}
	}
}
