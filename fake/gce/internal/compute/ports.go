package compute

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const highestPort = 65535

// portRange is the ports from first to last.
type portRange struct{ first, last int32 }

func (r portRange) String() string { return fmt.Sprintf("%d-%d", r.first, r.last) }

// portSet is the ports of any of its ranges.
type portSet []portRange

func allPorts() portSet { return portSet{{0, highestPort}} }

// parsePorts reads entries such as "80" and "8000-8010".
func parsePorts(field string, entries ...string) (portSet, error) {
	var set portSet
	for _, entry := range entries {
		from, to, isRange := strings.Cut(entry, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first > last {
			return nil, invalid(field, entry, "Must be a port or a range of ports, up to %d.", highestPort)
		}
		set = append(set, portRange{int32(first), int32(last)})
	}
	return set, nil
}

func (s portSet) has(port int32) bool { return s.meets(portRange{port, port}) }

func (s portSet) overlaps(other portSet) bool { return slices.ContainsFunc(other, s.meets) }

func (s portSet) meets(other portRange) bool {
	return slices.ContainsFunc(s, func(r portRange) bool { return r.first <= other.last && other.first <= r.last })
}
