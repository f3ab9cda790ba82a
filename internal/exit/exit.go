// Package exit ends a program as its command's error says.
package exit

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

// Status is an exit status whose cause has been printed already.
type Status int //nolint:errname // It reads as exit.Status(2).

// Error implements error.
func (s Status) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// With exits with 0 for no error, and silently with a [Status]. It prints any
// other error as explain words it, on one line, and exits with 1.
func With(program string, err error, explain func(error) string) {
	status, explained := errors.AsType[Status](err)
	if err != nil && !explained {
		fmt.Fprintf(os.Stderr, "%s: %s\n", program, strings.Join(strings.Fields(explain(err)), " "))
		status = 1
	}
	os.Exit(int(status))
}
