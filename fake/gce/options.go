package gce

import (
	"time"

	"github.com/isobar-k8s/isobar/fake/gce/internal/compute"
	"github.com/isobar-k8s/isobar/fake/gce/internal/rest"
)

const defaultLinkHost = "www.googleapis.com"

// Option changes a simulated cloud from its default.
type Option func(*settings)

type settings struct {
	compute  compute.Config
	rates    map[RateGroup]int
	tokenURL bool
	// config holds the keys of gce.conf that do not have their default.
	config map[string][]string
	// prepare holds the changes to make to the new simulator.
	prepare []func(*Simulator)
}

func newSettings(options []Option) settings {
	s := settings{rates: map[RateGroup]int{}, config: map[string][]string{}}
	LinkHost(defaultLinkHost)(&s)
	for _, apply := range options {
		apply(&s)
	}
	return s
}

// Permissions limits the controller to these IAM permissions, such as
// "compute.firewalls.create", in every project. By default it has all.
func Permissions(permissions ...string) Option {
	return func(s *settings) {
		s.prepare = append(s.prepare, func(cloud *Simulator) { cloud.Grant(permissions...) })
	}
}

// Quota is the metric of a resource quota.
type Quota = compute.Quota

// The resource quotas.
const (
	BackendServices   = compute.BackendServices
	Firewalls         = compute.Firewalls
	ForwardingRules   = compute.ForwardingRules
	HealthChecks      = compute.HealthChecks
	InstanceGroups    = compute.InstanceGroups
	InternalAddresses = compute.InternalAddresses
	Routes            = compute.Routes
	StaticAddresses   = compute.StaticAddresses
	TargetPools       = compute.TargetPools
)

// ResourceQuota limits the number of resources of one kind. By default there is
// no limit, because real ones differ from project to project.
func ResourceQuota(quota Quota, limit int) Option {
	return func(s *settings) {
		s.prepare = append(s.prepare, func(cloud *Simulator) { cloud.SetQuota(quota, limit) })
	}
}

// RateGroup is a group of methods that share a rate quota.
type RateGroup = rest.RateGroup

// The rate groups. Zonal requests count as regional.
const (
	GlobalReads    = rest.GlobalReads
	GlobalWrites   = rest.GlobalWrites
	RegionalReads  = rest.RegionalReads
	RegionalWrites = rest.RegionalWrites
	Lists          = rest.Lists
	OperationReads = rest.OperationReads
)

// RateQuota limits a group's requests in each minute of the cluster's clock. By
// default a realistic cloud allows 1,500, and any other has no limit.
func RateQuota(group RateGroup, perMinute int) Option {
	return func(s *settings) { s.rates[group] = perMinute }
}

// SharedVPC puts the network, with its firewalls and routes, in [HostProject].
func SharedVPC() Option { return func(s *settings) { s.compute.SharedVPC = true } }

// AutoNetwork makes the network the auto-mode one named "default".
func AutoNetwork() Option { return func(s *settings) { s.compute.AutoNetwork = true } }

// LegacyNetwork makes the network a legacy one, which has [NodeRange] and no
// subnetworks. No internal address can be reserved on it.
func LegacyNetwork() Option { return func(s *settings) { s.compute.LegacyNetwork = true } }

// FQDNNodes names each Node by its instance's internal DNS name.
func FQDNNodes() Option { return func(s *settings) { s.compute.FQDNNodes = true } }

// AliasRanges gives each instance a /24 of the cluster's pod range as an alias
// IP range. The pod range then belongs to the subnetwork, and takes no routes.
func AliasRanges() Option { return func(s *settings) { s.compute.AliasRanges = true } }

// DualStack gives each instance an internal IPv6 address as well.
func DualStack() Option { return func(s *settings) { s.compute.DualStack = true } }

// LinkHost sets the host of the links that the API returns. The default is
// www.googleapis.com, which the links in gce.conf keep.
func LinkHost(host string) Option {
	return func(s *settings) { s.compute.LinkBase = linkBase(host) }
}

func linkBase(host string) string { return "https://" + host + rest.Prefix }

// ErrorsInOperations accepts a write that meets an in-use or quota error, and
// reports the error inside the finished operation.
func ErrorsInOperations() Option { return func(s *settings) { s.compute.ErrorsInOperations = true } }

// OperationTime makes every operation take this long on the cluster's clock.
func OperationTime(d time.Duration) Option { return func(s *settings) { s.compute.OperationTime = d } }

// PageSize cuts every page of a list to this many items.
func PageSize(items int) Option { return func(s *settings) { s.compute.PageSize = max(1, items) } }

// TokenURL sets token-url in gce.conf to an endpoint of the simulator.
func TokenURL() Option { return func(s *settings) { s.tokenURL = true } }

// Setting replaces a key of gce.conf, or with no values removes it.
func Setting(key string, values ...string) Option {
	return func(s *settings) { s.config[key] = values }
}
