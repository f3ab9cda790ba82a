package gce_test

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func TestAnAddressThatAServiceAsksForStaysWhateverItsName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc := w.ensure(service())
	name := cloudprovider.LoadBalancerName(svc)
	w.reserve(name, `,"address":"`+ipOf(svc)+`"`)
	w.Expect(w.changes(edited(svc, atIP(ipOf(svc))))).To(BeEmpty())
	w.ensure(edited(svc, tcp(443)))
	w.Expect(w.names(regional + "addresses")).To(ConsistOf(name))
	w.Expect(w.remove(svc)).To(Succeed())
	w.expectNoLeaks()
}

func TestAHoldStaysWhileAnotherServiceUsesIt(t *testing.T) {
	t.Parallel()
	onBothSchemes(t, func(t *testing.T, scheme edit) {
		w := newWorld(t)
		svc := w.ensure(service(scheme, withUDP))
		guest := w.ensure(service(scheme, tcp(443), atIP(ipOf(svc))))
		w.expectServing(w.ensure(edited(svc, tcp(80))), w.nodes)
		w.Expect(w.remove(guest)).To(Succeed())
		w.ensure(svc)
		w.Expect(w.names(regional + "addresses")).To(BeEmpty())
	})
}

func TestAskingForAnInternalIPThatIsInUseLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	svc, other := w.ensure(service(internal)), w.ensure(service(internal))
	ip := ipOf(svc)
	for range 2 {
		w.Expect(w.syncOnly(edited(svc, atIP(ipOf(other))))).To(advises(cloudprovider.LoadBalancerName(other), "loadBalancerIP"))
		w.expectServing(svc, w.nodes)
	}
	w.Expect(w.names(regional + "addresses")).To(BeEmpty())
	w.Expect(ipOf(w.ensure(edited(svc, atIP(""))))).To(Equal(ip))
}

func TestAServiceGoesBackToItsLastIPOnlyIfThatIsFree(t *testing.T) {
	t.Parallel()
	for name, edits := range map[string][]edit{"external": {external}, "internal": {internal}, "internal with UDP": {internal, withUDP}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			ip := "10.128.7.7"
			if name == "external" {
				ip = w.reserve("mine", "")
			}
			svc := w.ensure(service(edits[0], atIP(ip)))
			w.byHand(http.MethodDelete, regional+"forwardingRules/"+cloudprovider.LoadBalancerName(svc), "")
			successor := w.ensure(service(edits[0], atIP(ip)))
			w.expectServing(w.ensure(edited(svc, append(edits, atIP(""))...)), w.nodes)
			w.Expect(ipOf(svc)).NotTo(Equal(ip))
			w.expectNoLeaks(svc, successor)
		})
	}
}

func TestAServiceGoesBackToAnAddressThatItShares(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	mine := w.reserve("mine", "")
	svc := w.ensure(service(atIP(mine)))
	w.ensure(service(atIP(mine), tcp(8080), withUDP))
	w.fault(sim.Fault{Call: "forwardingRules.insert", Error: "QUOTA_EXCEEDED", Times: 1})
	w.Expect(w.syncOnly(edited(svc, atIP(""), tcp(53, 443)))).NotTo(Succeed())
	w.Expect(ipOf(w.ensure(svc))).To(Equal(mine))
}

func TestOnALegacyNetworkAFailedEditKeepsTheIP(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.LegacyNetwork())
	svc := w.ensure(service(internal, spareSubnet, annotated("networking.gke.io/internal-load-balancer-allow-global-access", "true")))
	ip := ipOf(svc)
	w.fault(sim.Fault{Call: "forwardingRules.insert", Error: "QUOTA_EXCEEDED", Times: 1})
	w.Expect(w.syncOnly(edited(svc, tcp(443)))).NotTo(Succeed())
	w.restart()
	w.Expect(ipOf(w.ensure(svc))).To(Equal(ip))
	w.expectServing(svc, w.nodes)
	w.Expect(w.syncOnly(edited(svc, withUDP))).To(MatchError(cloudprovider.ErrInvalid))
}

func TestARefusedIPOrSubnetNamesTheFieldToCorrect(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	mine := w.reserve("mine", "")
	w.ensure(service(atIP(mine)))
	const subnet = "networking.gke.io/internal-load-balancer-subnet"
	w.Expect(w.syncOnly(service(atIP(mine)))).To(advises("conflict", "spec.loadBalancerIP"))
	w.Expect(w.syncOnly(service(internal, atIP("192.168.0.1")))).To(advises("outside", "spec.loadBalancerIP"))
	w.Expect(w.syncOnly(service(internal, annotated(subnet, "missing")))).To(advises("missing", subnet))
}
