package conformance

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/internal/loop"
)

const (
	concurrentServices = 4
	// maxCalls is more than one ensure or deletion has any need of.
	maxCalls = 200
)

func balancerChecks() []Check {
	return []Check{
		{"LoadBalancers/Ensure", ensureIsIdempotent},
		{"LoadBalancers/PlansOnlyRead", plansOnlyRead},
		{"LoadBalancers/NoWriteWhenConverged", noWriteWhenConverged},
		{"LoadBalancers/Traffic", trafficArrives},
		{"LoadBalancers/Ports", portsChange},
		{"LoadBalancers/SourceRanges", sourceRangesFilter},
		{"LoadBalancers/Backends", backendsChange},
		{"LoadBalancers/ResumeHalfMade", halfMadeIsResumed},
		{"LoadBalancers/Cancellation", ensureIsCancelled},
		{"LoadBalancers/Concurrency", concurrentEnsures},
		{"LoadBalancers/Listing", listingFindsIt},
	}
}

func ensureIsIdempotent(s *session) {
	svc := s.newService()
	svc.ensure()
	svc.expectConverged("after an ensure")
	s.restart()
	svc.expectConverged("after a restart")
}

func plansOnlyRead(s *session) {
	s.needHook(s.Writes != nil, "Writes")
	svc := s.newService()
	s.withoutWrites("Plan for a new Service", func() {
		_, err := s.balancers().Plan(s.ctx, svc.Service, svc.backends)
		s.must(err, "Plan")
	})
	svc.ensure()
	s.withoutWrites("PlanBackends", func() {
		_, err := s.balancers().PlanBackends(s.ctx, svc.Service, svc.backends[1:])
		s.must(err, "PlanBackends")
	})
	s.withoutWrites("PlanDelete", func() {
		_, err := s.balancers().PlanDelete(s.ctx, svc.Service)
		s.must(err, "PlanDelete")
	})
	// A provider that remembers plans as if they had been applied fails here.
	svc.expectConverged("after plans that were not applied")
}

func noWriteWhenConverged(s *session) {
	s.needHook(s.Writes != nil, "Writes")
	svc := s.newService()
	svc.ensure()
	s.withoutWrites("an ensure with nothing changed", svc.ensure)
	s.withoutWrites("an update with the same backends", func() { svc.updateBackends(svc.backends) })
	s.restart()
	s.withoutWrites("an ensure after a restart", svc.ensure)
}

// reachableService gives a Service whose load balancer is known to work.
func (s *session) reachableService() *service {
	s.needHook(s.Trace != nil, "Trace")
	svc := s.newService()
	svc.ensure()
	svc.expectTraffic("after an ensure", s.Clients[0])
	return svc
}

func trafficArrives(s *session) {
	svc := s.reachableService()
	svc.expectTraffic("after an ensure", s.Clients[1])
	svc.expectDropped("with no such port on the Service", s.Clients[0], 22)
}

func portsChange(s *session) {
	svc := s.reachableService()
	address := svc.address()
	edit := func(when string, ports ...v1.ServicePort) {
		svc.Spec.Ports = ports
		svc.ensure()
		if svc.address() != address {
			s.failf("%s, the address went from %s to %s", when, address, svc.address())
		}
		svc.expectTraffic(when, s.Clients[0])
		svc.expectConverged(when)
	}
	edit("after a port was added", svc.Spec.Ports[0], s.port(443))
	edit("after a port was removed and a node port changed", s.port(443))
	svc.expectDropped("after the port was removed", s.Clients[0], 80)
}

func sourceRangesFilter(s *session) {
	svc := s.reachableService()
	for i, allowed := range s.Clients {
		only := netip.PrefixFrom(allowed, allowed.BitLen()).String()
		svc.Spec.LoadBalancerSourceRanges = []string{only}
		svc.ensure()
		svc.expectTraffic("with the source range "+only, allowed)
		svc.expectDropped("with the source range "+only, s.Clients[1-i], 80)
	}
	svc.Spec.LoadBalancerSourceRanges = nil
	svc.ensure()
	svc.expectTraffic("after the source ranges were removed", s.Clients[0])
}

func backendsChange(s *session) {
	svc, all := s.newService(), s.nodes()
	svc.backends = all[:1]
	svc.ensure()
	for _, backends := range [][]cloudprovider.Node{all, all[1:], all[:1]} {
		when := fmt.Sprintf("after a change from %d to %d backends", len(svc.backends), len(backends))
		svc.updateBackends(backends)
		svc.expectTraffic(when, s.Clients[0])
		svc.expectConverged(when)
	}
}

// atEveryCall fails a new Service's ensure at each of its calls in turn, and
// hands the wreck to a provider that knows nothing of it.
func (s *session) atEveryCall(recoverFrom func(svc *service, when string)) {
	s.needHook(s.Fail != nil, "Fail")
	for pass := range maxCalls {
		svc := s.newService()
		restore := s.disturb(s.Fail(pass))
		_, err := svc.sync(s.ctx)
		restore()
		if err == nil && pass == 0 {
			s.failf("an ensure succeeded, though every call failed")
		}
		s.restart()
		s.must(s.wait(s.ctx, s.balancers().Traits().CreateWindow), "wait for the CreateWindow")
		recoverFrom(svc, fmt.Sprintf("after an ensure that was cut off after %d calls", pass))
		if err == nil || errors.Is(err, cloudprovider.ErrPending) {
			return
		}
	}
	s.failf("an ensure still failed when %d calls had passed", maxCalls)
}

func halfMadeIsResumed(s *session) {
	s.atEveryCall(func(svc *service, when string) {
		s.must(svc.tryEnsure(), when)
		svc.expectTraffic(when, s.Clients[0])
		svc.delete()
	})
}

func ensureIsCancelled(s *session) {
	svc := s.newService()
	_ = s.interrupt("an ensure", func(ctx context.Context) error { // Any error will do.
		_, err := svc.sync(ctx)
		return err
	})
	s.must(svc.tryEnsure(), "ensure after one was cancelled")
}

func concurrentEnsures(s *session) {
	cleared := s.baseline()
	services := make([]*service, concurrentServices)
	for i := range services {
		services[i] = s.newService()
	}
	atOnce := func(doing string, step func(*service) error) {
		s.must(errors.Join(loop.Each(len(services), len(services), func(i int) error { return step(services[i]) })...), doing)
	}
	atOnce("concurrent ensures", (*service).tryEnsure)
	for _, svc := range services {
		svc.expectTraffic("after concurrent ensures", s.Clients[0])
		svc.expectConverged("after concurrent ensures")
	}
	atOnce("concurrent deletions", func(svc *service) error { return s.patiently(svc.tryDelete) })
	s.eventually("after concurrent deletions", cleared)
}

func listingFindsIt(s *session) {
	lister, lists := s.balancers().(cloudprovider.LoadBalancerLister)
	s.needCapability(lists, "LoadBalancerLister")
	cleared, svc := s.baseline(), s.newService()
	svc.ensure()
	find := func() (cloudprovider.LoadBalancer, bool) {
		listed, err := lister.List(s.ctx)
		s.needCapability(!errors.Is(err, cloudprovider.ErrNotPermitted), "permission to list")
		s.must(err, "list the load balancers")
		i := slices.IndexFunc(listed, func(lb cloudprovider.LoadBalancer) bool {
			return lb.Name == cloudprovider.LoadBalancerName(svc.Service)
		})
		if i < 0 {
			return cloudprovider.LoadBalancer{}, false
		}
		return listed[i], true
	}
	var entry cloudprovider.LoadBalancer
	s.eventually("after an ensure", func() error {
		if entry, _ = find(); !entry.Owned || entry.Address != svc.address() {
			return fmt.Errorf("the listing has %+v, and should have an owned entry at %s", entry, svc.address())
		}
		return nil
	})
	s.must(s.patiently(func() error {
		plan, err := planned(lister.PlanDeleteListed(s.ctx, entry))
		if err != nil {
			return err
		}
		return plan.Apply(s.ctx)
	}), "delete the listed load balancer")
	s.eventually("after PlanDeleteListed", func() error {
		if _, listed := find(); listed {
			return errors.New("the load balancer is still listed")
		}
		return cleared()
	})
}
