package compute

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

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
	firewalls := all[*firewall](&c.store, "firewalls")
	var balancers []sim.LoadBalancer
	for _, rule := range all[*forwardingRule](&c.store, "forwardingRules") {
		sharing := holdersOf[*forwardingRule](&c.store, rule.IPAddress)
		if sharing[0] != rule {
			continue
		}
		balancer := sim.LoadBalancer{Name: rule.Name, Kind: strings.ToLower(rule.LoadBalancingScheme), Address: rule.IPAddress}
		positions := map[*Instance]int{}
		for _, rule := range sharing {
			for _, member := range c.membersOf(rule, firewalls) {
				if _, listed := positions[member.Instance]; !listed {
					positions[member.Instance] = len(balancer.Backends)
					balancer.Backends = append(balancer.Backends, sim.Backend{NodeName: member.nodeName, Healthy: true})
				}
				if member.unhealthy != "" {
					balancer.Backends[positions[member.Instance]].Healthy = false
				}
			}
		}
		balancers = append(balancers, balancer)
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

func (c *Cloud) membersOf(rule *forwardingRule, firewalls []*firewall) []member {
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
func (c *Cloud) examiner(rule *forwardingRule, probe sim.Probe, firewalls []*firewall) func(*Instance) string {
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

// Trace implements [sim.Inspector].
func (c *Cloud) Trace(packet sim.Packet) sim.Trace {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var trace sim.Trace
	rules := holdersOf[*forwardingRule](&c.store, packet.Address)
	if len(rules) == 0 {
		return trace.Drop(sim.StageLoadBalancer, "no forwarding rule has the IP %s", packet.Address)
	}
	scheme := strings.ToLower(rules[0].LoadBalancingScheme)
	if rules[0].LoadBalancingScheme == internal && !packet.From.IsPrivate() && !netip.MustParsePrefix(PodRange).Contains(packet.From) {
		return trace.Drop(sim.StageLoadBalancer, "%s is internal, and %s is outside its network", packet.Address, packet.From)
	}
	trace.Pass(sim.StageLoadBalancer, "%s passthrough load balancer %s", scheme, packet.Address)

	i := slices.IndexFunc(rules, func(rule *forwardingRule) bool {
		return rule.IPProtocol == string(packet.Protocol) && rule.ports.has(packet.Port) && c.operations.busy[rule.SelfLink] != creating
	})
	if i < 0 {
		return trace.Drop(sim.StageListener, "no forwarding rule of %s is ready for %s port %d", packet.Address, packet.Protocol, packet.Port)
	}
	trace.Pass(sim.StageListener, "forwarding rule %s takes %s port %d", rules[i].Name, packet.Protocol, packet.Port)
	return c.traceBackends(trace, rules[i], packet)
}

func (c *Cloud) traceBackends(trace sim.Trace, rule *forwardingRule, packet sim.Packet) sim.Trace {
	firewalls := all[*firewall](&c.store, "firewalls")
	picked, summary := c.pick(c.membersOf(rule, firewalls))
	backend := lastSegment(cmp.Or(rule.Target, rule.BackendService))
	if len(picked) == 0 {
		return trace.Drop(sim.StageBackend, "%s has no running instance", backend)
	}
	rules := c.rulesFor(firewalls, flow{packet.From, netip.MustParseAddr(rule.IPAddress), strings.ToLower(rule.IPProtocol), packet.Port})
	allowing := sets.New[string]()
	for _, member := range picked {
		by, allowed := rules.decide(member.Instance)
		if !allowed {
			return trace.Drop(sim.StageFirewall, "%s denies %s port %d from %s to %s", firewallName(by), packet.Protocol, packet.Port, packet.From, member.Name)
		}
		allowing.Insert(by.Name)
		trace.Arrivals = append(trace.Arrivals, sim.Arrival{NodeName: member.nodeName, Port: packet.Port, Passthrough: true})
	}
	trace.Pass(sim.StageFirewall, "%s allows %s", strings.Join(sets.List(allowing), ", "), packet.From)
	trace.Pass(sim.StageBackend, "%s: %s", backend, summary)
	return trace
}

// pick gives the members that may get a connection: the healthy ones or, as a
// last resort, all that run.
func (c *Cloud) pick(members []member) (picked []member, summary string) {
	running := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !c.up(m.Instance) })
	healthy := slices.DeleteFunc(slices.Clone(running), func(m member) bool { return m.unhealthy != "" })
	if len(healthy) == 0 && len(running) > 0 {
		return running, fmt.Sprintf("no instance is healthy, so all get traffic (%s: %s)", running[0].Name, running[0].unhealthy)
	}
	return healthy, fmt.Sprintf("%d of %d instances are healthy", len(healthy), len(members))
}

func firewallName(f *firewall) string {
	if f == nil {
		return "the implied ingress rule"
	}
	return "the firewall " + f.Name
}
