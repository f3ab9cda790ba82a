package compute

import (
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/fake/internal/inspect"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// serviceMark is the part of a resource's name that comes from a Service's UID.
var serviceMark = regexp.MustCompile(`\ba[0-9a-f]{31}\b`)

// audit finds leaks. GCE resources carry no owner, so it goes by the names that
// Kubernetes gives them: a part of a load balancer is accounted for if a live
// Service's forwarding rule leads to it.
type audit struct {
	*Cloud
	// services holds the live Services by their mark.
	services map[string]*v1.Service
	// nodes holds the live Nodes by the name of their instance.
	nodes map[string]*v1.Node
	// reached holds the links and IPs that live rules lead to, and the names of
	// the instance groups and of the firewalls for health checks among them.
	reached sets.Set[string]
}

// Leaks implements [sim.Inspector].
func (c *Cloud) Leaks(live sim.Live) []sim.Resource {
	c.mu.RLock()
	defer c.mu.RUnlock()
	a := audit{Cloud: c, services: inspect.ServicesByBalancer(live), nodes: map[string]*v1.Node{}, reached: sets.New[string]()}
	for _, node := range live.Nodes {
		name, _, _ := strings.Cut(node.Name, ".")
		a.nodes[name] = node
	}
	for rule := range c.from(Path{Collection: "forwardingRules"}) {
		if a.hasLiveMark(rule) {
			a.reach(rule.meta().SelfLink)
		}
	}

	var leaks []sim.Resource
	for _, collection := range []string{
		"forwardingRules", "addresses", "targetPools", "backendServices", "instanceGroups",
		"httpHealthChecks", "healthChecks", "firewalls", "routes",
	} {
		for r := range c.from(Path{Collection: collection}) {
			leaks = append(leaks, a.leaksOf(r)...)
		}
	}
	return leaks
}

func (a audit) reach(held string) {
	a.reached.Insert(held)
	r, found := a.byLink[held]
	if !found {
		return
	}
	switch name := r.meta().Name; r.(type) {
	case *legacyCheck:
		a.reached.Insert("k8s-" + strings.TrimPrefix(name, "k8s-") + "-http-hc")
	case *healthCheck:
		a.reached.Insert(name + "-hc")
	case *instanceGroup:
		a.reached.Insert(name)
	}
	for _, next := range r.holds() {
		a.reach(next)
	}
}

func (a audit) leaksOf(r resource) []sim.Resource {
	meta := r.meta()
	kind := strings.TrimPrefix(meta.Kind, "compute#")
	if !a.madeForCluster(r) {
		return nil
	}
	if !a.accountsFor(r) {
		return []sim.Resource{{Kind: kind, Name: meta.Name}}
	}
	members := sets.List(a.members[meta.SelfLink])
	if pool, isPool := r.(*targetPool); isPool {
		members = pool.Instances
	}
	var leaks []sim.Resource
	for _, link := range members {
		if name := lastSegment(link); a.nodes[name] == nil {
			leaks = append(leaks, sim.Resource{Kind: kind + " member", Name: meta.Name + "/" + name})
		}
	}
	return leaks
}

func (a audit) madeForCluster(r resource) bool {
	meta := r.meta()
	if _, isRoute := r.(*route); isRoute {
		return meta.Description == "k8s-node-route" && strings.HasPrefix(meta.Name, fmt.Sprintf("%.26s-", a.world.ClusterName))
	}
	return strings.HasPrefix(meta.Name, "k8s-") || serviceMark.MatchString(meta.Name)
}

func (a audit) accountsFor(r resource) bool {
	switch r := r.(type) {
	case *route:
		return inspect.HasPodCIDR(a.nodes[lastSegment(r.NextHopInstance)], r.DestRange)
	case *address:
		return a.reached.Has(r.Address)
	case *instanceGroup:
		// The groups of all zones have one name, and stay until none is used.
		return a.reached.Has(r.Name)
	case *firewall:
		return a.reached.Has(r.Name) || !strings.HasSuffix(r.Name, "-hc") && a.hasLiveMark(r)
	}
	return a.reached.Has(r.meta().SelfLink)
}

func (a audit) hasLiveMark(r resource) bool {
	return a.services[serviceMark.FindString(r.meta().Name)] != nil
}
