// Package spelling warns of annotation keys that look meant for a provider, but
// that it does not know.
package spelling

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/cloudprovider"
)

// maxSlips is how many letters a key can be off by and still be taken for ours.
const maxSlips = 2

// Vocabulary is a provider's annotation keys.
type Vocabulary struct {
	// Known are its keys, in lower case.
	Known []string
	// Foreign, if set, matches keys that other controllers read.
	Foreign func(key string) bool
	// Suspect matches keys, in lower case, that look meant for the provider even
	// if they are far from all known ones.
	Suspect func(key string) bool
}

// Check gives a warning for each key that is suspect or nearly a known one.
func (v Vocabulary) Check(annotations map[string]string) []cloudprovider.Warning {
	var warnings []cloudprovider.Warning
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		if slices.Contains(v.Known, key) || v.Foreign != nil && v.Foreign(key) {
			continue
		}
		lower, advice := strings.ToLower(key), "check its spelling"
		suspect := v.Suspect(lower)
		if meant := v.meant(lower, suspect); meant != "" {
			advice = "did you mean " + meant + "?"
		} else if !suspect {
			continue
		}
		warnings = append(warnings, cloudprovider.Warning{
			Reason: "UnknownAnnotation", Message: fmt.Sprintf("annotation %s is unknown and has no effect; %s", key, advice),
		})
	}
	return warnings
}

// meant gives the known key that is a few letters off or, for a suspect one,
// that differs only in its prefix.
func (v Vocabulary) meant(key string, suspect bool) string {
	_, name, _ := strings.Cut(key, "/")
	for _, known := range v.Known {
		if within(key, known, maxSlips) || suspect && strings.HasSuffix(known, "/"+name) {
			return known
		}
	}
	return ""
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
