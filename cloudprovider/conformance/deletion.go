package conformance

import (
	v1 "k8s.io/api/core/v1"
)

func deletionChecks() []Check {
	return []Check{
		{"LoadBalancers/Delete", deleteIsIdempotent},
		{"LoadBalancers/DeleteAfterChangeOfType", deleteAfterChangeOfType},
		{"LoadBalancers/DeleteHalfMade", halfMadeIsDeleted},
		{"LoadBalancers/DeleteReportsFailure", deleteReportsFailure},
		{"LoadBalancers/DeleteSparesNeighbour", deleteSparesNeighbour},
	}
}

// expectGone deletes once more, which must find nothing to do.
func (svc *service) expectGone(when string, cleared func() error) {
	svc.s.eventually(when, cleared)
	plan, err := planned(svc.s.balancers().PlanDelete(svc.s.ctx, svc.Service))
	svc.s.expectNoChanges("PlanDelete "+when, plan, err)
	svc.s.must(plan.Apply(svc.s.ctx), "delete "+when)
}

func deleteIsIdempotent(s *session) {
	cleared, svc := s.baseline(), s.newService()
	svc.expectGone("before anything was made", cleared)
	svc.ensure()
	svc.delete()
	svc.expectGone("after a deletion", cleared)
	if s.Trace != nil {
		svc.expectDropped("after a deletion", s.Clients[0], 80)
	}
}

// deleteAfterChangeOfType leaves the provider no hint of what it had made.
func deleteAfterChangeOfType(s *session) {
	s.needHook(s.Resources != nil, "Resources")
	cleared, svc := s.baseline(), s.newService()
	svc.ensure()
	s.restart()
	svc.Annotations, svc.Status = nil, v1.ServiceStatus{}
	svc.Spec = v1.ServiceSpec{Type: v1.ServiceTypeClusterIP, Ports: []v1.ServicePort{{Protocol: v1.ProtocolTCP, Port: 8080}}}
	svc.delete()
	svc.expectGone("after a change of type and a deletion", cleared)
}

func halfMadeIsDeleted(s *session) {
	s.needHook(s.Resources != nil, "Resources")
	cleared := s.baseline()
	s.atEveryCall(func(svc *service, when string) {
		svc.delete()
		s.eventually(when+" and a deletion", cleared)
	})
}

// deleteReportsFailure guards the finalizer, which goes once a deletion succeeds.
func deleteReportsFailure(s *session) {
	s.needHook(s.Fail != nil, "Fail")
	cleared, svc := s.baseline(), s.newService()
	svc.ensure()
	for pass := range maxCalls {
		restore := s.disturb(s.Fail(pass))
		err := s.patiently(svc.tryDelete)
		restore()
		if err == nil {
			svc.expectGone("after a deletion that succeeded while the cloud was failing", cleared)
			return
		}
	}
	s.failf("a deletion still failed when %d calls had passed", maxCalls)
}

func deleteSparesNeighbour(s *session) {
	first, second := s.newService(), s.newService()
	first.ensure()
	second.ensure()
	s.restart()
	first.delete()
	second.expectTraffic("after a neighbour was deleted", s.Clients[0])
	second.expectConverged("after a neighbour was deleted")
}
