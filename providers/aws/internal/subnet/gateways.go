package subnet

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
)

// gateways says which route tables lead to an internet gateway.
type gateways struct {
	main     bool
	bySubnet map[string]bool
}

func (g gateways) reach(subnetID string) bool {
	if public, explicit := g.bySubnet[subnetID]; explicit {
		return public
	}
	return g.main
}

func (f *Finder) describeGateways(ctx context.Context) (gateways, error) {
	found := gateways{bySubnet: map[string]bool{}}
	pages := ec2.NewDescribeRouteTablesPaginator(f.cluster.EC2, &ec2.DescribeRouteTablesInput{Filters: f.cluster.InVPC()})
	err := api.EachPage(ctx, pages, func(page *ec2.DescribeRouteTablesOutput) {
		for _, table := range page.RouteTables {
			public := slices.ContainsFunc(table.Routes, func(route ec2types.Route) bool {
				return strings.HasPrefix(aws.ToString(route.GatewayId), "igw")
			})
			for _, association := range table.Associations {
				if aws.ToBool(association.Main) {
					found.main = public
				} else {
					found.bySubnet[aws.ToString(association.SubnetId)] = public
				}
			}
		}
	})
	return found, err
}
