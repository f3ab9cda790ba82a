package ec2

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
)

// terminatedVisible is how long a terminated instance can still be described.
const terminatedVisible = time.Hour

var instanceType = regexp.MustCompile(`^[a-z][a-z0-9-]*\.[a-z0-9-]+$`)

// State is the state of an instance.
type State string

// The states of an instance.
const (
	Pending      State = "pending"
	Running      State = "running"
	ShuttingDown State = "shutting-down"
	Terminated   State = "terminated"
	Stopping     State = "stopping"
	Stopped      State = "stopped"
)

// code gives the state's number, or a negative one if there is no such state.
func (s State) code() int {
	return 16 * slices.Index([]State{Pending, Running, ShuttingDown, Terminated, Stopping, Stopped}, s)
}

// Instance is a virtual machine.
type Instance struct {
	account.Meta
	ID    string
	Type  string
	State State
	Zone  *Zone
	IP    netip.Addr
	// Hostname is its private DNS name, and the name of its Node.
	Hostname string

	publicIP netip.Addr
	// interfaces are in device order. A terminated instance has none.
	interfaces []*networkInterface
	ended      time.Time
	// encoded caches its description, which dominates the cost of a listing.
	encoded []byte
}

func (i *Instance) changed() { i.encoded = nil }

// Groups gives the security groups of the primary interface, where load balancers send traffic.
func (i *Instance) Groups() []*Group {
	if len(i.interfaces) == 0 {
		return nil
	}
	return i.interfaces[0].groups
}

// InstanceSpec describes an instance. Every field is optional.
type InstanceSpec struct {
	// Zone defaults to the first.
	Zone string
	// Type defaults to m6i.large.
	Type string
	Tags map[string]string
	// SecurityGroups are IDs, and default to the VPC's default group.
	SecurityGroups []string
}

// LaunchNode starts one of the cluster's instances.
func (s *Service) LaunchNode(zone, instanceType string) (*Instance, error) {
	return s.Launch(InstanceSpec{Zone: zone, Type: instanceType, Tags: s.layout.ClusterTags, SecurityGroups: is(s.nodeGroup.ID)})
}

// Launch starts an instance in its zone's public subnet.
func (s *Service) Launch(spec InstanceSpec) (*Instance, error) {
	spec.Type = cmp.Or(spec.Type, "m6i.large")
	if !instanceType.MatchString(spec.Type) {
		return nil, fmt.Errorf("%q is not an EC2 instance type, such as m6i.large", spec.Type)
	}
	primary, err := s.newInterface(spec.Zone, InterfaceSpec{SecurityGroups: spec.SecurityGroups})
	if err != nil {
		return nil, err
	}
	instance := &Instance{
		Meta: s.account.NewMeta(account.Tags{}.With(spec.Tags)), ID: s.account.NewID("i"), Type: spec.Type, State: Running,
		Zone: primary.subnet.Zone, IP: primary.ips[0], publicIP: s.newPublicIP(), interfaces: []*networkInterface{primary},
	}
	primary.instance = instance
	if instance.Hostname = s.privateName(instance.IP); s.layout.ResourceNames {
		instance.Hostname = instance.ID + s.privateDomain()
	}
	s.instances.Add(instance.ID, instance)
	s.instanceByHostname[instance.Hostname] = instance
	return instance, nil
}

// Instance gives the instance of an ID, however new or long terminated.
func (s *Service) Instance(id string) (*Instance, bool) { return s.instances.Get(id) }

func (s *Service) instanceNamed(hostname string) (*Instance, bool) {
	instance, found := s.instanceByHostname[hostname]
	return instance, found
}

// SetState moves an instance to another state.
func (s *Service) SetState(id string, state State) error {
	instance, err := s.living(id)
	if err != nil {
		return err
	}
	if state.code() < 0 {
		return fmt.Errorf("%q is not a state of an EC2 instance", state)
	}
	instance.State = state
	instance.changed()
	if state == Terminated {
		for _, eni := range instance.interfaces {
			eni.setGroups(nil)
			s.interfaces.Delete(eni.id)
		}
		instance.interfaces, instance.ended = nil, s.account.Now()
	}
	return nil
}

func (s *Service) living(id string) (*Instance, error) {
	instance, found := s.instances.Get(id)
	if !found || instance.State == Terminated {
		return nil, fmt.Errorf("the instance %q does not exist, or is terminated", id)
	}
	return instance, nil
}

func (s *Service) privateDomain() string {
	if s.account.Region == "us-east-1" {
		return ".ec2.internal"
	}
	return "." + s.account.Region + ".compute.internal"
}

func (s *Service) privateName(ip netip.Addr) string { return "ip-" + dashed(ip) + s.privateDomain() }

func (s *Service) publicName(ip netip.Addr) string {
	if s.account.Region == "us-east-1" {
		return "ec2-" + dashed(ip) + ".compute-1.amazonaws.com"
	}
	return "ec2-" + dashed(ip) + "." + s.account.Region + ".compute.amazonaws.com"
}

func dashed(ip netip.Addr) string { return strings.ReplaceAll(ip.String(), ".", "-") }
