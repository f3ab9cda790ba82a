package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/google/uuid"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// Harness is a provider and what is known of its cloud. Only Provider and
// Instances are required. A check that cannot do without a missing hook is
// skipped, and says which.
type Harness struct {
	Provider cloudprovider.Interface
	// Instances are at least two running instances of the cluster.
	Instances []Instance

	// Missing has a well-formed provider ID and name that no instance has.
	Missing Instance
	// Service adjusts each Service that the checks make, as with the annotation
	// that chooses a kind of load balancer.
	Service func(*v1.Service)
	// Clients are two addresses that can reach a load balancer. By default they
	// are on the internet, which will not do for an internal one.
	Clients [2]netip.Addr
	// PodCIDRs are two ranges that routes can be made for. By default they are
	// 100.96.0.0/24 and 100.96.1.0/24.
	PodCIDRs [2]netip.Prefix
	// Timeout bounds each check in real time. By default it is 15 minutes.
	Timeout time.Duration
	// CancelTimeout is how soon a call must return once its context has ended.
	// By default it is 10 seconds.
	CancelTimeout time.Duration

	// Restart makes another provider for the same cloud, with no memory.
	Restart func() (cloudprovider.Interface, error)
	// Advance moves the clock of the provider and the cloud ahead. Without it the
	// checks wait in real time.
	Advance func(time.Duration)
	// Trace gives the instances to which a load balancer may send the packet, or
	// says why it is dropped. Every running instance passes its health checks.
	Trace func(Packet) ([]Arrival, error)
	// Writes counts the calls so far that could have changed the cloud.
	Writes func() int
	// Resources names all that exists in the cloud for load balancers and routes,
	// except for what the cluster keeps even when it has none.
	Resources func() []string
	// Fail lets some calls pass, and makes all later ones fail until restore is
	// called. The failure must not be one that says "not found".
	Fail func(pass int) (restore func(), err error)
	// Stall holds back every call, and tells onCall of it, until restore is called.
	Stall func(onCall func()) (restore func(), err error)
	// LoseZone begins an outage of a zone, which lasts until restore is called.
	LoseZone func(zone string) (restore func(), err error)
	// SetState stops, starts or destroys an instance. No other check sees the
	// result, as long as each harness has instances of its own.
	SetState func(nodeName string, state cloudprovider.InstanceState) error
}

// Instance is what the provider should say of a machine. Zone and InternalIP
// are compared only if they are set.
type Instance struct {
	NodeName   string
	ProviderID string
	Zone       string
	InternalIP netip.Addr
}

// Packet opens a TCP connection to a load balancer.
type Packet struct {
	From netip.Addr
	// Address is the hostname or IP in the Service's status.
	Address string
	Port    int32
}

// Arrival is a packet as it reaches an instance.
type Arrival struct {
	NodeName string
	// Port is the node port, or the Service's own if the packet passes through
	// the load balancer unchanged.
	Port int32
}

func (h Harness) validate() error {
	if h.Provider == nil {
		return errors.New("the harness has no Provider")
	}
	if len(h.Instances) < 2 {
		return fmt.Errorf("the harness needs at least 2 Instances, and has %d", len(h.Instances))
	}
	for i, instance := range h.Instances {
		if instance.NodeName == "" || instance.ProviderID == "" {
			return fmt.Errorf("the harness's Instances[%d] needs a NodeName and a ProviderID", i)
		}
	}
	return nil
}

func (h Harness) withDefaults() Harness {
	h.Clients = cmp.Or(h.Clients, [2]netip.Addr{netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("198.51.100.7")})
	h.PodCIDRs = cmp.Or(h.PodCIDRs, [2]netip.Prefix{netip.MustParsePrefix("100.96.0.0/24"), netip.MustParsePrefix("100.96.1.0/24")})
	h.Timeout = cmp.Or(h.Timeout, 15*time.Minute)
	h.CancelTimeout = cmp.Or(h.CancelTimeout, 10*time.Second)
	return h
}

// node is the instance's Node once it is initialised.
func (i Instance) node() cloudprovider.Node {
	node := cloudprovider.Node{Name: i.NodeName, UID: types.UID(uuid.NewSHA1(uuid.NameSpaceDNS, []byte(i.NodeName)).String()), ProviderID: i.ProviderID}
	if i.Zone != "" {
		node.Labels = map[string]string{v1.LabelTopologyZone: i.Zone}
	}
	if i.InternalIP.IsValid() {
		node.Addresses = []v1.NodeAddress{{Type: v1.NodeInternalIP, Address: i.InternalIP.String()}}
	}
	return node
}

// newNode is the instance's Node as its kubelet registers it.
func (i Instance) newNode() cloudprovider.Node {
	return cloudprovider.Node{Name: i.NodeName, UID: i.node().UID, Initializing: true}
}
