package instances

import (
	"context"
	"net/netip"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/aws/internal/api"
	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
	"github.com/isobar-k8s/isobar/providers/internal/batch"
)

// fargate finds Fargate tasks, of which EC2 shows only the network interface.
type fargate struct {
	cluster *cluster.Cluster
	byIP    *batch.Batcher[string, ec2types.NetworkInterface]
}

func newFargate(c *cluster.Cluster) *fargate {
	const otherFilterValues = 2
	f := &fargate{cluster: c}
	f.byIP = batch.New(api.MaxFilterValues-otherFilterValues, f.describe)
	return f
}

// lookup replaces the results of the Nodes that are Fargate tasks.
func (f *fargate) lookup(ctx context.Context, nodes []cloudprovider.Node, results []cloudprovider.InstanceResult) {
	var ips []string
	var refs []Ref
	var positions []int
	for i, node := range nodes {
		ref, err := RefOf(node)
		if err != nil || !ref.isFargate() {
			continue
		}
		ip, valid := fargateIP(ref.ID)
		if !valid {
			results[i].Err = cloudprovider.Invalid("provider ID %q ends in neither fargate-<IP> nor fargate-ip-<a>-<b>-<c>-<d>", node.ProviderID)
			continue
		}
		ips, refs, positions = append(ips, ip), append(refs, ref), append(positions, i)
	}
	for i, answer := range f.byIP.GetAll(ctx, ips) {
		result := &results[positions[i]]
		if result.Err = answer.Err; answer.Err == nil && !answer.Found {
			result.Err = refs[i].absent(f.cluster.Region)
		} else if answer.Err == nil {
			result.Instance = cloudprovider.Instance{
				ProviderID: nodes[positions[i]].ProviderID,
				Zone:       aws.ToString(answer.Value.AvailabilityZone),
				Addresses:  f.addresses(answer.Value),
			}
		}
	}
}

func fargateIP(id string) (string, bool) {
	text := strings.TrimPrefix(id, fargatePrefix)
	if name, found := strings.CutPrefix(text, "ip-"); found {
		name, _, _ = strings.Cut(name, ".")
		text = strings.ReplaceAll(name, "-", ".")
	}
	ip, err := netip.ParseAddr(text)
	return text, err == nil && ip.Is4()
}

func (f *fargate) addresses(eni ec2types.NetworkInterface) []v1.NodeAddress {
	var list addressList
	for _, family := range f.cluster.Config.IPFamilies() {
		if family == v1.IPv4Protocol {
			list.add(v1.NodeInternalIP, eni.PrivateIpAddress)
		} else if len(eni.Ipv6Addresses) > 0 {
			list.add(v1.NodeInternalIP, eni.Ipv6Addresses[0].Ipv6Address)
		}
		list.add(v1.NodeInternalDNS, eni.PrivateDnsName)
	}
	return list
}

func (f *fargate) describe(ctx context.Context, ips []string) (map[string]ec2types.NetworkInterface, error) {
	input := &ec2.DescribeNetworkInterfacesInput{
		Filters: append(f.cluster.InVPC(), api.Filter("attachment.status", "attached"), api.Filter("private-ip-address", ips...)),
	}
	found := map[string]ec2types.NetworkInterface{}
	err := api.EachPage(ctx, ec2.NewDescribeNetworkInterfacesPaginator(f.cluster.EC2, input), func(page *ec2.DescribeNetworkInterfacesOutput) {
		for _, eni := range page.NetworkInterfaces {
			found[aws.ToString(eni.PrivateIpAddress)] = eni
		}
	})
	return found, err
}
