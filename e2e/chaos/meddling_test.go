package chaos

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	compute "cloud.google.com/go/compute/apiv1"
	"cloud.google.com/go/compute/apiv1/computepb"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	. "github.com/onsi/gomega"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/fake/aws"
	"github.com/isobar-k8s/isobar/fake/gce"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// office is the source range of someone else's rules.
const office = "198.51.100.0/24"

// revokeAWSRules empties a classic load balancer's group, and removes an NLB's
// rules from the Nodes' group.
func revokeAWSRules(ctx context.Context, running sim.Cloud, name string) error {
	client := ec2.NewFromConfig(aws.Of(running).AdminConfig(), func(o *ec2.Options) { o.RetryMaxAttempts = 1 })
	groups, err := client.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{})
	if err != nil {
		return err
	}
	for _, group := range groups.SecurityGroups {
		for _, rule := range group.IpPermissions {
			for _, source := range rule.IpRanges {
				if !strings.HasSuffix(*group.GroupName, name) && (source.Description == nil || !strings.HasSuffix(*source.Description, name)) {
					continue
				}
				rule.IpRanges, rule.UserIdGroupPairs = []ec2types.IpRange{source}, nil
				_, err := client.RevokeSecurityGroupIngress(ctx, &ec2.RevokeSecurityGroupIngressInput{GroupId: group.GroupId, IpPermissions: []ec2types.IpPermission{rule}})
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func deleteGCEFirewall(ctx context.Context, running sim.Cloud, name string) error {
	client, err := compute.NewFirewallsRESTClient(ctx, gce.From(running).ClientOptions()...)
	if err != nil {
		return err
	}
	_, err = client.Delete(ctx, &computepb.DeleteFirewallRequest{Project: gce.Project, Firewall: "k8s-fw-" + name})
	return errors.Join(err, client.Close())
}

// plantAWSRule opens the node ports in the Nodes' group, which load balancers share.
func plantAWSRule(ctx context.Context, running sim.Cloud) (func() error, error) {
	account := aws.Of(running)
	client, group := ec2.NewFromConfig(account.AdminConfig()), account.NodeSecurityGroup()
	_, err := client.AuthorizeSecurityGroupIngress(ctx, &ec2.AuthorizeSecurityGroupIngressInput{
		GroupId: &group, IpPermissions: []ec2types.IpPermission{{
			IpProtocol: new("tcp"), FromPort: new(int32(30000)), ToPort: new(int32(32767)), IpRanges: []ec2types.IpRange{{CidrIp: new(office)}},
		}},
	})
	return func() error {
		found, err := client.DescribeSecurityGroups(ctx, &ec2.DescribeSecurityGroupsInput{GroupIds: []string{group}})
		if err == nil && !slices.ContainsFunc(found.SecurityGroups[0].IpPermissions, func(rule ec2types.IpPermission) bool {
			return slices.ContainsFunc(rule.IpRanges, func(source ec2types.IpRange) bool { return *source.CidrIp == office })
		}) {
			return errors.New("someone else's rule was revoked")
		}
		return err
	}, err
}

// plantGCEFirewall opens the port that the Services use.
func plantGCEFirewall(ctx context.Context, running sim.Cloud) (func() error, error) {
	const name = "office-http"
	cloud := gce.From(running)
	client, err := compute.NewFirewallsRESTClient(ctx, cloud.ClientOptions()...)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = client.Close() })
	_, err = client.Insert(ctx, &computepb.InsertFirewallRequest{Project: gce.Project, FirewallResource: &computepb.Firewall{
		Name: new(name), Network: new(cloud.Network()), SourceRanges: []string{office},
		Allowed: []*computepb.Allowed{{IPProtocol: new("tcp"), Ports: []string{"80"}}},
	}})
	return func() error {
		found, err := client.Get(ctx, &computepb.GetFirewallRequest{Project: gce.Project, Firewall: name})
		if err == nil && !slices.Equal(found.SourceRanges, []string{office}) {
			return errors.New("someone else's firewall was changed")
		}
		return err
	}, err
}

// TestDriftIsRealAndIsRepaired shows that the drift of the random runs does harm.
func TestDriftIsRealAndIsRepaired(t *testing.T) {
	for _, cloud := range clouds() {
		for _, kind := range cloud.kinds {
			t.Run(cloud.name+"/"+kind.name, func(t *testing.T) {
				t.Parallel()
				r := newRig(t, cloud)
				r.create(subject, kind)
				r.await("the load balancer", func() error { return r.inOrder(subject, kind) })
				r.Settle(t)
				r.Expect(cloud.drift(t.Context(), r.Cloud(), cloudprovider.LoadBalancerName(r.get(subject)))).To(Succeed())
				r.Expect(r.inOrder(subject, kind)).NotTo(Succeed())
				r.Expect(r.audit()).To(BeNumerically(">", 0))
				r.Expect(r.inOrder(subject, kind)).To(Succeed())
			})
		}
	}
}
