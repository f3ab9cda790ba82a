package gce_test

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simgce "github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func (w *world) routes() cloudprovider.Routes {
	routes, _ := w.provider.Routes()
	return routes
}

func podCIDR(i int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(244 + i/256), byte(i), 0}), 24)
}

func TestRoutesLeadToFQDNNodesInBothFamilies(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.FQDNNodes(), simgce.DualStack(), simgce.SharedVPC(), simgce.LinkHost("compute.example.net"))
	node, v6 := w.nodes[0], netip.MustParsePrefix("fd00:1::/64")
	unnamed := cloudprovider.Node{Name: w.nodes[1].Name, UID: w.nodes[1].UID}
	for range 2 {
		w.Expect(w.routes().Create(w.ctx, podCIDR(0), node)).To(Succeed())
		w.Expect(w.routes().Create(w.ctx, v6, node)).To(Succeed())
		w.Expect(w.routes().Create(w.ctx, podCIDR(1), unnamed)).To(Succeed())
		w.Expect(w.routes().Create(w.ctx, podCIDR(2), w.nodes[2])).To(Succeed())
	}
	w.Expect(w.cloud.Fleet.SetState(w.nodes[2].Name, sim.Terminated)).To(Succeed())
	listed, err := w.routes().List(w.ctx, []cloudprovider.Node{node, unnamed, w.nodes[2]})
	w.Expect(listed, err).To(ConsistOf(
		cloudprovider.Route{Name: "isobar-" + string(node.UID), Destination: podCIDR(0), NodeName: node.Name},
		And(HaveField("Destination", v6), HaveField("NodeName", node.Name)),
		HaveField("NodeName", unnamed.Name),
		And(HaveField("Destination", podCIDR(2)), HaveField("NodeName", ""))))
	for _, route := range append(listed, listed[0]) {
		w.Expect(w.routes().Delete(w.ctx, route)).To(Succeed())
	}
	w.expectNoLeaks()
}

func TestRoutesOfAClusterWithALongerNameAreNotOurs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ours := w.cloud.ClusterName
	w.cloud.ClusterName = ours + "-b"
	w.restart()
	w.Expect(w.routes().Create(w.ctx, podCIDR(0), w.nodes[0])).To(Succeed())
	w.cloud.ClusterName = ours
	w.restart()
	w.Expect(w.routes().List(w.ctx, w.nodes)).To(BeEmpty())

	w.cloud.ClusterName = ".*|"
	w.restart()
	w.Expect(w.routes().List(w.ctx, w.nodes)).Error().To(advises("cannot be named", "--cluster-name"))
}

func TestTheRouteOfANodeThatIsLeftAloneIsStillItsRoute(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.FQDNNodes())
	w.Expect(w.routes().Create(w.ctx, podCIDR(0), w.nodes[0])).To(Succeed())
	w.nodes[0].ProviderID = strings.Replace(w.nodes[0].ProviderID, simgce.Project, "other", 1)
	w.Expect(w.routes().List(w.ctx, w.nodes)).To(ConsistOf(HaveField("NodeName", w.nodes[0].Name)))
}

func TestAThousandRoutesSpanPagesUnderASmallQuota(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simgce.PageSize(200), simgce.RateQuota(simgce.Lists, 2))
	w.addNodes(997, "")
	for i, node := range w.nodes {
		w.Expect(w.routes().Create(w.ctx, podCIDR(i), node)).To(Succeed())
	}
	listed := make(chan []cloudprovider.Route, 1)
	counts := w.calls(func() {
		go func() {
			routes, _ := w.routes().List(w.ctx, w.nodes)
			listed <- routes
		}()
		w.Eventually(func() int {
			w.cloud.Clock.Advance(2 * time.Second)
			return len(listed)
		}, time.Minute, time.Millisecond).Should(Equal(1))
	})
	w.Expect(<-listed).To(And(HaveLen(1000), HaveEach(HaveField("NodeName", Not(BeEmpty())))))
	w.Expect(counts.Throttled).To(BeNumerically(">", 0))
	w.Expect(counts.Reads-counts.Throttled).To(Equal(5), "no page is read twice")
}
