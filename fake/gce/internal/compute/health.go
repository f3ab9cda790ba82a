package compute

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/fake/internal/inspect"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// member is an instance behind a forwarding rule.
type member struct {
	*Instance
	// unhealthy says why it fails the health check, and is empty if it passes.
	unhealthy string
}

// LoadBalancers implements [sim.Inspector]. The rules that share an IP are one
// load balancer, which has the first one's name.
func (c *Cloud) LoadBalancers() []sim.LoadBalancer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	firewalls := c.firewalls()
	var balancers []sim.LoadBalancer
	for _, rule := range all[*forwardingRule](&c.store, "forwardingRules") {
		sharing := holdersOf[*forwardingRule](&c.store, rule.IPAddress)
		if sharing[0] != rule {
			continue
		}
		var checks []sim.Backend
		for _, rule := range sharing {
			members := c.membersOf(rule, firewalls)
			checks = slices.Grow(checks, len(members))
			for _, member := range members {
				checks = append(checks, sim.Backend{NodeName: member.nodeName, Healthy: member.unhealthy == ""})
			}
		}
		balancers = append(balancers, sim.LoadBalancer{
			Name: rule.Name, Kind: strings.ToLower(rule.LoadBalancingScheme), Address: rule.IPAddress, Backends: inspect.Backends(checks),
		})
	}
	return balancers
}

// backendsOf gives the links of a rule's instances, and its check or nil.
func (c *Cloud) backendsOf(rule *forwardingRule) (instances []string, health check) {
	var checks []string
	switch backend := c.byLink[cmp.Or(rule.Target, rule.BackendService)].(type) {
	case *targetPool:
		instances, checks = backend.Instances, backend.HealthChecks
	case *backendService:
		checks = backend.HealthChecks
		for _, group := range backend.groups() {
			instances = append(instances, sets.List(c.members[group])...)
		}
	}
	if len(checks) > 0 {
		health = c.byLink[checks[0]].(check)
	}
	return instances, health
}

func (c *Cloud) membersOf(rule *forwardingRule, firewalls firewallIndex) []member {
	links, health := c.backendsOf(rule)
	examine := func(*Instance) string { return "" }
	if health != nil {
		examine = c.examiner(rule, health.probe(), firewalls)
	}
	members := make([]member, 0, len(links))
	for _, link := range links {
		if instance, exists := c.byLink[link].(*Instance); exists && c.up(instance) {
			members = append(members, member{instance, examine(instance)})
		} else if exists {
			members = append(members, member{instance, "it is down"})
		}
	}
	return members
}

// examiner gives a function that says why a running instance is unhealthy.
// Probes go to the rule's IP, and come from each of Google's ranges.
func (c *Cloud) examiner(rule *forwardingRule, probe sim.Probe, firewalls firewallIndex) func(*Instance) string {
	probers := []string{"35.191.0.1", "209.85.152.1", "209.85.204.1"}
	if rule.LoadBalancingScheme == internal {
		probers = []string{"35.191.0.1", "130.211.0.1"}
	}
	var rulesets []ruleset
	for _, prober := range probers {
		rulesets = append(rulesets, c.rulesFor(firewalls, flow{netip.MustParseAddr(prober), netip.MustParseAddr(rule.IPAddress), "tcp", probe.Port}))
	}
	failure := fmt.Sprintf("it fails the health check of port %d, path %s", probe.Port, probe.Path)
	return func(instance *Instance) string {
		for i, rules := range rulesets {
			if by, allowed := rules.decide(instance); !allowed {
				return fmt.Sprintf("%s denies health checks from %s to port %d", firewallName(by), probers[i], probe.Port)
			}
		}
		if !c.world.Probe(instance.nodeName, probe) {
			return failure
		}
		return ""
	}
}

func (c *Cloud) up(instance *Instance) bool {
	return instance.Status == statusRunning && !c.lostZones.Has(instance.path.Location)
}
