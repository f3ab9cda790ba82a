package account

import (
	"cmp"
	"time"
)

// Quotas limit the account's resources. A zero field means AWS's default.
type Quotas struct {
	// RulesPerSecurityGroup counts inbound rules, IPv4 and IPv6 apart. Default 60.
	RulesPerSecurityGroup int
	// SecurityGroups defaults to 2,500.
	SecurityGroups int
	// RoutesPerTable defaults to 500.
	RoutesPerTable int
	// ClassicLoadBalancers defaults to 20.
	ClassicLoadBalancers int
	// InstancesPerClassicLoadBalancer defaults to 1,000.
	InstancesPerClassicLoadBalancer int
	// NetworkLoadBalancers defaults to 50.
	NetworkLoadBalancers int
	// TargetGroups defaults to 3,000.
	TargetGroups int
	// TargetsPerGroup defaults to 1,000.
	TargetsPerGroup int
	// TargetsPerLoadBalancer defaults to 3,000.
	TargetsPerLoadBalancer int
	// TargetsPerZone is for one load balancer. With cross-zone balancing on,
	// every target counts in every zone. Default 500.
	TargetsPerZone int
}

func (q Quotas) withDefaults() Quotas {
	return Quotas{
		RulesPerSecurityGroup:           cmp.Or(q.RulesPerSecurityGroup, 60),
		SecurityGroups:                  cmp.Or(q.SecurityGroups, 2500),
		RoutesPerTable:                  cmp.Or(q.RoutesPerTable, 500),
		ClassicLoadBalancers:            cmp.Or(q.ClassicLoadBalancers, 20),
		InstancesPerClassicLoadBalancer: cmp.Or(q.InstancesPerClassicLoadBalancer, 1000),
		NetworkLoadBalancers:            cmp.Or(q.NetworkLoadBalancers, 50),
		TargetGroups:                    cmp.Or(q.TargetGroups, 3000),
		TargetsPerGroup:                 cmp.Or(q.TargetsPerGroup, 1000),
		TargetsPerLoadBalancer:          cmp.Or(q.TargetsPerLoadBalancer, 3000),
		TargetsPerZone:                  cmp.Or(q.TargetsPerZone, 500),
	}
}

// Delays are how long AWS takes to catch up with a change.
type Delays struct {
	// Stale is the time after its creation in which a read may miss a resource,
	// and StaleShare the share of reads that do, from 0 to 1.
	Stale      time.Duration
	StaleShare float64
	// Provisioning is how long a new network load balancer reports that state.
	Provisioning time.Duration
	// Release is how long a deleted load balancer keeps its security groups and
	// Elastic IPs in use.
	Release time.Duration
	// Draining keeps deregistered targets listed for their group's delay.
	Draining bool
}
