package compute

import (
	"cmp"
	"net/netip"
	"slices"
)

// flow is a connection to a load balancer's IP.
type flow struct {
	from, to netip.Addr
	protocol string
	port     int32
}

// firewallIndex sorts firewalls by destination. Kubernetes makes one for the IP
// of each load balancer, which no other load balancer need look at.
type firewallIndex struct {
	byIP   map[netip.Addr][]*firewall
	others []*firewall
}

func (c *Cloud) firewalls() firewallIndex {
	index := firewallIndex{byIP: map[netip.Addr][]*firewall{}}
	for _, f := range all[*firewall](&c.store, "firewalls") {
		if len(f.destinations) == 1 && f.destinations[0].IsSingleIP() {
			ip := f.destinations[0].Addr()
			index.byIP[ip] = append(index.byIP[ip], f)
		} else {
			index.others = append(index.others, f)
		}
	}
	return index
}

// ruleset is the firewalls that match one flow, in the order that they apply.
type ruleset []*firewall

// rulesFor picks from firewalls. Source tags count if an instance sends the flow.
func (c *Cloud) rulesFor(firewalls firewallIndex, flow flow) ruleset {
	senders := holdersOf[*Instance](&c.store, flow.from.String())
	var rules ruleset
	for _, f := range slices.Concat(firewalls.byIP[flow.to], firewalls.others) {
		toMatches := len(f.destinations) == 0 || within(f.destinations, flow.to)
		if !toMatches || f.Disabled || !f.ports[flow.protocol].has(flow.port) && f.ports["all"] == nil {
			continue
		}
		fromMatches := within(f.sources, flow.from) || len(senders) > 0 && senders[0].hasAnyTag(f.SourceTags)
		if fromMatches && c.operations.busy[f.SelfLink] != creating {
			rules = append(rules, f)
		}
	}
	slices.SortFunc(rules, func(a, b *firewall) int {
		return cmp.Or(cmp.Compare(*a.Priority, *b.Priority), cmp.Compare(len(b.Denied), len(a.Denied)), a.path.compare(b.path))
	})
	return rules
}

// decide gives the firewall that decides for an instance. It is nil for the
// implied rule, which denies.
func (r ruleset) decide(instance *Instance) (by *firewall, allowed bool) {
	for _, f := range r {
		if len(f.TargetTags) == 0 || instance.hasAnyTag(f.TargetTags) {
			return f, len(f.Allowed) > 0
		}
	}
	return nil, false
}

func (i *Instance) hasAnyTag(tags []string) bool {
	return slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(i.Tags.Items, tag) })
}

func within(ranges []netip.Prefix, ip netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(cidr netip.Prefix) bool { return cidr.Contains(ip) })
}

func firewallName(f *firewall) string {
	if f == nil {
		return "the implied ingress rule"
	}
	return "the firewall " + f.Name
}
