package annotation

import (
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// maxSlips is how many letters a key can be off by and still be taken for ours.
const maxSlips = 2

// Slip is a key that is nearly one of ours.
type Slip struct {
	Key   string
	Meant string
}

// Misspelt finds the keys that are a few letters off, or have one of our names
// under another of Google's prefixes. Other controllers use the same prefixes,
// so a key that is merely unknown is not reported.
func Misspelt(svc *v1.Service) []Slip {
	var known []string
	for _, a := range all {
		known = append(known, a.keys...)
	}
	var slips []Slip
	for _, key := range slices.Sorted(maps.Keys(svc.Annotations)) {
		at := slices.IndexFunc(known, func(ours string) bool { return resembles(strings.ToLower(key), ours) })
		if at >= 0 && !slices.Contains(known, key) {
			slips = append(slips, Slip{Key: key, Meant: known[at]})
		}
	}
	return slips
}

func resembles(key, ours string) bool {
	prefix, name, _ := strings.Cut(key, "/")
	googles := strings.HasSuffix(prefix, "gke.io") || strings.HasSuffix(prefix, "google.com")
	return googles && strings.HasSuffix(ours, "/"+name) || within(key, ours, maxSlips)
}

// within reports whether a few added, dropped or changed letters turn a into b.
func within(a, b string, slips int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" {
		return len(a)+len(b) <= slips
	}
	return slips > 0 && (within(a[1:], b, slips-1) || within(a, b[1:], slips-1) || within(a[1:], b[1:], slips-1))
}
