package folder

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// Env is the NAME=VALUE pairs that point programs at a cluster. Applying it
// also drops every ambient variable that could lead to a real account.
type Env []string

func ambientPrefixes() []string {
	return []string{"AWS_", "GOOGLE_", "GCE_", "GCLOUD_", "CLOUDSDK_", "KUBERNETES_"}
}

// Apply gives an environment such as [os.Environ] with the pairs applied.
func (e Env) Apply(ambient []string) []string {
	kept := slices.DeleteFunc(slices.Clone(ambient), func(pair string) bool {
		return slices.ContainsFunc(ambientPrefixes(), func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
	return append(kept, e...)
}

// Script gives POSIX shell commands that do what Apply does.
func (e Env) Script() string {
	var script strings.Builder
	fmt.Fprintf(&script, "for isobar_name in $(env | sed -nE 's/^((%s)[A-Za-z0-9_]*)=.*/\\1/p'); do unset \"$isobar_name\"; done\nunset isobar_name\n",
		strings.Join(ambientPrefixes(), "|"))
	for _, pair := range e {
		name, value, _ := strings.Cut(pair, "=")
		fmt.Fprintf(&script, "export %s=%s\n", name, shellquote.Join(value))
	}
	return script.String()
}
