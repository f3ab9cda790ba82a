package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// span is a range of ports, both ends included.
type span struct{ first, last int }

// Ports are sorted and without repeats.
type Ports []int32

// List gives each port.
func (p Ports) List() []string {
	texts := make([]string, len(p))
	for i, port := range p {
		texts[i] = strconv.Itoa(int(port))
	}
	return texts
}

// Range gives the range from the lowest port to the highest, as in "80-80".
func (p Ports) Range() string { return fmt.Sprintf("%d-%d", p[0], p[len(p)-1]) }

// Overlap reports whether two lists of ports and ranges have a port in common.
func Overlap(a, b []string) bool {
	others := spansOf(b)
	return slices.ContainsFunc(spansOf(a), func(one span) bool {
		return slices.ContainsFunc(others, func(other span) bool { return one.first <= other.last && other.first <= one.last })
	})
}

func spansOf(entries []string) []span {
	spans := make([]span, len(entries))
	for i, entry := range entries {
		first, last, _ := strings.Cut(entry, "-")
		// The API holds only numbers here.
		spans[i].first, _ = strconv.Atoi(first)
		spans[i].last, _ = strconv.Atoi(cmp.Or(last, first))
	}
	return spans
}

// Merge sorts a firewall's ports and ranges and joins those that touch, so that
// two ways to write the same ports come out equal.
func Merge(entries []string) []string {
	spans := spansOf(entries)
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var merged []string
	for i := 0; i < len(spans); {
		run := spans[i]
		for i++; i < len(spans) && spans[i].first <= run.last+1; i++ {
			run.last = max(run.last, spans[i].last)
		}
		if run.first == run.last {
			merged = append(merged, strconv.Itoa(run.first))
		} else {
			merged = append(merged, fmt.Sprintf("%d-%d", run.first, run.last))
		}
	}
	return merged
}
