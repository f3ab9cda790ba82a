package compute

const (
	statusRunning = "RUNNING"
	// statusStopped is what the API calls an instance that can start again.
	statusStopped = "TERMINATED"
)

// Instance is a VM.
type Instance struct {
	Meta
	Status            string             `json:"status"`
	MachineType       string             `json:"machineType"`
	CanIPForward      bool               `json:"canIpForward"`
	Tags              Tags               `json:"tags"`
	NetworkInterfaces []NetworkInterface `json:"networkInterfaces,omitempty"`

	nodeName string
}

// Tags are an instance's network tags.
type Tags struct {
	Items []string `json:"items,omitempty"`
}

// NetworkInterface attaches an instance to a subnetwork.
type NetworkInterface struct {
	Name                     string         `json:"name"`
	Network                  string         `json:"network"`
	Subnetwork               string         `json:"subnetwork,omitempty"`
	NetworkIP                string         `json:"networkIP,omitempty"`
	StackType                string         `json:"stackType,omitempty"`
	AccessConfigs            []AccessConfig `json:"accessConfigs,omitempty"`
	AliasIPRanges            []AliasIPRange `json:"aliasIpRanges,omitempty"`
	IPv6Address              string         `json:"ipv6Address,omitempty"`
	IPv6AccessType           string         `json:"ipv6AccessType,omitempty"`
	InternalIPv6PrefixLength int32          `json:"internalIpv6PrefixLength,omitempty"`
	IPv6AccessConfigs        []AccessConfig `json:"ipv6AccessConfigs,omitempty"`
}

// AccessConfig gives an interface an external address.
type AccessConfig struct {
	Name         string `json:"name"`
	Type         string `json:"type"`
	NatIP        string `json:"natIP,omitempty"`
	ExternalIPv6 string `json:"externalIpv6,omitempty"`
}

// AliasIPRange is a range that the network routes to an interface.
type AliasIPRange struct {
	IPCIDRRange         string `json:"ipCidrRange"`
	SubnetworkRangeName string `json:"subnetworkRangeName,omitempty"`
}

func (i *Instance) holds() []string {
	var ips []string
	for _, nic := range i.NetworkInterfaces {
		ips = append(ips, nic.NetworkIP)
		for _, access := range nic.AccessConfigs {
			ips = append(ips, access.NatIP)
		}
	}
	return ips
}

func (i *Instance) subnetwork() string {
	if len(i.NetworkInterfaces) == 0 {
		return ""
	}
	return i.NetworkInterfaces[0].Subnetwork
}
