package compute

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/netip"

	"github.com/isobar-k8s/isobar/fake/sim"
)

const defaultMachineType = "e2-standard-2"

// Launch implements [sim.Machines].
func (c *Cloud) Launch(serial int, zone, machineType string) (sim.Instance, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	machineType = cmp.Or(machineType, defaultMachineType)
	if !validName.MatchString(machineType) {
		return sim.Instance{}, fmt.Errorf("%q is not the name of a machine type, such as %s", machineType, defaultMachineType)
	}
	nic, err := c.newInterface(serial)
	if err != nil {
		return sim.Instance{}, err
	}
	name := fmt.Sprintf("%s-%d", NodeTag, serial)
	instance := &Instance{
		Meta:              c.newMeta(Path{Project, Zonal, zone, "instances", name}, "instance"),
		Status:            statusRunning,
		MachineType:       c.Link(Path{Project, Zonal, zone, "machineTypes", machineType}),
		CanIPForward:      true,
		Tags:              Tags{Items: []string{NodeTag}},
		NetworkInterfaces: []NetworkInterface{nic},
		nodeName:          name,
	}
	if c.config.FQDNNodes {
		instance.nodeName = InternalDNSName(name, zone)
	}
	c.put(instance)
	c.machines[name] = instance.SelfLink
	return sim.Instance{ID: name, NodeName: instance.nodeName, Zone: zone, Type: machineType, IP: netip.MustParseAddr(nic.NetworkIP)}, nil
}

// InternalDNSName gives the fully qualified name of an instance.
func InternalDNSName(name, zone string) string {
	return fmt.Sprintf("%s.%s.c.%s.internal", name, zone, Project)
}

func (c *Cloud) newInterface(serial int) (NetworkInterface, error) {
	internal, internalErr := c.allocate(netip.MustParsePrefix(NodeRange))
	external, externalErr := c.allocateExternal()
	nic := NetworkInterface{
		Name: "nic0", Network: c.Link(c.Network()), Subnetwork: c.SubnetworkLink(),
		NetworkIP: internal, StackType: "IPV4_ONLY",
		AccessConfigs: []AccessConfig{{Name: "External NAT", Type: "ONE_TO_ONE_NAT", NatIP: external}},
	}
	if c.config.DualStack {
		ip := netip.MustParsePrefix(ipv6Range).Addr().As16()
		binary.BigEndian.PutUint32(ip[8:], uint32(serial))
		nic.StackType, nic.IPv6AccessType = "IPV4_IPV6", "INTERNAL"
		nic.IPv6Address, nic.InternalIPv6PrefixLength = netip.AddrFrom16(ip).String(), 96
	}
	if c.config.AliasRanges {
		pods := netip.MustParsePrefix(PodRange)
		if limit := 1 << (24 - pods.Bits()); serial > limit {
			return nic, fmt.Errorf("the pod range %s has alias ranges for only %d instances", pods, limit)
		}
		ip := pods.Addr().As4()
		binary.BigEndian.PutUint32(ip[:], binary.BigEndian.Uint32(ip[:])+uint32(serial-1)<<8)
		nic.AliasIPRanges = []AliasIPRange{{netip.PrefixFrom(netip.AddrFrom4(ip), 24).String(), podRangeName}}
	}
	return nic, cmp.Or(internalErr, externalErr)
}

// SetState implements [sim.Machines]. A stopped instance gives up its external
// IP, and gets another when it starts.
func (c *Cloud) SetState(name string, state sim.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if state == sim.Terminated {
		c.destroy(c.machines[name])
		delete(c.machines, name)
		return
	}
	// The fleet names only instances that exist, and the external range has room
	// for all that a fleet can launch.
	_ = c.edit(name, func(instance *Instance) {
		instance.Status = statusStopped
		if state == sim.Running {
			instance.Status = statusRunning
		}
		for _, nic := range instance.NetworkInterfaces {
			for i := range nic.AccessConfigs {
				if nic.AccessConfigs[i].NatIP = ""; state == sim.Running {
					nic.AccessConfigs[i].NatIP, _ = c.allocateExternal()
				}
			}
		}
	})
}

// SetZoneReachable implements [sim.Machines].
func (c *Cloud) SetZoneReachable(zone string, reachable bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if reachable {
		c.lostZones.Delete(zone)
	} else {
		c.lostZones.Insert(zone)
	}
}

// Edit changes an instance, except for the fields of its [Meta].
func (c *Cloud) Edit(name string, change func(*Instance)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.edit(name, change)
}

func (c *Cloud) edit(name string, change func(*Instance)) error {
	old, err := c.machine(name)
	if err != nil {
		return err
	}
	edited := &Instance{nodeName: old.nodeName}
	encoded, err := json.Marshal(old)
	if err := cmp.Or(err, json.Unmarshal(encoded, edited)); err != nil {
		return fmt.Errorf("copy the instance %s: %w", name, err)
	}
	change(edited)
	edited.Meta = old.Meta
	c.put(edited)
	return nil
}

// Recreate deletes an instance and makes another of the same name and addresses.
func (c *Cloud) Recreate(name string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, err := c.machine(name)
	if err != nil {
		return err
	}
	c.destroy(old.SelfLink)
	recreated := *old
	recreated.Meta = c.newMeta(old.path, "instance")
	c.put(&recreated)
	return nil
}

func (c *Cloud) machine(name string) (*Instance, error) {
	instance, found := c.byLink[c.machines[name]].(*Instance)
	if !found {
		return nil, fmt.Errorf("there is no instance %q", name)
	}
	return instance, nil
}
