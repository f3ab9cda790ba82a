// Package account holds what the simulated services share: one lock, the
// quotas, identifiers, tags, and tables of resources with their paging.
package account

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/isobar-k8s/isobar/fake/sim"
)

// ID is the number of the simulated account.
const ID = "123456789012"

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
	return &Account{World: world, Region: region, Quotas: quotas.withDefaults(), Delays: delays, random: rand.New(rand.NewPCG(1, 1))}
}

// SetQuotas replaces the quotas. It needs the lock.
func (a *Account) SetQuotas(quotas Quotas) { a.Quotas = quotas.withDefaults() }

// Act runs a caller's action under the lock.
func (a *Account) Act(caller *Principal, action func() error) error {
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
