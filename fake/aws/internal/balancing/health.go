package balancing

import (
	"fmt"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/internal/inspect"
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

// Checker runs a load balancer's health checks, while the account does not change.
type Checker struct {
	balancer *Balancer
	firewall firewall
	probe    func(nodeName string, probe sim.Probe) bool
}

// Checker returns a load balancer's checker.
func (r *Region) Checker(b *Balancer) Checker {
	return Checker{balancer: b, probe: r.Account.World.Probe, firewall: newFirewall(func(zone *ec2.Zone, port int32) ec2.Flow {
		return ec2.Flow{Protocol: "tcp", Port: port, Source: b.SubnetIn(zone).CIDR, Groups: b.Groups}
	})}
}

// Health runs a target's health check.
func (c Checker) Health(target Target) Health {
	instance := target.Instance
	switch {
	case instance.State != ec2.Running:
		return Stopped
	case c.balancer.SubnetIn(instance.Zone) == nil:
		return OutsideZones
	case instance.Zone.Unreachable:
		return Unreachable
	}
	if _, rule := c.firewall.admit(instance, target.Probe.Port); rule == nil {
		return Blocked
	}
	if !c.probe(instance.Hostname, target.Probe) {
		return Failing
	}
	return Healthy
}

// Explain says why a target is not healthy.
func (c Checker) Explain(target Target, health Health) string {
	switch instance := target.Instance; health {
	case Stopped:
		return "the instance is " + string(instance.State)
	case OutsideZones:
		return "the load balancer has no subnet in " + instance.Zone.Name
	case Unreachable:
		return "the zone " + instance.Zone.Name + " cannot be reached"
	case Blocked:
		return fmt.Sprintf("no rule of %s lets in the health check, %s", groupNames(instance.Groups()...), c.firewall.flowTo(instance.Zone, target.Probe.Port))
	case Failing:
		return fmt.Sprintf("the health check on port %d%s fails", target.Probe.Port, target.Probe.Path)
	default:
		return ""
	}
}

// Status gives what a cluster shows of a load balancer.
func (r *Region) Status(product Product) sim.LoadBalancer {
	b := product.Common()
	checker := r.Checker(b)
	checks := account.Map(product.Targets(), func(target Target) sim.Backend {
		return sim.Backend{NodeName: target.Instance.Hostname, Healthy: checker.Health(target) == Healthy}
	})
	return sim.LoadBalancer{Name: b.Name, Kind: product.Kind(), Address: b.DNSName, Backends: inspect.Backends(checks)}
}
