package compute

import (
	"regexp"
	"slices"
	"strings"
)

// choose sets an empty field to the first choice, and refuses what is no choice.
func choose(field string, value *string, choices ...string) error {
	if *value == "" {
		*value = choices[0]
	}
	if !slices.Contains(choices, *value) {
		return invalid(field, *value, "The simulated values are %s.", strings.Join(choices, ", "))
	}
	return nil
}

// bound sets a field that is 0 to its default, and refuses one out of range.
func bound(field string, value *int32, fallback, highest int32) error {
	if *value == 0 {
		*value = fallback
	}
	if *value < 1 || *value > highest {
		return invalid(field, *value, "Must be between 1 and %d.", highest)
	}
	return nil
}

const namePattern = `[a-z](?:[-a-z0-9]{0,61}[a-z0-9])?`

var validName = regexp.MustCompile("^" + namePattern + "$")

func checkNames(field string, names ...string) error {
	for _, name := range names {
		if !validName.MatchString(name) {
			return invalid(field, name, "Must be a match of regex '%s'", namePattern)
		}
	}
	return nil
}
