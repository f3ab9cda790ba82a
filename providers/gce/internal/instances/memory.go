package instances

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/gce/internal/api"
	"github.com/isobar-k8s/isobar/providers/internal/recent"
)

// memoryLife is how long a VM is taken to be unchanged. The node controller's
// lookups come more often, so load balancers seldom make their own.
const memoryLife = 15 * time.Minute

const poolSubnetLabel = "cloud.google.com/gke-node-pool-subnet"

// memory holds what the last lookup of each Node found, for load balancers.
type memory struct {
	clock clock.PassiveClock
	// refreshing lets one caller look Nodes up for all that need them.
	refreshing *semaphore.Weighted

	mu     sync.Mutex
	byNode *recent.Map[string, record]
	// last is shared by all the load balancers that have the same backends.
	last *Backends
}

type record struct {
	uid        types.UID
	providerID string
	bootID     string
	// vm is nil if the Node has none. It is replaced only when it differs.
	vm *VM
	// err is why the VM could not be read.
	err error
}

func newMemory(clk clock.PassiveClock) *memory {
	return &memory{clock: clk, refreshing: semaphore.NewWeighted(1), byNode: recent.New[string, record](2 * memoryLife)}
}

// describes reports whether the record is of the Node's present machine.
func (r record) describes(node cloudprovider.Node) bool {
	return r.uid == node.UID && r.bootID == node.BootID &&
		(node.ProviderID == "" || node.ProviderID == r.providerID) &&
		(r.vm == nil || r.vm.PoolSubnet == node.Labels[poolSubnetLabel])
}

func (m *memory) remember(nodes []cloudprovider.Node, findings []finding) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.clock.Now()
	for i, node := range nodes {
		old := m.byNode.Get(node.Name).Value
		next := recordOf(node, findings[i])
		switch {
		case next.err != nil && old.vm != nil && old.describes(node) && old.err == nil:
			next = old
		case next.vm != nil && old.vm != nil && *next.vm == *old.vm:
			next.vm = old.vm
		}
		m.byNode.Set(node.Name, next, now)
	}
}

func recordOf(node cloudprovider.Node, found finding) record {
	r := record{uid: node.UID, providerID: node.ProviderID, bootID: node.BootID}
	if found.ref == (Ref{}) || errors.Is(found.err, cloudprovider.InstanceNotFound) {
		return r
	}
	// A VM that cannot be read is taken to be where its provider ID says.
	if r.err = found.err; found.ref.Zone != "" {
		r.vm = &VM{Ref: found.ref, Link: found.ref.Link(), ID: found.vm.GetId(), Tag: nodeTag(found.vm), PoolSubnet: node.Labels[poolSubnetLabel]}
		if nics := found.vm.GetNetworkInterfaces(); len(nics) > 0 {
			r.vm.Subnet = api.Partial(nics[0].GetSubnetwork())
		}
		if r.providerID == "" {
			r.providerID = found.ref.providerID()
		}
	}
	return r
}

// stale gives the Nodes whose records cannot be used.
func (m *memory) stale(nodes []cloudprovider.Node, usable func(record, time.Time) bool) []cloudprovider.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	var stale []cloudprovider.Node
	for _, node := range nodes {
		if last := m.byNode.Get(node.Name); last.At.IsZero() || !last.Value.describes(node) || !usable(last.Value, last.At) {
			stale = append(stale, node)
		}
	}
	return stale
}

// forget drops the records of VMs, by partial URL.
func (m *memory) forget(links map[string]bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byNode.DeleteFunc(func(r record) bool { return r.vm != nil && links[r.vm.Link] })
}
