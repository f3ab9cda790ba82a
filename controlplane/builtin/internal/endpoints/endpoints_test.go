//nolint:staticcheck // Endpoints are deprecated, and still read by many clients.
package endpoints

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

func TestEndpointsBeyondCapacityKeepTheReadyAndSaySo(t *testing.T) {
	pods := func(count int, ready v1.ConditionStatus) *cohort {
		pod := &v1.Pod{Status: v1.PodStatus{Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: ready}}}}
		return &cohort{endpoints: slices.Repeat([]discoveryv1.Endpoint{endpointOf(&v1.Service{}, pod, "10.0.0.1")}, count)}
	}
	var e v1.Endpoints
	for _, step := range []struct {
		unready int
		mark    string
	}{{capacity, "truncated"}, {capacity - 10, ""}} {
		list(&e, []*cohort{pods(step.unready, v1.ConditionFalse), pods(10, v1.ConditionTrue)})
		if len(e.Subsets) != 2 || len(e.Subsets[0].NotReadyAddresses) != capacity-10 || len(e.Subsets[1].Addresses) != 10 {
			t.Errorf("with %d unready Pods, want all 10 ready addresses and %d others", step.unready, capacity-10)
		}
		if mark := e.Annotations[v1.EndpointsOverCapacity]; mark != step.mark {
			t.Errorf("with %d unready Pods the mark is %q, want %q", step.unready, mark, step.mark)
		}
	}
}
