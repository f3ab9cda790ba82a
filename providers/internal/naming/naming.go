// Package naming recognises and lists the names of cloud resources.
package naming

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

const shown = 5

var ofService = regexp.MustCompile(`^a[0-9a-f]{31}$`)

// ForService reports whether a name is of the form that a Service's UID gives
// its load balancer.
func ForService(name string) bool { return ofService.MatchString(name) }

// ParseService reads the "namespace/name" with which a resource is marked. It
// gives the zero value for anything else.
func ParseService(text string) types.NamespacedName {
	if namespace, name, found := strings.Cut(text, "/"); found {
		return types.NamespacedName{Namespace: namespace, Name: name}
	}
	return types.NamespacedName{}
}

// Few lists names for a message that must stay short however many there are.
func Few(names []string) string {
	if more := len(names) - shown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), more)
	}
	return strings.Join(names, ", ")
}
