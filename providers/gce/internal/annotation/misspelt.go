package annotation

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/isobar-k8s/isobar/cloudprovider"
	"github.com/isobar-k8s/isobar/providers/internal/spelling"
)

// Misspelt warns of keys that are a few letters off, or have one of our names
// under another of Google's prefixes. Other controllers use the same prefixes,
// so a key that is merely unknown is not suspect.
func Misspelt(svc *v1.Service) []cloudprovider.Warning {
	var known []string
	for _, a := range all {
		known = append(known, a.keys...)
	}
	return spelling.Vocabulary{Known: known, Suspect: func(key string) bool {
		prefix, name, _ := strings.Cut(key, "/")
		return (strings.HasSuffix(prefix, "gke.io") || strings.HasSuffix(prefix, "google.com")) &&
			slices.ContainsFunc(known, func(ours string) bool { return strings.HasSuffix(ours, "/"+name) })
	}}.Check(svc.Annotations)
}
