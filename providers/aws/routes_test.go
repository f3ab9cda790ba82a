package aws_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/cloudprovider"
	simaws "github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/sim"
)

func podCIDR(i int) netip.Prefix { return netip.MustParsePrefix(fmt.Sprintf("100.96.%d.0/24", i)) }

func (w *world) routes() cloudprovider.Routes {
	routes, _ := w.provider.Routes()
	return routes
}

func route(i int, nodeName string) cloudprovider.Route {
	return cloudprovider.Route{Name: "isobar-" + podCIDR(i).String(), Destination: podCIDR(i), NodeName: nodeName}
}

func TestRouteTableHoldsANATInstancesRoute(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	nat := must(w.account.Launch(simaws.InstanceSpec{}))
	table := must(w.ec2.DescribeRouteTables(ctx, &ec2.DescribeRouteTablesInput{
		Filters: []ec2types.Filter{{Name: new("tag-key"), Values: []string{clusterTag}}},
	})).RouteTables[0]
	must(w.ec2.CreateRoute(ctx, &ec2.CreateRouteInput{RouteTableId: table.RouteTableId, DestinationCidrBlock: new(podCIDR(9).String()), InstanceId: &nat.ID}))

	w.Expect(w.routes().Create(ctx, podCIDR(0), w.nodes[0])).To(Succeed())
	w.Expect(w.routes().Create(ctx, podCIDR(9), w.nodes[1])).To(remedied("remove the other route"))
	w.Expect(w.routes().List(ctx, w.nodes)).To(ConsistOf(route(0, w.nodes[0].Name)))
}

func TestRoutesFollowTheirInstances(t *testing.T) {
	t.Parallel()
	w, ctx := newWorld(t), t.Context()
	w.addNode(sim.InstanceSpec{})
	must(w.account.AttachInterface(idOf(w.nodes[0]), simaws.InterfaceSpec{}))
	for i, node := range w.nodes {
		w.Expect(w.routes().Create(ctx, podCIDR(i), node)).To(Succeed())
		w.Expect(w.routes().Create(ctx, podCIDR(i), node)).To(Succeed())
	}
	twoInterfaces := must(w.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{idOf(w.nodes[0])}})).Reservations[0].Instances[0]
	w.Expect(twoInterfaces.SourceDestCheck).To(HaveValue(BeFalse()))

	w.Expect(w.Fleet.SetState(w.nodes[1].Name, sim.Stopped)).To(Succeed())
	w.Expect(w.Fleet.SetState(w.nodes[2].Name, sim.Terminated)).To(Succeed())
	w.restart()
	w.Expect(w.routes().List(ctx, w.nodes[:2])).To(ConsistOf(route(0, w.nodes[0].Name), route(1, w.nodes[1].Name), route(2, ""), route(3, "")))
	for range 2 {
		w.Expect(w.routes().Delete(ctx, route(2, ""))).To(Succeed())
	}
	w.Expect(w.routes().List(ctx, w.nodes)).To(HaveLen(3))
}

func TestUnknownRouteTable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, simaws.WithConfig("RouteTableID = rtb-0123456789abcdef0"))
	w.Expect(w.routes().List(t.Context(), nil)).Error().To(remedied("RouteTableID"))
}
