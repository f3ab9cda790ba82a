package balancing

import (
	"strings"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
)

// firewall judges one kind of flow from a load balancer to its targets. The
// nodes' group has rules for every load balancer, so it is read once for each
// zone and port and not for each target.
type firewall struct {
	flowTo   func(zone *ec2.Zone, port int32) ec2.Flow
	verdicts map[entrance]*ec2.Rule
}

type entrance struct {
	group *ec2.Group
	zone  *ec2.Zone
	port  int32
}

func newFirewall(flowTo func(zone *ec2.Zone, port int32) ec2.Flow) firewall {
	return firewall{flowTo: flowTo, verdicts: map[entrance]*ec2.Rule{}}
}

// admit gives the first of an instance's groups that lets the flow in, and its
// rule, or nil for both.
func (f firewall) admit(instance *ec2.Instance, port int32) (*ec2.Group, *ec2.Rule) {
	for _, group := range instance.Groups() {
		at := entrance{group, instance.Zone, port}
		rule, known := f.verdicts[at]
		if !known {
			rule = group.Admit(f.flowTo(instance.Zone, port))
			f.verdicts[at] = rule
		}
		if rule != nil {
			return group, rule
		}
	}
	return nil, nil
}

func groupNames(groups ...*ec2.Group) string {
	return "security group " + strings.Join(account.Map(groups, func(g *ec2.Group) string { return g.Name + " (" + g.ID + ")" }), " or ")
}
