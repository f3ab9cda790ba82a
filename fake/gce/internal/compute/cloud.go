// Package compute is the state of a simulated Google Cloud project, and the
// rules by which the Compute API reads and changes it. It knows nothing of HTTP
// but the status codes of its errors.
//
// A stored resource is never changed, only replaced, so what a call returns can
// be encoded without the lock.
package compute

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// What every simulated cloud has.
const (
	Project       = "isobar-project"
	ProjectNumber = "100000000001"
	// HostProject holds the network of a shared VPC.
	HostProject       = "isobar-host"
	HostProjectNumber = "100000000002"
	Region            = "us-central1"
	// OtherRegion is empty. A client that forgets to filter by region finds it.
	OtherRegion = "europe-west1"
	// NodeTag is the network tag of every instance, and the start of its name.
	NodeTag = "isobar-node"
)

// Config is what varies between simulated clouds.
type Config struct {
	// LinkBase starts every link that the API returns.
	LinkBase string
	// SharedVPC puts the network in the HostProject.
	SharedVPC bool
	// AutoNetwork makes the network the auto-mode one named "default".
	AutoNetwork bool
	// LegacyNetwork gives the network one range in place of subnetworks.
	LegacyNetwork bool
	// FQDNNodes names each Node by its instance's internal DNS name.
	FQDNNodes bool
	// AliasRanges gives each instance a /24 of the pod range.
	AliasRanges bool
	// DualStack gives each instance an internal IPv6 range.
	DualStack bool
	// ErrorsInOperations reports in-use and quota errors inside the operation.
	ErrorsInOperations bool
	// OperationTime, if set, is how long every operation takes.
	OperationTime time.Duration
	// PageSize, if set, cuts pages short.
	PageSize int
}

// Cloud is the state of one simulated cloud.
type Cloud struct {
	world  sim.World
	config Config
	zones  []string

	mu sync.RWMutex
	store
	operations operations
	lastID     uint64
	// lastIP holds the address last handed out of each range.
	lastIP    map[netip.Prefix]netip.Addr
	quotas    map[Quota]int
	lostZones sets.Set[string]
	// machines holds the link of each launched instance, by name.
	machines map[string]string
}

// New returns a cloud with a network and no instances.
func New(world sim.World, config Config) (*Cloud, error) {
	zones := []string{Region + "-a", Region + "-b", Region + "-c", Region + "-f"}
	if world.Zones < 1 || world.Zones > len(zones) {
		return nil, fmt.Errorf("the region %s offers 1 to %d zones, not %d", Region, len(zones), world.Zones)
	}
	if config.LegacyNetwork && (config.SharedVPC || config.AutoNetwork || config.AliasRanges || config.DualStack) {
		return nil, errors.New("a legacy network cannot be shared, be in auto mode, or have alias ranges or IPv6")
	}
	c := &Cloud{
		world:      world,
		config:     config,
		zones:      zones[:world.Zones],
		store:      newStore(),
		operations: newOperations(),
		// Real IDs are too large for a float64, which is why JSON holds them as strings.
		lastID:    7_000_000_000_000_000_000,
		lastIP:    map[netip.Prefix]netip.Addr{},
		quotas:    map[Quota]int{},
		lostZones: sets.New[string](),
		machines:  map[string]string{},
	}
	c.addProject(Project, ProjectNumber)
	if config.SharedVPC {
		c.addProject(HostProject, HostProjectNumber)
	}
	c.addNetwork()
	return c, nil
}

// Zones implements [sim.Machines].
func (c *Cloud) Zones() []string { return slices.Clone(c.zones) }

// Link gives the full URL of a resource.
func (c *Cloud) Link(path Path) string { return c.config.LinkBase + path.String() }

// newMeta gives the common fields of a resource that is made now.
func (c *Cloud) newMeta(path Path, kind string) Meta {
	c.lastID++
	meta := Meta{
		Kind:              "compute#" + kind,
		ID:                strconv.FormatUint(c.lastID, 10),
		CreationTimestamp: c.timestamp(),
		Name:              path.Name,
		SelfLink:          c.Link(path),
		path:              path,
	}
	switch path.Scope {
	case Regional:
		meta.Region = c.Link(path.location())
	case Zonal:
		meta.Zone = c.Link(path.location())
	case Global, Unscoped, Aggregated:
	}
	return meta
}

func (c *Cloud) timestamp() string {
	return c.world.Clock.Now().Format("2006-01-02T15:04:05.000-07:00")
}
