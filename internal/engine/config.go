// Package engine runs a whole cluster in one process: a simulated cloud, an API
// server, kubelets, the built-in controllers and the cloud controllers. The
// isobar command and package cluster are its two faces.
package engine

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/apiserver"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/fake/fakecloud"
	"github.com/isobar-k8s/isobar/fake/kubelet/pods"
	"github.com/isobar-k8s/isobar/fake/sim"
)

const (
	// ClusterName is the --cluster-name of every simulated cluster.
	ClusterName = "isobar"
	// PodCIDR holds all pod CIDRs; each Node gets a /24.
	PodCIDR = "100.96.0.0/11"
	// MaxNodes is the most instances that one request can add.
	MaxNodes = 10_000

	podCIDRController = "podcidrs"
)

// Config describes a cluster. Start from [DefaultConfig].
type Config struct {
	Driver       sim.Driver
	Nodes, Zones int
	Realistic    bool

	// Attach is an API server to use instead of starting one.
	Attach    *rest.Config
	APIServer apiserver.Options

	// Controllers selects cloud and built-in controllers, as in "*,-gc".
	Controllers []string
	// ExternalCCM leaves out all cloud controllers.
	ExternalCCM bool
	Manager     manager.Options
	// WrapProvider, if set, gives the factory that the cloud controllers use.
	WrapProvider func(cloudprovider.Factory) cloudprovider.Factory
	Workloads    WorkloadOptions

	// Logger takes the components' logs. The zero value drops them.
	Logger logr.Logger
}

// DefaultConfig is three Nodes in three zones of the fake cloud.
func DefaultConfig() Config {
	opts := manager.DefaultOptions()
	opts.ClusterName = ClusterName
	opts.Network.ClusterCIDRs = []netip.Prefix{netip.MustParsePrefix(PodCIDR)}
	// As with most network plugins, and because a route table is small.
	opts.Network.ConfigureRoutes = false
	return Config{Driver: fakecloud.Cloud(), Nodes: 3, Zones: 3, Controllers: []string{"*"}, Manager: opts}
}

// ControllerNames gives the short names that [Config.Controllers] can hold.
func ControllerNames() []string {
	names := append(workloadNames(), podCIDRController)
	for _, name := range manager.Names() {
		names = append(names, name.Alias)
	}
	slices.Sort(names)
	return names
}

func (c Config) runs(controller string) bool {
	return manager.Name{Name: controller}.Selected(c.Controllers)
}

// initializesNodes reports whether this process will lift the Nodes' taints.
func (c Config) initializesNodes() bool {
	return !c.ExternalCCM && slices.ContainsFunc(manager.Names(), func(name manager.Name) bool {
		return name.Alias == "cloud-node" && name.Selected(c.Controllers)
	})
}

func (c Config) validate() error {
	switch {
	case c.Nodes < 0 || c.Nodes > MaxNodes:
		return fmt.Errorf("a cluster starts with 0 to %d Nodes, not %d", MaxNodes, c.Nodes)
	case c.Driver == nil:
		return errors.New("the cloud is nil; give one such as aws.Cloud()")
	case c.Attach != nil && len(c.APIServer.WebhookServices) > 0:
		return errors.New("the webhooks of an attached API server cannot be sent to a local address")
	}
	valid := ControllerNames()
	for _, item := range c.Controllers {
		name := strings.TrimPrefix(item, "-")
		isLongName := func(n manager.Name) bool { return n.Name == name }
		if item != "*" && !slices.Contains(valid, name) && !slices.ContainsFunc(manager.Names(), isLongName) {
			return fmt.Errorf("no controller %q; the controllers are: %s", name, strings.Join(valid, ", "))
		}
	}
	switch {
	case len(c.Controllers) > 0 && !slices.ContainsFunc(c.Controllers, func(item string) bool { return !strings.HasPrefix(item, "-") }):
		return fmt.Errorf(`no controller is switched on; to keep the others, begin with *, as in "*", %q`, c.Controllers[0])
	case c.Workloads.StaticPods != "" && !c.runs(pods.Name):
		return fmt.Errorf("static Pods need the controller %s", pods.Name)
	}
	return nil
}
