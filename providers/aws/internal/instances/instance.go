package instances

import (
	"cmp"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/providers/aws/internal/cluster"
)

// Instance is the part of an EC2 instance that the provider uses.
type Instance struct {
	ID, Type, Zone, VPC string
	PrivateDNS          string
	State               ec2types.InstanceStateName
	// InCluster is true if it carries the cluster's tag.
	InCluster      bool
	SecurityGroups []string
	Addresses      []v1.NodeAddress
	// Interfaces are the IDs of its network interfaces, the primary one first.
	Interfaces []string
	// Forwards is true if the primary interface has no source/destination check.
	Forwards bool
}

// Running reports whether a load balancer would accept the instance.
func (i *Instance) Running() bool { return i.State == ec2types.InstanceStateNameRunning }

// Ending reports whether the instance will never run again.
func (i *Instance) Ending() bool {
	return i.State == ec2types.InstanceStateNameShuttingDown || i.State == ec2types.InstanceStateNameTerminated
}

func convert(c *cluster.Cluster, raw *ec2types.Instance) *Instance {
	interfaces := attached(raw.NetworkInterfaces)
	instance := &Instance{
		ID:         aws.ToString(raw.InstanceId),
		Type:       string(raw.InstanceType),
		VPC:        aws.ToString(raw.VpcId),
		PrivateDNS: aws.ToString(raw.PrivateDnsName),
		InCluster:  c.Uses(cluster.TagsOf(raw.Tags)),
		Addresses:  addresses(c.Config.IPFamilies(), raw, interfaces),
		Forwards:   raw.SourceDestCheck != nil && !*raw.SourceDestCheck,
	}
	if raw.State != nil {
		instance.State = raw.State.Name
	}
	if raw.Placement != nil {
		instance.Zone = aws.ToString(raw.Placement.AvailabilityZone)
	}
	for _, group := range raw.SecurityGroups {
		instance.SecurityGroups = append(instance.SecurityGroups, aws.ToString(group.GroupId))
	}
	for _, eni := range interfaces {
		instance.Interfaces = append(instance.Interfaces, aws.ToString(eni.NetworkInterfaceId))
	}
	return instance
}

// attached gives the interfaces in use, by device index and network card.
func attached(all []ec2types.InstanceNetworkInterface) []ec2types.InstanceNetworkInterface {
	position := func(eni ec2types.InstanceNetworkInterface) []int32 {
		if eni.Attachment == nil {
			return []int32{math.MaxInt32}
		}
		return []int32{aws.ToInt32(eni.Attachment.DeviceIndex), aws.ToInt32(eni.Attachment.NetworkCardIndex)}
	}
	inUse := slices.DeleteFunc(slices.Clone(all), func(eni ec2types.InstanceNetworkInterface) bool {
		return eni.Status != ec2types.NetworkInterfaceStatusInUse
	})
	slices.SortStableFunc(inUse, func(a, b ec2types.InstanceNetworkInterface) int { return slices.Compare(position(a), position(b)) })
	return inUse
}

type addressList []v1.NodeAddress

// add leaves out repeats, for which the API server would refuse the Node.
func (l *addressList) add(kind v1.NodeAddressType, address *string) {
	if entry := (v1.NodeAddress{Type: kind, Address: aws.ToString(address)}); entry.Address != "" && !slices.Contains(*l, entry) {
		*l = append(*l, entry)
	}
}

func addresses(families []v1.IPFamily, raw *ec2types.Instance, interfaces []ec2types.InstanceNetworkInterface) []v1.NodeAddress {
	var list addressList
	for _, family := range families {
		if family == v1.IPv6Protocol {
			for _, eni := range interfaces {
				if len(eni.Ipv6Addresses) > 0 {
					list.add(v1.NodeInternalIP, eni.Ipv6Addresses[0].Ipv6Address)
				}
			}
			continue
		}
		for _, eni := range interfaces {
			for _, ip := range primaryFirst(eni.PrivateIpAddresses) {
				list.add(v1.NodeInternalIP, ip.PrivateIpAddress)
			}
		}
		list.add(v1.NodeExternalIP, raw.PublicIpAddress)
		list.add(v1.NodeInternalDNS, raw.PrivateDnsName)
		list.add(v1.NodeHostName, raw.PrivateDnsName)
		list.add(v1.NodeExternalDNS, raw.PublicDnsName)
	}
	return list
}

// primaryFirst matters because EC2 promises no order, and the first InternalIP
// is the one that the cluster uses.
func primaryFirst(ips []ec2types.InstancePrivateIpAddress) []ec2types.InstancePrivateIpAddress {
	rank := func(ip ec2types.InstancePrivateIpAddress) int {
		if aws.ToBool(ip.Primary) {
			return 0
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(ips), func(a, b ec2types.InstancePrivateIpAddress) int { return cmp.Compare(rank(a), rank(b)) })
}
