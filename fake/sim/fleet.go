package sim

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
)

// MaxInstances is the most instances that one fleet launches in its life.
const MaxInstances = 60_000

// Machines is the part of a cloud that a [Fleet] drives.
type Machines interface {
	// Zones gives the names of the zones, which never change.
	Zones() []string
	// Launch makes a running instance in one of the zones. Serial counts the
	// fleet's launches from 1. An empty type asks for the cloud's default.
	Launch(serial int, zone, instanceType string) (Instance, error)
	// SetState moves an instance that is not terminated to another state.
	SetState(id string, state State)
	// SetZoneReachable begins or ends an outage of one of the zones, during which
	// the API cannot answer for it and no packet reaches it.
	SetZoneReachable(zone string, reachable bool)
}

// State is the state of an instance, whatever its cloud calls it.
type State string

// The states of an instance. Terminated is for good.
const (
	Running    State = "running"
	Stopped    State = "stopped"
	Terminated State = "terminated"
)

// Instance is a simulated machine.
type Instance struct {
	ID string `json:"id"`
	// NodeName is the name under which its kubelet registers.
	NodeName string     `json:"node"`
	Zone     string     `json:"zone"`
	Type     string     `json:"type"`
	IP       netip.Addr `json:"ip"`

	// The fields below are kept by the Fleet.

	State State `json:"state"`
	// Unreachable is true during an outage of its zone.
	Unreachable bool `json:"unreachable,omitempty"`
	// Boots counts the times that it has started.
	Boots  int               `json:"-"`
	Labels map[string]string `json:"-"`
	Taints []v1.Taint        `json:"-"`
}

// Up reports whether the instance runs and can be reached.
func (i Instance) Up() bool { return i.State == Running && !i.Unreachable }

// InstanceSpec describes an instance to add. Every field is optional.
type InstanceSpec struct {
	// Zone is by default the next one in turn.
	Zone string `json:"zone,omitempty"`
	Type string `json:"type,omitempty"`
	// Labels and Taints are what its kubelet registers with.
	Labels map[string]string `json:"labels,omitempty"`
	Taints []v1.Taint        `json:"taints,omitempty"`
}

// Fleet changes a cloud's instances, and tells their kubelets.
type Fleet struct {
	machines Machines
	changed  func(nodeName string)

	mu        sync.Mutex
	instances []Instance
	byNode    map[string]int
	lostZones map[string]bool
}

// NewFleet returns an empty fleet. It calls changed, which must not block or
// call the fleet, after each change to an instance.
func NewFleet(machines Machines, changed func(nodeName string)) *Fleet {
	return &Fleet{machines: machines, changed: changed, byNode: map[string]int{}, lostZones: map[string]bool{}}
}

// Add launches one instance.
func (f *Fleet) Add(spec InstanceSpec) (Instance, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.instances) >= MaxInstances {
		return Instance{}, fmt.Errorf("a cluster can launch at most %d instances", MaxInstances)
	}
	if zones := f.machines.Zones(); spec.Zone == "" {
		spec.Zone = zones[len(f.instances)%len(zones)]
	} else if err := f.checkZone(spec.Zone); err != nil {
		return Instance{}, err
	}
	instance, err := f.machines.Launch(len(f.instances)+1, spec.Zone, spec.Type)
	if err != nil {
		return Instance{}, fmt.Errorf("launch an instance: %w", err)
	}
	instance.State, instance.Boots, instance.Unreachable = Running, 1, f.lostZones[spec.Zone]
	instance.Labels, instance.Taints = spec.Labels, spec.Taints
	f.byNode[instance.NodeName] = len(f.instances)
	f.instances = append(f.instances, instance)
	f.changed(instance.NodeName)
	return instance, nil
}

// SetState stops, starts or terminates the instance of a Node.
func (f *Fleet) SetState(nodeName string, state State) error {
	if !slices.Contains([]State{Running, Stopped, Terminated}, state) {
		return fmt.Errorf("no state %q; the states are %s, %s and %s", state, Running, Stopped, Terminated)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	index, found := f.byNode[nodeName]
	if !found {
		return fmt.Errorf("no instance has the Node %q; the Nodes are: %s", nodeName, choices(f.nodeNames()))
	}
	instance := &f.instances[index]
	switch instance.State {
	case state:
		return nil
	case Terminated:
		return fmt.Errorf("the instance of %s is terminated, which cannot be undone", nodeName)
	case Running, Stopped:
	}
	if instance.State = state; state == Running {
		instance.Boots++
	}
	f.machines.SetState(instance.ID, state)
	f.changed(nodeName)
	return nil
}

// SetZoneReachable begins or ends an outage of a zone.
func (f *Fleet) SetZoneReachable(zone string, reachable bool) error {
	if err := f.checkZone(zone); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lostZones[zone] = !reachable
	f.machines.SetZoneReachable(zone, reachable)
	for i := range f.instances {
		if instance := &f.instances[i]; instance.Zone == zone {
			instance.Unreachable = !reachable
			f.changed(instance.NodeName)
		}
	}
	return nil
}

// Get gives the instance of a Node.
func (f *Fleet) Get(nodeName string) (Instance, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	index, found := f.byNode[nodeName]
	if !found {
		return Instance{}, false
	}
	return f.instances[index], true
}

// List gives all instances, terminated ones too, in the order of their launch.
func (f *Fleet) List() []Instance {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.instances)
}

func (f *Fleet) checkZone(zone string) error {
	if zones := f.machines.Zones(); !slices.Contains(zones, zone) {
		return fmt.Errorf("no zone %q; the zones are: %s", zone, choices(zones))
	}
	return nil
}

func (f *Fleet) nodeNames() []string {
	var names []string
	for _, instance := range f.instances {
		if instance.State != Terminated {
			names = append(names, instance.NodeName)
		}
	}
	return names
}

// choices lists valid values for an error message that stays one line.
func choices(names []string) string {
	const shown = 100
	if more := len(names) - shown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), more)
	}
	if len(names) == 0 {
		return "(none)"
	}
	return strings.Join(names, ", ")
}
