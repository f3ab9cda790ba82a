package compute

import (
	"cmp"
	"net/netip"
)

// The address ranges of a simulated cloud. None is routed on the internet.
const (
	NodeRange     = "10.128.0.0/16"
	SpareRange    = "10.10.0.0/20"
	PodRange      = "100.96.0.0/11"
	externalRange = "198.18.0.0/15"
	ipv6Range     = "fd20:0:0:1::/64"
)

// SpareSubnetwork is a second subnetwork of the region, which holds no instance.
const SpareSubnetwork = "spare"

const podRangeName = "pods"

type region struct {
	Meta
	Status string   `json:"status"`
	Zones  []string `json:"zones"`
}

type zone struct {
	Meta
	Status string `json:"status"`
}

type network struct {
	Meta
	AutoCreateSubnetworks bool     `json:"autoCreateSubnetworks"`
	Subnetworks           []string `json:"subnetworks,omitempty"`
	IPv4Range             string   `json:"IPv4Range,omitempty"`
}

type subnetwork struct {
	Meta
	Network            string           `json:"network"`
	IPCIDRRange        netip.Prefix     `json:"ipCidrRange"`
	Purpose            string           `json:"purpose"`
	StackType          string           `json:"stackType"`
	InternalIPv6Prefix string           `json:"internalIpv6Prefix,omitempty"`
	SecondaryIPRanges  []secondaryRange `json:"secondaryIpRanges,omitempty"`
}

type secondaryRange struct {
	RangeName   string       `json:"rangeName"`
	IPCIDRRange netip.Prefix `json:"ipCidrRange"`
}

// Network gives the path of the cloud's only network.
func (c *Cloud) Network() Path {
	path := Path{Project: Project, Scope: Global, Collection: "networks", Name: "isobar"}
	if c.config.SharedVPC {
		path.Project = HostProject
	}
	if c.config.AutoNetwork {
		path.Name = "default"
	}
	return path
}

// Subnetwork gives the path of the subnetwork that holds the instances.
func (c *Cloud) Subnetwork() Path {
	network := c.Network()
	return Path{Project: network.Project, Scope: Regional, Location: Region, Collection: "subnetworks", Name: network.Name}
}

// SubnetworkLink gives the URL of [Cloud.Subnetwork], or "" on a legacy network.
func (c *Cloud) SubnetworkLink() string {
	if c.config.LegacyNetwork {
		return ""
	}
	return c.Link(c.Subnetwork())
}

func (c *Cloud) addProject(id, number string) {
	project := c.newMeta(Path{Project: id}, "project")
	project.Name, project.ID = id, number
	c.put(&project)
	for name, zones := range map[string][]string{Region: c.zones, OtherRegion: {OtherRegion + "-b"}} {
		region := &region{Meta: c.newMeta(Path{Project: id, Collection: "regions", Name: name}, "region"), Status: "UP"}
		for _, name := range zones {
			zone := &zone{Meta: c.newMeta(Path{Project: id, Collection: "zones", Name: name}, "zone"), Status: "UP"}
			zone.Region = region.SelfLink
			region.Zones = append(region.Zones, zone.SelfLink)
			c.put(zone)
		}
		c.put(region)
	}
}

// addNetwork makes the network, with the routes that Google gives every one.
func (c *Cloud) addNetwork() {
	network := &network{Meta: c.newMeta(c.Network(), "network"), AutoCreateSubnetworks: c.config.AutoNetwork}
	routes := Path{Project: network.path.Project, Scope: Global, Collection: "routes"}
	if c.config.LegacyNetwork {
		network.IPv4Range = NodeRange
	} else {
		c.addSubnetworks(network, routes)
	}
	c.put(network)
	c.put(&route{
		Meta: c.newMeta(routes.named("default-route-internet"), "route"), Network: network.SelfLink,
		DestRange: "0.0.0.0/0", Priority: new(int32(defaultPriority)), NextHopGateway: c.Link(internetGateway(routes.Project)),
	})
}

func (c *Cloud) addSubnetworks(network *network, routes Path) {
	addSubnetwork := func(name, cidr string) *subnetwork {
		subnet := &subnetwork{
			Meta: c.newMeta(c.Subnetwork().named(name), "subnetwork"), Network: network.SelfLink,
			IPCIDRRange: netip.MustParsePrefix(cidr), Purpose: "PRIVATE", StackType: "IPV4_ONLY",
		}
		network.Subnetworks = append(network.Subnetworks, subnet.SelfLink)
		c.put(subnet)
		c.put(&route{
			Meta: c.newMeta(routes.named("default-route-"+name), "route"), Network: network.SelfLink,
			DestRange: cidr, Priority: new(int32(0)), NextHopNetwork: network.SelfLink,
		})
		return subnet
	}
	addSubnetwork(SpareSubnetwork, SpareRange)
	nodes := addSubnetwork(c.Subnetwork().Name, NodeRange)
	if c.config.AliasRanges {
		nodes.SecondaryIPRanges = []secondaryRange{{podRangeName, netip.MustParsePrefix(PodRange)}}
	}
	if c.config.DualStack {
		nodes.StackType, nodes.InternalIPv6Prefix = "IPV4_IPV6", ipv6Range
	}
}

// useNetwork resolves the network of a firewall or route, which is in its project.
func (c *call) useNetwork(link *string) error {
	*link = cmp.Or(*link, "global/networks/default")
	network, err := use[*network](c, "resource.network", link, "networks", "networks.updatePolicy")
	if err == nil && network.path.Project != c.Path.Project {
		return invalid("resource.network", *link, "The network must be in the project '%s'.", c.Path.Project)
	}
	return err
}

// useSubnetwork resolves the subnetwork of an internal IP address.
func (c *call) useSubnetwork(link *string) (*subnetwork, error) {
	if c.config.LegacyNetwork {
		return nil, invalid("resource.subnetwork", *link, "A legacy network has no subnetworks, and no reserved internal addresses.")
	}
	if *link == "" {
		if !c.config.AutoNetwork {
			return nil, invalid("resource.subnetwork", "", "A subnetwork must be specified for a network in custom subnet mode.")
		}
		*link = c.Link(c.Subnetwork())
	}
	return use[*subnetwork](c, "resource.subnetwork", link, "subnetworks", "subnetworks.use")
}
