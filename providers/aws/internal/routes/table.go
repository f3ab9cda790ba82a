package routes

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
)

// table is the cluster's route table.
type table struct {
	id string
	// targets has the instance behind each IPv4 route to an instance, and "" for
	// each route that leads nowhere.
	targets targets
}

type targets map[netip.Prefix]string

func readTable(ctx context.Context, c *cluster.Cluster) (table, error) {
	input := &ec2.DescribeRouteTablesInput{Filters: c.InVPC()}
	if id := c.Config.RouteTableID; id != "" {
		input.Filters = []ec2types.Filter{api.Filter("route-table-id", id)}
	}
	var found []ec2types.RouteTable
	err := api.EachPage(ctx, ec2.NewDescribeRouteTablesPaginator(c.EC2, input), func(page *ec2.DescribeRouteTablesOutput) {
		found = append(found, page.RouteTables...)
	})
	if err != nil {
		return table{}, err
	}
	if c.Config.RouteTableID == "" {
		found = slices.DeleteFunc(found, func(t ec2types.RouteTable) bool { return !c.Uses(cluster.TagsOf(t.Tags)) })
	} else if len(found) == 0 {
		return table{}, cloudprovider.WithRemedy(fmt.Errorf("there is no route table %s", c.Config.RouteTableID), "correct RouteTableID in the cloud config")
	}
	if len(found) != 1 {
		return table{}, cloudprovider.WithRemedy(fmt.Errorf("%d route tables have the tag %s", len(found), c.TagKey()),
			"tag exactly one, or set RouteTableID in the cloud config, or pass --configure-cloud-routes=false")
	}
	t := table{id: aws.ToString(found[0].RouteTableId), targets: targets{}}
	for _, route := range found[0].Routes {
		destination, err := netip.ParsePrefix(aws.ToString(route.DestinationCidrBlock))
		if err == nil && (route.InstanceId != nil || route.State == ec2types.RouteStateBlackhole) {
			t.targets[destination] = aws.ToString(route.InstanceId)
		}
	}
	return t, nil
}
