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
	firewalls := c.firewalls()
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
