// Package gce simulates Google Compute Engine: the Compute v1 REST API, as far
// as Kubernetes uses it, and the metadata server. Google's own clients talk to
// it unchanged.
//
// [Cloud] gives the driver for a cluster, and [From] the controls of a running one.
package gce

import (
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/oauth2"
	"google.golang.org/api/option"

	"github.com/isobar-k8s/isobar/fake/gce/internal/compute"
	"github.com/isobar-k8s/isobar/fake/gce/internal/identity"
	"github.com/isobar-k8s/isobar/fake/gce/internal/rest"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// What every simulated cloud has.
const (
	Project       = compute.Project
	ProjectNumber = compute.ProjectNumber
	// HostProject holds the network, firewalls and routes under [SharedVPC].
	HostProject = compute.HostProject
	Region      = compute.Region
	// NodeTag is the network tag of every instance, and the start of its name.
	NodeTag = compute.NodeTag
	// NodeRange is the range of the instances' subnetwork.
	NodeRange = compute.NodeRange
	// SpareSubnetwork is a second subnetwork, with the range SpareRange.
	SpareSubnetwork = compute.SpareSubnetwork
	SpareRange      = compute.SpareRange
)

type (
	// Instance is a VM, with the fields of the API.
	Instance = compute.Instance
	// NetworkInterface attaches an [Instance] to a subnetwork.
	NetworkInterface = compute.NetworkInterface
	// AccessConfig gives a [NetworkInterface] an external address.
	AccessConfig = compute.AccessConfig
	// AliasIPRange is a range that the network routes to a [NetworkInterface].
	AliasIPRange = compute.AliasIPRange
	// Denial is a call that lacked a permission.
	Denial = identity.Denial
)

// Simulator is a running simulated cloud.
type Simulator struct {
	http.Handler
	sim.Machines
	sim.Inspector

	world    sim.World
	state    *compute.Cloud
	accounts *identity.Accounts
	access   sim.Access
}

// Cloud returns the driver of a simulated Compute Engine.
func Cloud(options ...Option) sim.Driver {
	return func(world sim.World) (sim.Cloud, error) {
		settings := newSettings(options)
		state, err := compute.New(world, settings.compute)
		if err != nil {
			return nil, err
		}
		s := &Simulator{Machines: state, Inspector: state, world: world, state: state, accounts: identity.NewAccounts()}
		for _, prepare := range settings.prepare {
			prepare(s)
		}
		s.Handler = s.newHandler(settings)
		if s.access, err = s.newAccess(settings); err != nil {
			return nil, err
		}
		return s, nil
	}
}

func (s *Simulator) newHandler(settings settings) http.Handler {
	tokens := identity.NewServer(s.world.Calls, s.accounts, s.metadata())
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+identity.MetadataPrefix, tokens.Metadata)
	mux.HandleFunc("POST "+identity.TokenURLPath, tokens.TokenURL)
	mux.HandleFunc("POST "+identity.ExchangePath, tokens.Exchange)
	mux.Handle("/", rest.NewServer(s.world, s.state, s.accounts, settings.rates))
	return mux
}

// From gives the simulator that a driver from [Cloud] made. It panics for any
// other cloud.
func From(cloud sim.Cloud) *Simulator {
	s, ok := cloud.(*Simulator)
	if !ok {
		panic(fmt.Sprintf("gce.From needs the cloud that a driver from gce.Cloud returned, not a %T", cloud))
	}
	return s
}

// Access implements [sim.Cloud].
func (s *Simulator) Access() sim.Access { return s.access }

// URL gives the scheme and host of the API and the metadata server.
func (s *Simulator) URL() string { return s.world.URL }

// ClientOptions point a client of cloud.google.com/go/compute/apiv1 at the
// simulator, as the project's owner.
func (s *Simulator) ClientOptions() []option.ClientOption {
	return []option.ClientOption{option.WithEndpoint(s.world.URL), option.WithTokenSource(s.OwnerCredentials())}
}

// OwnerCredentials have every permission, whatever [Permissions] says.
func (s *Simulator) OwnerCredentials() oauth2.TokenSource { return s.credentials(identity.Owner) }

// ControllerCredentials are those that the metadata server hands out.
func (s *Simulator) ControllerCredentials() oauth2.TokenSource {
	return s.credentials(identity.Controller)
}

func (s *Simulator) credentials(caller identity.Caller) oauth2.TokenSource {
	return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: s.accounts.Token(caller), TokenType: "Bearer"})
}

// Network gives the URL of the cloud's network.
func (s *Simulator) Network() string { return s.state.Link(s.state.Network()) }

// Subnetwork gives the URL of the instances' subnetwork, if they have one.
func (s *Simulator) Subnetwork() string { return s.state.SubnetworkLink() }

// Grant replaces the controller's IAM permissions; see [Permissions].
func (s *Simulator) Grant(permissions ...string) { s.accounts.Grant(permissions) }

// Denials gives each distinct call that lacked a permission, oldest first.
func (s *Simulator) Denials() []Denial { return s.accounts.Denials() }

// SetQuota changes a resource quota; see [ResourceQuota].
func (s *Simulator) SetQuota(quota Quota, limit int) { s.state.SetQuota(quota, limit) }

// EditInstance changes what the API says of a Node's VM, such as its status,
// tags or interfaces. Its name and ID stay, and its kubelet is not told. Change
// must not call the simulator.
func (s *Simulator) EditInstance(nodeName string, change func(*Instance)) error {
	return s.state.Edit(instanceName(nodeName), change)
}

// RecreateInstance replaces a Node's VM with another of the same name and
// addresses, as a managed instance group's repair does. The new VM has a new ID
// and is in no instance group. Its Node stays as it is.
func (s *Simulator) RecreateInstance(nodeName string) error {
	return s.state.Recreate(instanceName(nodeName))
}

func instanceName(nodeName string) string {
	name, _, _ := strings.Cut(nodeName, ".")
	return name
}
