package service

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	netutils "k8s.io/utils/net"
)

const (
	firstNodePort = 30000
	lastNodePort  = 32767

	// maxHostBits bounds the part of a huge range, as in IPv6, that IPs are chosen from.
	maxHostBits = 20
)

// pool is a range of values to choose from.
type pool struct {
	name string
	size int
	// lowBand is how many values, from the start, are chosen last, because people pick those by hand.
	lowBand int
	value   func(i int) string
}

func nodePortPool() pool {
	const size = lastNodePort - firstNodePort + 1
	return pool{
		name: fmt.Sprintf("node port in %d-%d", firstNodePort, lastNodePort),
		size: size, lowBand: size / 32,
		value: func(i int) string { return strconv.Itoa(firstNodePort + i) },
	}
}

// ipPool leaves out the network's own address, the kubernetes Service's, and the last.
func ipPool(cidr netip.Prefix) pool {
	size := 1<<min(cidr.Addr().BitLen()-cidr.Bits(), maxHostBits) - 3
	base := netutils.BigForIP(cidr.Masked().Addr().AsSlice())
	return pool{
		name: "cluster IP in " + cidr.String(),
		size: size, lowBand: min(max(16, size/16), 256, size/2),
		value: func(i int) string { return netutils.AddIPOffset(base, i+2).String() },
	}
}

// choose calls take with one value after another until it gets one.
func (p pool) choose(ctx context.Context, l ledger, take func(value string) error) (string, error) {
	// Guessing costs no read, and a few guesses find room in all but a crowded pool.
	const guesses = 16
	for range guesses {
		value := p.value(p.lowBand + rand.IntN(p.size-p.lowBand))
		if err := take(value); !errors.Is(err, errTaken) {
			return value, err
		}
	}
	claimed, err := l.claimed(ctx)
	if err != nil {
		return "", err
	}
	// Values with a claim come last: it may be an abandoned one.
	for _, withClaim := range []bool{false, true} {
		for i := p.size - 1; i >= 0; i-- {
			if value := p.value(i); claimed.Has(value) == withClaim {
				if err := take(value); !errors.Is(err, errTaken) {
					return value, err
				}
			}
		}
	}
	return "", apierrors.NewInternalError(fmt.Errorf("every %s is allocated", p.name))
}
