// Package ec2 simulates one VPC of Amazon EC2: its instances, subnets, routes
// and security groups. Everything in it needs the account's lock.
package ec2

import (
	"net/netip"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Service is the state of EC2.
type Service struct {
	account *account.Account
	layout  Layout

	vpc         *vpc
	zones       account.Table[*Zone]
	subnets     account.Table[*Subnet]
	routeTables account.Table[*routeTable]
	groups      account.Table[*Group]
	instances   account.Table[*Instance]
	interfaces  account.Table[*networkInterface]
	addresses   account.Table[*Address]

	instanceByHostname map[string]*Instance
	// groupByName has the names in lower case, in which they must differ.
	groupByName map[string]*Group

	defaultGroup *Group
	nodeGroup    *Group
	lastPublicIP netip.Addr
	// unfiltered holds the smaller buckets of the actions that have two.
	unfiltered map[string]sim.Limit
}

// API gives the service's actions.
func (s *Service) API() query.API {
	return query.API{
		Name: "ec2", Service: "ec2", Version: "2016-11-15", Dialect: query.EC2, TagAction: "CreateTags", Cost: cost,
		Actions: []query.Action{
			query.Define(s, "DescribeInstances", (*Service).describeInstances),
			query.Define(s, "DescribeInstanceTopology", (*Service).describeTopology),
			query.Define(s, "ModifyInstanceAttribute", (*Service).modifyInstance),
			query.Define(s, "DescribeNetworkInterfaces", (*Service).describeInterfaces),
			query.Define(s, "ModifyNetworkInterfaceAttribute", (*Service).modifyInterface),
			query.Define(s, "DescribeAvailabilityZones", (*Service).describeZones),
			query.Define(s, "DescribeVpcs", (*Service).describeVPCs),
			query.Define(s, "DescribeSubnets", (*Service).describeSubnets),
			query.Define(s, "CreateSubnet", (*Service).createSubnet),
			query.Define(s, "AllocateAddress", (*Service).allocateAddress),
			query.Define(s, "DescribeRouteTables", (*Service).describeRouteTables),
			query.Define(s, "CreateRouteTable", (*Service).createRouteTable),
			query.Define(s, "AssociateRouteTable", (*Service).associateRouteTable),
			query.Define(s, "CreateRoute", (*Service).createRoute),
			query.Define(s, "DeleteRoute", (*Service).deleteRoute),
			query.Define(s, "DescribeSecurityGroups", (*Service).describeGroups),
			query.Define(s, "CreateSecurityGroup", (*Service).createGroup),
			query.Define(s, "DeleteSecurityGroup", (*Service).deleteGroup),
			query.Define(s, "AuthorizeSecurityGroupIngress", (*Service).authorizeIngress),
			query.Define(s, "RevokeSecurityGroupIngress", (*Service).revokeIngress),
			query.Define(s, "CreateTags", (*Service).createTags),
			query.Define(s, "DeleteTags", (*Service).deleteTags),
		},
	}
}

// cost gives each action a bucket of its own, as EC2 does.
func cost(action query.Action) (time.Duration, []sim.Limit) {
	latency, bucket := 60*time.Millisecond, sim.TokenBucket(100, 20)
	if action.Writes() {
		latency, bucket = 150*time.Millisecond, sim.TokenBucket(50, 5)
	}
	switch action.Name {
	case "CreateTags", "DeleteTags":
		bucket = sim.TokenBucket(100, 10)
	case "ModifyNetworkInterfaceAttribute":
		bucket = sim.TokenBucket(100, 5)
	case "DescribeInstanceTopology":
		bucket = sim.TokenBucket(1, 1)
	}
	return latency, []sim.Limit{bucket}
}

// done is the result of most writes.
type done struct {
	Return bool `xml:"return"`
}

func succeeded() (done, error) { return done{Return: true}, nil }

func invalid(format string, args ...any) error {
	return query.Errorf("InvalidParameterValue", format, args...)
}
