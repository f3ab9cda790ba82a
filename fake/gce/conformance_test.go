package gce_test

import (
	"net/netip"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider/conformance"
	"github.com/isobar-k8s/isobar/cloudprovider/conformance/simulated"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestConformance(t *testing.T) {
	for scheme, clients := range map[string][2]netip.Addr{
		"External": {},
		"Internal": {netip.MustParseAddr("10.128.200.1"), netip.MustParseAddr("10.128.200.2")},
	} {
		cloud := simulated.Cloud{
			Driver:     gce.Cloud(),
			ProviderID: func(vm sim.Instance) string { return "gce://" + gce.Project + "/" + vm.Zone + "/" + vm.ID },
			MissingID:  "no-such-vm",
			Refusal:    "forbidden",
			Service:    func(svc *v1.Service) { svc.Annotations["networking.gke.io/load-balancer-type"] = scheme },
		}
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			conformance.Run(t, func(t *testing.T) conformance.Harness {
				harness := cloud.Harness(t)
				harness.Clients = clients
				return harness
			})
		})
	}
}
