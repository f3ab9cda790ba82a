package elbv2

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/balancing"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (g *targetGroup) probe(targetPort int32) sim.Probe {
	if g.check.Port == trafficPort {
		return sim.Probe{Port: targetPort, Path: g.check.Path}
	}
	port, _ := strconv.Atoi(g.check.Port) // It was checked when it was set.
	return sim.Probe{Port: int32(port), Path: g.check.Path}
}

func (g *targetGroup) registered() []balancing.Target { return g.checked(maps.Keys(g.targets)) }

// checked gives targets in a stable order, each with its health check.
func (g *targetGroup) checked(targets iter.Seq[target]) []balancing.Target {
	sorted := slices.SortedFunc(targets, func(a, b target) int {
		return cmp.Or(a.instance.IP.Compare(b.instance.IP), cmp.Compare(a.port, b.port))
	})
	return account.Map(sorted, func(t target) balancing.Target {
		return balancing.Target{Instance: t.instance, Port: t.port, Probe: g.probe(t.port)}
	})
}

type targetHealth struct {
	State       string
	Reason      string `xml:",omitempty"`
	Description string `xml:",omitempty"`
}

type healthXML struct {
	Target          targetXML
	HealthCheckPort int32
	TargetHealth    targetHealth
}

type describeHealthOutput struct {
	Descriptions []healthXML `xml:"TargetHealthDescriptions>member"`
}

func (s *Service) describeHealth(g *targetGroup, _ *groupRef) (out describeHealthOutput, _ error) {
	add := func(t balancing.Target, health targetHealth) {
		out.Descriptions = append(out.Descriptions, healthXML{targetXML{t.Instance.ID, &t.Port}, t.Probe.Port, health})
	}
	healthOf := s.examiner(g.balancer())
	for _, t := range g.registered() {
		add(t, healthOf(t))
	}
	now := s.Account.Now()
	maps.DeleteFunc(g.draining, func(_ target, until time.Time) bool { return !now.Before(until) })
	for _, t := range g.checked(maps.Keys(g.draining)) {
		add(t, targetHealth{"draining", "Target.DeregistrationInProgress", "Target deregistration is in progress"})
	}
	return out, nil
}

// examiner takes nil for a group that no load balancer uses.
func (s *Service) examiner(b *balancer) func(balancing.Target) targetHealth {
	if b == nil {
		return func(balancing.Target) targetHealth {
			return targetHealth{"unused", "Target.NotInUse", "Target group is not configured to receive traffic from the load balancer"}
		}
	}
	checker := s.Checker(&b.Balancer)
	return func(t balancing.Target) targetHealth {
		switch health := checker.Health(t); health {
		case balancing.Healthy:
			return targetHealth{State: "healthy"}
		case balancing.Stopped:
			return targetHealth{"unused", "Target.InvalidState", checker.Explain(t, health)}
		case balancing.OutsideZones:
			return targetHealth{"unused", "Target.NotInUse", checker.Explain(t, health)}
		default:
			return targetHealth{"unhealthy", "Target.FailedHealthChecks", checker.Explain(t, health)}
		}
	}
}
