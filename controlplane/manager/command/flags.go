package command

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	upstream "k8s.io/cloud-provider/options"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // For --logging-format=json.
	managerconfig "k8s.io/controller-manager/config"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/manager"
	"github.com/isobar-k8s/isobar/internal/version"
)

// flags are upstream's, with faster defaults, and Isobar's own.
type flags struct {
	upstream  *upstream.CloudControllerManagerOptions
	logging   *logsapi.LoggingConfiguration
	manager   manager.Options
	factories map[string]cloudprovider.Factory

	drift        string
	serviceCIDRs string
	nodeBits     int
}

// settings are the flags, checked and with their files read.
type settings struct {
	upstream *upstream.CloudControllerManagerOptions
	generic  managerconfig.GenericControllerManagerConfiguration
	manager  manager.Options
	factory  cloudprovider.Factory
	cluster  *rest.Config
}

func newFlags() (*flags, error) {
	o, err := upstream.NewCloudControllerManagerOptions()
	if err == nil {
		err = logsapi.AddFeatureGates(utilfeature.DefaultMutableFeatureGate)
	}
	if err != nil {
		return nil, fmt.Errorf("set up the flags: %w", err)
	}
	ours := manager.DefaultOptions()
	o.NodeController.ConcurrentNodeSyncs = int32(ours.Node.Writers)
	o.NodeLifecycleController.ConcurrentNodeLifecycleSyncs = int32(ours.Lifecycle.Writers)
	o.ServiceController.ConcurrentServiceSyncs = int32(ours.Service.Workers)
	o.KubeCloudShared.RouteReconciliationPeriod.Duration = ours.Network.RoutePeriod
	// The writers bound the load, and the API server has flow control of its own.
	o.Generic.ClientConnection.QPS, o.Generic.ClientConnection.Burst = 2000, 4000
	// This is how soon a standby notices a released Lease.
	o.Generic.LeaderElection.RetryPeriod.Duration = time.Second
	return &flags{upstream: o, logging: logsapi.NewLoggingConfiguration(), manager: ours, factories: map[string]cloudprovider.Factory{}}, nil
}

func controllerNames() (all, offByDefault []string, aliases map[string]string) {
	aliases = map[string]string{}
	for _, name := range manager.Names() {
		all, aliases[name.Alias] = append(all, name.Name), name.Name
		if name.OffByDefault {
			offByDefault = append(offByDefault, name.Name)
		}
	}
	return all, offByDefault, aliases
}

func (f *flags) addTo(set *pflag.FlagSet) {
	all, offByDefault, aliases := controllerNames()
	for _, group := range f.upstream.Flags(all, offByDefault, aliases, nil, nil).FlagSets {
		set.AddFlagSet(group)
	}
	logsapi.AddFlags(f.logging, set)
	f.manager.Tagging.AddFlags(set)

	service, network := &f.manager.Service, &f.manager.Network
	set.DurationVar(&service.AuditPeriod, "audit-period", service.AuditPeriod, "The longest that a load balancer goes without being compared with the cloud; 0 turns audits off.")
	set.StringVar(&f.drift, "drift", "repair", "What an audit does about a load balancer that was changed in the cloud: repair or report.")
	set.StringVar(&f.serviceCIDRs, "service-cluster-ip-range", "", "The Service CIDRs, which are never given to a Node and order the IP families of pod CIDRs.")
	set.IntVar(&f.nodeBits, "node-cidr-mask-size", 0, "The prefix length of a Node's pod CIDR in a cluster of one IP family.")
	set.IntVar(&network.NodeBitsIPv4, "node-cidr-mask-size-ipv4", network.NodeBitsIPv4, "The prefix length of a Node's IPv4 pod CIDR.")
	set.IntVar(&network.NodeBitsIPv6, "node-cidr-mask-size-ipv6", network.NodeBitsIPv6, "The prefix length of a Node's IPv6 pod CIDR.")
	for _, provider := range cloudprovider.Registered() {
		f.factories[provider.Name] = provider.Setup(set)
	}
}

func (f *flags) settings() (*settings, error) {
	o := f.upstream
	all, offByDefault, aliases := controllerNames()
	s := &settings{upstream: o, factory: f.factories[o.KubeCloudShared.CloudProvider.Name]}
	if s.factory == nil {
		var names []string
		for _, provider := range cloudprovider.Registered() {
			names = append(names, provider.Name)
		}
		return nil, fmt.Errorf("--cloud-provider is %q, but must be one of: %s", o.KubeCloudShared.CloudProvider.Name, strings.Join(names, ", "))
	}
	if err := errors.Join(
		logsapi.ValidateAndApply(f.logging, utilfeature.DefaultFeatureGate),
		o.Validate(all, offByDefault, aliases, nil, nil),
		o.Generic.ApplyTo(&s.generic, all, offByDefault, aliases),
	); err != nil {
		return nil, err
	}
	var err error
	if s.manager, err = f.managerOptions(); err != nil {
		return nil, err
	}
	s.cluster, err = f.clusterConfig()
	return s, err
}

func (f *flags) managerOptions() (manager.Options, error) {
	o, shared, opts := f.upstream, f.upstream.KubeCloudShared, f.manager
	opts.ClusterName, opts.Controllers = shared.ClusterName, o.Generic.Controllers
	opts.Node.Writers = int(max(o.NodeController.ConcurrentNodeSyncs, o.NodeController.ConcurrentNodeStatusUpdates))
	opts.Node.RefreshPeriod = o.NodeStatusUpdateFrequency.Duration
	opts.Lifecycle.Writers = int(o.NodeLifecycleController.ConcurrentNodeLifecycleSyncs)
	opts.Lifecycle.Period = o.NodeLifecycleController.NodeMonitorPeriod.Duration
	opts.Service.Workers, opts.Service.ReportDrift = int(o.ServiceController.ConcurrentServiceSyncs), f.drift == "report"

	network := &opts.Network
	network.ConfigureRoutes, network.RoutePeriod = shared.ConfigureCloudRoutes, shared.RouteReconciliationPeriod.Duration
	network.AllocateNodeCIDRs, network.Allocator = shared.AllocateNodeCIDRs, manager.Allocator(shared.CIDRAllocatorType)
	var clusterErr, serviceErr, fileErr error
	network.ClusterCIDRs, clusterErr = parseCIDRs("--cluster-cidr", shared.ClusterCIDR)
	network.ServiceCIDRs, serviceErr = parseCIDRs("--service-cluster-ip-range", f.serviceCIDRs)
	if f.nodeBits != 0 {
		network.NodeBitsIPv4, network.NodeBitsIPv6 = f.nodeBits, f.nodeBits
	}
	if opts.CloudConfigName = shared.CloudProvider.CloudConfigFile; opts.CloudConfigName != "" {
		if opts.CloudConfig, fileErr = os.ReadFile(opts.CloudConfigName); fileErr != nil {
			fileErr = fmt.Errorf("--cloud-config: %w", fileErr)
		}
	}

	switch {
	case f.drift != "repair" && f.drift != "report":
		return opts, fmt.Errorf("--drift is %q, but must be repair or report", f.drift)
	case f.nodeBits != 0 && len(network.ClusterCIDRs) > 1:
		return opts, errors.New("with two cluster CIDRs, use --node-cidr-mask-size-ipv4 and -ipv6 instead of --node-cidr-mask-size")
	case min(opts.Node.RefreshPeriod, opts.Lifecycle.Period, network.RoutePeriod) <= 0 || opts.Service.AuditPeriod < 0:
		return opts, errors.New("--node-status-update-frequency, --node-monitor-period and --route-reconciliation-period must be positive, and --audit-period not negative")
	}
	return opts, errors.Join(clusterErr, serviceErr, fileErr)
}

// parseCIDRs reads one CIDR, or one per IP family.
func parseCIDRs(flag, list string) ([]netip.Prefix, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	var cidrs []netip.Prefix
	for text := range strings.SplitSeq(list, ",") {
		cidr, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %q is not a CIDR such as 10.0.0.0/8", flag, text)
		}
		if slices.ContainsFunc(cidrs, func(other netip.Prefix) bool { return other.Addr().Is4() == cidr.Addr().Is4() }) {
			return nil, fmt.Errorf("%s takes at most one CIDR per IP family", flag)
		}
		cidrs = append(cidrs, cidr.Masked())
	}
	return cidrs, nil
}

func (f *flags) clusterConfig() (*rest.Config, error) {
	connection := f.upstream.Generic.ClientConnection
	var config *rest.Config
	var err error
	if connection.Kubeconfig == "" && f.upstream.Master == "" {
		config, err = rest.InClusterConfig()
	} else {
		config, err = clientcmd.BuildConfigFromFlags(f.upstream.Master, connection.Kubeconfig)
	}
	if err != nil {
		return nil, cloudprovider.WithRemedy(fmt.Errorf("find the cluster: %w", err), "pass a valid --kubeconfig, or run in a Pod")
	}
	config.QPS, config.Burst = connection.QPS, int(connection.Burst)
	config.ContentType, config.DisableCompression = connection.ContentType, true
	// The API server names the owner of written fields after this.
	config.UserAgent = programName + "/" + version.Release()
	return config, nil
}
