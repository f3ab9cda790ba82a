package ipam

import (
	"context"
	"fmt"
	"math/big"
	"net/netip"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/controlplane/controllers"
)

// maxBlockBits limits a range to 65,536 Nodes.
const maxBlockBits = 16

// Range is a cluster CIDR and the prefix length of each Node's share.
type Range struct {
	CIDR     netip.Prefix
	NodeBits int
}

// NewRanges returns an allocator that gives each Node one block of each range.
// It avoids the reserved CIDRs and those that the listed Nodes already have.
func NewRanges(ranges []Range, reserved []netip.Prefix, nodes corelisters.NodeLister) (Allocator, error) {
	a := &rangeAllocator{held: map[types.UID][]netip.Prefix{}, nodes: nodes}
	for _, r := range ranges {
		if r.NodeBits < r.CIDR.Bits() || r.NodeBits > r.CIDR.Addr().BitLen() {
			return nil, fmt.Errorf("a Node's /%d does not fit in the cluster CIDR %s", r.NodeBits, r.CIDR)
		}
		r.CIDR = r.CIDR.Masked()
		a.pools = append(a.pools, &pool{Range: r, users: make([]uint16, 1<<min(r.NodeBits-r.CIDR.Bits(), maxBlockBits))})
	}
	a.count(reserved, 1)
	return a, nil
}

type rangeAllocator struct {
	nodes corelisters.NodeLister
	// filled waits for no event handler: nothing is handed out before every
	// listed Node has been counted.
	filled sync.Once

	mu    sync.Mutex
	pools []*pool
	// held keeps a block for its Node even if the write seemed to fail.
	held map[types.UID][]netip.Prefix
}

func (a *rangeAllocator) wants(node *v1.Node) bool { return len(node.Spec.PodCIDRs) == 0 }

func (a *rangeAllocator) observe(node *v1.Node) {
	if cidrs := controllers.PodCIDRs(node); len(cidrs) > 0 {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.hold(node.UID, cidrs)
	}
}

func (a *rangeAllocator) release(node *v1.Node) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.count(a.held[node.UID], -1)
	delete(a.held, node.UID)
}

func (a *rangeAllocator) allocate(_ context.Context, nodes []*v1.Node) []allocation {
	a.filled.Do(func() {
		for _, node := range controllers.AllNodes(a.nodes) {
			a.observe(node)
		}
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	allocations := make([]allocation, len(nodes))
	for i, node := range nodes {
		allocations[i] = a.allocateOne(node.UID)
	}
	return allocations
}

func (a *rangeAllocator) allocateOne(node types.UID) allocation {
	if cidrs, ok := a.held[node]; ok {
		return allocation{cidrs: cidrs}
	}
	var cidrs []netip.Prefix
	for _, p := range a.pools {
		block, ok := p.nextFree()
		if !ok {
			return allocation{err: cloudprovider.WithRemedy(fmt.Errorf("every /%d of %s is taken", p.NodeBits, p.CIDR), "widen --cluster-cidr or remove Nodes")}
		}
		cidrs = append(cidrs, block)
	}
	a.hold(node, cidrs)
	return allocation{cidrs: cidrs}
}

func (a *rangeAllocator) hold(node types.UID, cidrs []netip.Prefix) {
	if !slices.Equal(a.held[node], cidrs) {
		a.count(a.held[node], -1)
		a.count(cidrs, 1)
		a.held[node] = cidrs
	}
}

func (a *rangeAllocator) count(cidrs []netip.Prefix, delta int) {
	for _, cidr := range cidrs {
		for _, p := range a.pools {
			p.count(cidr, delta)
		}
	}
}

// pool counts the users of each block. A Node from before a change of the
// block size can cover several, or share one.
type pool struct {
	Range
	users []uint16
	// next moves on, so that a freed block rests while its route is deleted.
	next int
}

func (p *pool) count(cidr netip.Prefix, delta int) {
	if !p.CIDR.Overlaps(cidr) {
		return
	}
	first, blocks := big.NewInt(0), len(p.users)
	if cidr.Bits() > p.CIDR.Bits() {
		first.Sub(number(cidr.Masked().Addr()), number(p.CIDR.Addr())).Rsh(first, p.hostBits())
		blocks = 1 << min(max(p.NodeBits-cidr.Bits(), 0), maxBlockBits)
	}
	if first.Cmp(big.NewInt(int64(len(p.users)))) >= 0 {
		return
	}
	start := int(first.Int64())
	for i := start; i < min(start+blocks, len(p.users)); i++ {
		p.users[i] += uint16(delta)
	}
}

func (p *pool) nextFree() (netip.Prefix, bool) {
	for range p.users {
		block := p.next
		p.next = (p.next + 1) % len(p.users)
		if p.users[block] == 0 {
			start := big.NewInt(int64(block))
			start.Lsh(start, p.hostBits()).Add(start, number(p.CIDR.Addr()))
			addr, _ := netip.AddrFromSlice(start.FillBytes(p.CIDR.Addr().AsSlice()))
			return netip.PrefixFrom(addr, p.NodeBits), true
		}
	}
	return netip.Prefix{}, false
}

func (p *pool) hostBits() uint { return uint(p.CIDR.Addr().BitLen() - p.NodeBits) }

func number(addr netip.Addr) *big.Int { return new(big.Int).SetBytes(addr.AsSlice()) }
