package spec_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/isobar-k8s/isobar/providers/gce/internal/lb/spec"
)

func expand(entries []string) []int {
	var ports []int
	for _, entry := range entries {
		ends := strings.Split(entry, "-")
		first, _ := strconv.Atoi(ends[0])
		last, _ := strconv.Atoi(ends[len(ends)-1])
		for port := first; port <= last; port++ {
			ports = append(ports, port)
		}
	}
	return ports
}

// FuzzMerge reads each pair of bytes as a range.
func FuzzMerge(f *testing.F) {
	f.Add([]byte{82, 82, 80, 81, 90, 95, 91, 92, 97, 97})
	f.Fuzz(func(t *testing.T, ends []byte) {
		var entries []string
		for pair := range slices.Chunk(ends, 2) {
			entries = append(entries, strconv.Itoa(int(slices.Min(pair)))+"-"+strconv.Itoa(int(slices.Max(pair))))
		}
		merged, want := spec.Merge(entries), slices.Compact(slices.Sorted(slices.Values(expand(entries))))
		if !slices.Equal(expand(merged), want) {
			t.Fatalf("%v became %v, which are other ports", entries, merged)
		}
		var single spec.Ports
		for _, port := range want {
			single = append(single, int32(port))
		}
		if again := spec.Merge(single.List()); !slices.Equal(again, merged) {
			t.Fatalf("the same ports gave %v and %v", merged, again)
		}
	})
}
