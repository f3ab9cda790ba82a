// Package account holds what the simulated services share: one lock, the
// quotas, identifiers, tags, and tables of resources with their paging.
package account

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// ID is the number of the simulated account.
const ID = "123456789012"

// Quotas limit the account's resources. Package aws documents the fields.
type Quotas struct {
	RulesPerSecurityGroup           int
	SecurityGroups                  int
	RoutesPerTable                  int
	ClassicLoadBalancers            int
	InstancesPerClassicLoadBalancer int
	NetworkLoadBalancers            int
	TargetGroups                    int
	TargetsPerGroup                 int
	TargetsPerLoadBalancer          int
	TargetsPerZone                  int
}

// WithDefaults fills in the zero fields.
func (q Quotas) WithDefaults() Quotas {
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

// Delays are how long AWS takes to catch up with a change. Package aws documents the fields.
type Delays struct {
	Stale        time.Duration
	StaleShare   float64
	Provisioning time.Duration
	Release      time.Duration
	Draining     bool
}

// Account is one region of one account. Its services keep all their state
// under its lock, which [Account.Act] and [Account.Lock] take.
type Account struct {
	sync.Mutex
	World  sim.World
	Region string
	Quotas Quotas
	Delays Delays
	// Caller is who holds the lock through Act.
	Caller *Principal

	random *rand.Rand
	serial int
}

// Principal is who signs a request.
type Principal struct {
	ARN string
	// Admin stands outside the simulation: see [Account.Visible].
	Admin bool
}

// New returns an empty account. Its identifiers are the same in every run.
func New(world sim.World, region string, quotas Quotas, delays Delays) *Account {
	return &Account{World: world, Region: region, Quotas: quotas.WithDefaults(), Delays: delays, random: rand.New(rand.NewPCG(1, 1))}
}

// Act runs a caller's action under the lock.
func (a *Account) Act(caller *Principal, action func() ([]byte, error)) ([]byte, error) {
	a.Lock()
	defer a.Unlock()
	a.Caller = caller
	defer func() { a.Caller = nil }()
	return action()
}

// Now gives the simulated time.
func (a *Account) Now() time.Time { return a.World.Clock.Now() }

// NewID gives an identifier in EC2's form, such as "sg-0123456789abcdef0".
func (a *Account) NewID(prefix string) string { return prefix + "-0" + a.NewHex() }

// NewHex gives sixteen random hexadecimal digits.
func (a *Account) NewHex() string { return fmt.Sprintf("%016x", a.random.Uint64()) }

// ARN names a resource of this account and region.
func (a *Account) ARN(service, resource string) string {
	return "arn:aws:" + service + ":" + a.Region + ":" + ID + ":" + resource
}

// NewMeta starts the life of a resource.
func (a *Account) NewMeta(tags Tags) Meta {
	a.serial++
	return Meta{serial: a.serial, Created: a.Now(), Tags: tags, mayLag: a.Delays.Stale > 0}
}

// Visible decides whether this one read sees a resource. Only an API caller
// other than the administrator ever misses one.
func (a *Account) Visible(resource Resource) bool {
	meta := resource.Metadata()
	if !meta.mayLag || a.Caller == nil || a.Caller.Admin {
		return true
	}
	meta.mayLag = a.Now().Sub(meta.Created) < a.Delays.Stale
	return !meta.mayLag || a.random.Float64() >= a.Delays.StaleShare
}

// Meta is what every resource has.
type Meta struct {
	Created time.Time
	Tags    Tags

	serial int
	mayLag bool
}

// Resource is a type that embeds [Meta].
type Resource interface {
	Metadata() *Meta
}

// Metadata implements [Resource].
func (m *Meta) Metadata() *Meta { return m }

// Settle makes a resource visible to every read, as if it had long been there.
func (m *Meta) Settle() { m.mayLag = false }
