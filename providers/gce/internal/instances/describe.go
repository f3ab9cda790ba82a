package instances

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
)

// podPrefixV6 is the size of the part of a VM's IPv6 range that Pods get.
const podPrefixV6 = 112

func describe(ref Ref, vm *pb.Instance, ipv6First bool) (cloudprovider.Instance, error) {
	if len(vm.GetNetworkInterfaces()) == 0 {
		return cloudprovider.Instance{}, fmt.Errorf("VM %s has no network interface", ref.Name)
	}
	return cloudprovider.Instance{
		ProviderID: ref.providerID(),
		Type:       api.NameIn(vm.GetMachineType()),
		Zone:       ref.Zone,
		Region:     api.RegionOf(ref.Zone),
		State:      state(vm),
		Addresses:  addresses(vm, ipv6First),
		PodCIDRs:   podCIDRs(vm),
	}, nil
}

// state is never destroyed: a VM that can be read can start again, even one
// that GCE calls TERMINATED.
func state(vm *pb.Instance) cloudprovider.InstanceState {
	switch vm.GetStatus() {
	case "TERMINATED", "STOPPED", "SUSPENDED":
		return cloudprovider.InstanceStopped
	default:
		return cloudprovider.InstanceRunning
	}
}

func addresses(vm *pb.Instance, ipv6First bool) []v1.NodeAddress {
	var first, second []v1.NodeAddress
	add := func(kind v1.NodeAddressType, ip string) {
		switch address := (v1.NodeAddress{Type: kind, Address: ip}); {
		case ip == "":
		case strings.Contains(ip, ":") == ipv6First:
			first = append(first, address)
		default:
			second = append(second, address)
		}
	}
	for _, nic := range vm.GetNetworkInterfaces() {
		add(v1.NodeInternalIP, nic.GetNetworkIP())
		for _, access := range nic.GetAccessConfigs() {
			add(v1.NodeExternalIP, access.GetNatIP())
		}
		add(v1.NodeInternalIP, ipv6Of(nic))
	}
	return append(first, second...)
}

func ipv6Of(nic *pb.NetworkInterface) string {
	if access := nic.GetIpv6AccessConfigs(); nic.GetIpv6Address() == "" && nic.GetIpv6AccessType() == "EXTERNAL" && len(access) > 0 {
		return access[len(access)-1].GetExternalIpv6()
	}
	return nic.GetIpv6Address()
}

func podCIDRs(vm *pb.Instance) []netip.Prefix {
	nics := vm.GetNetworkInterfaces()
	nic := nics[max(slices.IndexFunc(nics, func(nic *pb.NetworkInterface) bool { return nic.GetName() == "nic0" }), 0)]
	var cidrs []netip.Prefix
	if aliases := nic.GetAliasIpRanges(); len(aliases) > 0 {
		if alias, err := netip.ParsePrefix(aliases[0].GetIpCidrRange()); err == nil {
			cidrs = append(cidrs, alias)
		}
	}
	if ip, err := netip.ParseAddr(ipv6Of(nic)); err == nil {
		cidrs = append(cidrs, netip.PrefixFrom(ip, podPrefixV6).Masked())
	}
	return cidrs
}

// nodeTag gives the longest of a VM's network tags that its name starts with.
func nodeTag(vm *pb.Instance) string {
	var longest string
	for _, tag := range vm.GetTags().GetItems() {
		if strings.HasPrefix(vm.GetName(), tag) && len(tag) > len(longest) {
			longest = tag
		}
	}
	return longest
}
