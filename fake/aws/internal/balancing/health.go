package balancing

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Target is a port of an instance, with its health check.
type Target struct {
	Instance *ec2.Instance
	Port     int32
	Probe    sim.Probe
}

// Health is what a load balancer makes of a target.
type Health int

// The states of a target. From Stopped on, it is not even checked.
const (
	Healthy Health = iota
	Unreachable
	Blocked
	Failing
	Stopped
	OutsideZones
)

// Health runs a target's health check.
func (r Region) Health(b *Balancer, target Target) Health {
	instance := target.Instance
	switch {
	case instance.State != ec2.Running:
		return Stopped
	case b.SubnetIn(instance.Zone) == nil:
		return OutsideZones
	case instance.Zone.Unreachable:
		return Unreachable
	}
	if group, _ := ec2.Admit(instance.Groups(), checkFlow(b, target)); group == nil {
		return Blocked
	}
	if !r.Account.World.Probe(instance.Hostname, target.Probe) {
		return Failing
	}
	return Healthy
}

func checkFlow(b *Balancer, target Target) ec2.Flow {
	return ec2.Flow{Protocol: "tcp", Port: target.Probe.Port, Source: b.SubnetIn(target.Instance.Zone).CIDR, Groups: b.Groups}
}

// Explain says why a target is not healthy.
func (h Health) Explain(b *Balancer, target Target) string {
	switch instance := target.Instance; h {
	case Stopped:
		return "the instance is " + string(instance.State)
	case OutsideZones:
		return "the load balancer has no subnet in " + instance.Zone.Name
	case Unreachable:
		return "the zone " + instance.Zone.Name + " cannot be reached"
	case Blocked:
		return fmt.Sprintf("no rule of %s lets in the health check, %s", groupNames(instance.Groups()), checkFlow(b, target))
	case Failing:
		return fmt.Sprintf("the health check on port %d%s fails", target.Probe.Port, target.Probe.Path)
	default:
		return ""
	}
}

// View is a load balancer with all its targets, whichever its API.
type View struct {
	*Balancer
	// Kind is "clb" or "nlb".
	Kind    string
	Targets []Target
}

// Status gives what a cluster shows of a load balancer.
func (r Region) Status(view View) sim.LoadBalancer {
	failing := map[string]bool{}
	for _, target := range view.Targets {
		node := target.Instance.Hostname
		failing[node] = failing[node] || r.Health(view.Balancer, target) != Healthy
	}
	status := sim.LoadBalancer{Name: view.Name, Kind: view.Kind, Address: view.DNSName}
	for node, fails := range failing {
		status.Backends = append(status.Backends, sim.Backend{NodeName: node, Healthy: !fails})
	}
	slices.SortFunc(status.Backends, func(a, b sim.Backend) int { return cmp.Compare(a.NodeName, b.NodeName) })
	return status
}
