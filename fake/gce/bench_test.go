package gce_test

import (
	"fmt"
	"net/netip"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		clock := &sim.Clock{}
		_, err := gce.Cloud()(sim.World{URL: "http://127.0.0.1:1", Zones: 3, Clock: clock, Calls: sim.NewCalls(clock)})
		check(b, err)
	}
}

// BenchmarkLargeCloud has 5,000 instances, and 500 load balancers of which the
// first has every instance and the others 500 each.
func BenchmarkLargeCloud(b *testing.B) {
	p := start(b)
	p.launch(4997, "")
	var links []string
	var live sim.Live
	for _, instance := range p.Fleet.List() {
		links = append(links, "zones/"+instance.Zone+"/instances/"+instance.ID)
		live.Nodes = append(live.Nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: instance.NodeName}})
	}
	lb := func(i int) string { return fmt.Sprintf("a%031x", i) }
	for i := range 500 {
		name := lb(i)
		live.Services = append(live.Services, &v1.Service{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name[1:])}})
		p.do(append(externalBalancer(name), members(inRegion+"/targetPools/"+name+"/addInstance", links[:500]...))...)
		p.do(firewall(name, allowed+",'destinationRanges':['"+p.do("GET "+rules+name).IPAddress+"']"))
	}
	pool := inRegion + "/targetPools/" + lb(0)
	p.do(members(pool+"/addInstance", links...))
	packet := sim.Packet{From: netip.MustParseAddr("203.0.113.7"), Address: p.do("GET " + rules + lb(0)).IPAddress, Port: 80, Protocol: v1.ProtocolTCP}

	for name, work := range map[string]func(){
		"get instance":   func() { p.do("GET " + node1) },
		"filtered list":  func() { p.do("GET " + inZoneA + "/instances?filter=name+eq+isobar-node-(1|4|7)") },
		"page of 500":    func() { p.do("GET " + inZoneA + "/instances") },
		"replace member": func() { p.do(members(pool+"/removeInstance", node1), members(pool+"/addInstance", node1)) },
		"replace rule":   func() { p.do("DELETE "+rules+lb(1), externalBalancer(lb(1))[2]) },
		"trace":          func() { check(b, p.Trace(packet).Err()) },
		"status":         func() { p.LoadBalancers() },
		"leaks":          func() { p.Leaks(live) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				work()
			}
		})
	}
}
