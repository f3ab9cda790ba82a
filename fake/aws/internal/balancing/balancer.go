package balancing

import (
	"slices"

	"github.com/isobar-k8s/isobar/fake/aws/internal/account"
	"github.com/isobar-k8s/isobar/fake/aws/internal/ec2"
	"github.com/isobar-k8s/isobar/fake/aws/internal/query"
	"github.com/isobar-k8s/isobar/fake/sim"
)

// Region is what both load balancing services work in.
type Region struct {
	Account *account.Account
	EC2     *ec2.Service

	// products are by DNS name.
	products account.Table[Product]
}

// Product is a load balancer of either API, as an inspection sees it.
type Product interface {
	account.Resource
	Common() *Balancer
	// Kind is "clb" or "nlb".
	Kind() string
	// Targets gives those of all listeners, but none that is draining.
	Targets() []Target
	// Forward gives nil if no listener takes the packet.
	Forward(packet sim.Packet) *Forwarding
}

// Balancer is what both kinds of load balancer have.
type Balancer struct {
	account.Meta
	Name    string
	DNSName string
	Scheme  string
	Subnets []*ec2.Subnet
	// Groups changes only through [Region.SetGroups].
	Groups []*ec2.Group
}

// Common implements [Product].
func (b *Balancer) Common() *Balancer { return b }

// SubnetIn gives the balancer's subnet in a zone, or nil.
func (b *Balancer) SubnetIn(zone *ec2.Zone) *ec2.Subnet {
	if at := slices.IndexFunc(b.Subnets, func(n *ec2.Subnet) bool { return n.Zone == zone }); at >= 0 {
		return b.Subnets[at]
	}
	return nil
}

// SubnetIDs gives the IDs of the balancer's subnets.
func (b *Balancer) SubnetIDs() []string {
	return account.Map(b.Subnets, func(n *ec2.Subnet) string { return n.ID })
}

// CheckScheme checks the scheme of a new load balancer.
func CheckScheme(scheme string) error {
	if scheme != InternetFacing && scheme != Internal {
		return query.Errorf("InvalidScheme", "The scheme '%s' is not %s or %s", scheme, InternetFacing, Internal)
	}
	return nil
}

// Subnets gives subnets for a load balancer, which takes one in each zone.
func (r *Region) Subnets(ids []string) ([]*ec2.Subnet, error) {
	var chosen Balancer
	for _, id := range ids {
		subnet, found := r.EC2.Subnet(id)
		if !found {
			return nil, query.Errorf("SubnetNotFound", "The subnet ID '%s' is not valid", id)
		}
		switch chosen.SubnetIn(subnet.Zone) {
		case nil:
			chosen.Subnets = append(chosen.Subnets, subnet)
		case subnet:
		default:
			return nil, Conflict("A load balancer cannot be attached to multiple subnets in the same Availability Zone")
		}
	}
	if len(chosen.Subnets) == 0 {
		return nil, Conflict("A load balancer must have at least one subnet")
	}
	return chosen.Subnets, nil
}

// Groups gives security groups for a load balancer.
func (r *Region) Groups(ids []string) ([]*ec2.Group, error) {
	var groups []*ec2.Group
	for _, id := range ids {
		group, found := r.EC2.Group(id)
		if !found {
			return nil, query.Errorf("InvalidSecurityGroup", "The security group '%s' does not exist", id)
		}
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	if len(groups) > ec2.MaxGroups {
		return nil, Conflict("A load balancer can have at most %d security groups", ec2.MaxGroups)
	}
	return groups, nil
}

// SetGroups replaces a load balancer's security groups.
func (r *Region) SetGroups(b *Balancer, groups []*ec2.Group) {
	ec2.Exchange(b.Groups, groups, r.Account.Now())
	b.Groups = groups
}

// Open puts a new load balancer in service.
func (r *Region) Open(product Product, groups []*ec2.Group, addresses []*ec2.Address) {
	b := product.Common()
	r.SetGroups(b, groups)
	ec2.Exchange(nil, addresses, b.Created)
	r.products.Add(b.DNSName, product)
}

// Products gives the load balancers in service, oldest first.
func (r *Region) Products() []Product { return r.products.All() }

// Retire lets go of a deleted load balancer's groups and addresses, which its
// interfaces keep for a while.
func (r *Region) Retire(b *Balancer, addresses []*ec2.Address) {
	released := r.Account.Now().Add(r.Account.Delays.Release)
	ec2.Exchange(b.Groups, nil, released)
	ec2.Exchange(addresses, nil, released)
	r.products.Delete(b.DNSName)
}
