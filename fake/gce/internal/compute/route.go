package compute

import (
	"cmp"
	"net/netip"
)

const (
	defaultPriority = 1000
	lowestPriority  = 65535
)

type route struct {
	Meta
	Network         string   `json:"network"`
	DestRange       string   `json:"destRange"`
	Priority        *int32   `json:"priority"`
	Tags            []string `json:"tags,omitempty"`
	NextHopInstance string   `json:"nextHopInstance,omitempty"`
	NextHopGateway  string   `json:"nextHopGateway,omitempty"`
	NextHopNetwork  string   `json:"nextHopNetwork,omitempty"`
	Warnings        []notice `json:"warnings,omitempty"`
}

func (r *route) quota() Quota {
	if r.NextHopNetwork != "" {
		return ""
	}
	return Routes
}

func (r *route) admit(c *call, _ resource) error {
	r.NextHopNetwork, r.Warnings = "", nil
	return cmp.Or(
		c.useNetwork(&r.Network),
		admitPriority(&r.Priority),
		checkNames("resource.tags", r.Tags...),
		r.admitDestination(c),
		r.admitNextHop(c))
}

func (r *route) admitDestination(c *call) error {
	destination, err := netip.ParsePrefix(r.DestRange)
	if err != nil || destination != destination.Masked() {
		return invalid("resource.destRange", r.DestRange, "Must be a CIDR address range.")
	}
	r.DestRange = destination.String()
	for _, subnet := range all[*subnetwork](&c.store, "subnetworks") {
		for _, local := range append([]secondaryRange{{IPCIDRRange: subnet.IPCIDRRange}}, subnet.SecondaryIPRanges...) {
			if local.IPCIDRRange.Overlaps(destination) && destination.Bits() >= local.IPCIDRRange.Bits() {
				return invalid("resource.destRange", r.DestRange, "It hides the address space of the network (%s).", local.IPCIDRRange)
			}
		}
	}
	return nil
}

func (r *route) admitNextHop(c *call) error {
	if (r.NextHopInstance == "") == (r.NextHopGateway == "") {
		return invalid("resource.nextHopInstance", r.NextHopInstance, "A route needs exactly one next hop.")
	}
	if r.NextHopInstance != "" {
		_, err := use[*Instance](c, "resource.nextHopInstance", &r.NextHopInstance, "instances", "instances.use")
		return err
	}
	path, _ := parseLink(r.NextHopGateway, c.Path.Project)
	if path != internetGateway(c.Path.Project) {
		return invalid("resource.nextHopGateway", r.NextHopGateway, "Only the default internet gateway is supported.")
	}
	r.NextHopGateway = c.Link(path)
	return nil
}

func (r *route) checkDelete(c *call) error {
	if r.NextHopNetwork != "" {
		return Errorf(Invalid, "The local route '%s' cannot be deleted.", r.path)
	}
	return c.need("networks.updatePolicy", c.Network())
}

// compute warns of a next hop that cannot forward. The route outlives it.
func (r *route) compute(c *Cloud) resource {
	shown := *r
	switch instance, found := c.byLink[r.NextHopInstance].(*Instance); {
	case r.NextHopInstance == "":
	case !found:
		shown.Warnings = []notice{{"NEXT_HOP_INSTANCE_NOT_FOUND", "The next hop instance does not exist."}}
	case !instance.CanIPForward:
		shown.Warnings = []notice{{"NEXT_HOP_CANNOT_IP_FORWARD", "The next hop instance cannot forward IP traffic."}}
	case instance.Status != statusRunning:
		shown.Warnings = []notice{{"NEXT_HOP_NOT_RUNNING", "The next hop instance is not running."}}
	}
	return &shown
}

func internetGateway(project string) Path {
	return Path{Project: project, Scope: Global, Collection: "gateways", Name: "default-internet-gateway"}
}

func admitPriority(priority **int32) error {
	if *priority == nil {
		*priority = new(int32(defaultPriority))
	}
	if **priority < 0 || **priority > lowestPriority {
		return invalid("resource.priority", **priority, "Must be between 0 and %d.", lowestPriority)
	}
	return nil
}
