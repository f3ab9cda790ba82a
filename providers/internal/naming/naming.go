// Package naming recognises and lists the names of cloud resources.
package naming

import (
	"fmt"
	"regexp"
	"strings"
)

const shown = 5

var ofService = regexp.MustCompile(`^a[0-9a-f]{31}$`)

// ForService reports whether a name is of the form that a Service's UID gives
// its load balancer.
func ForService(name string) bool { return ofService.MatchString(name) }

// Few lists names for a message that must stay short however many there are.
func Few(names []string) string {
	if more := len(names) - shown; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), more)
	}
	return strings.Join(names, ", ")
}
