// Package ini reads cloud config files, which are in gcfg's INI dialect.
package ini

import (
	"bytes"
	"fmt"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"gopkg.in/gcfg.v1"
)

// Read fills into, a pointer to a gcfg struct, from the file's content.
// Unknown sections and keys are tolerated, because other programs share these
// files. An error names the file and the line.
func Read[T any](name string, content []byte, into *T) error {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if err := parse(text, into); err != nil {
		return fmt.Errorf("%s: line %d: %w", name, badLine[T](text), err)
	}
	return nil
}

func parse[T any](text []byte, into *T) error {
	return gcfg.FatalOnly(gcfg.ReadStringInto(into, string(text)))
}

// badLine finds the line that gcfg stops at, which it reports for bad syntax
// but not for a bad value.
func badLine[T any](text []byte) int {
	lines := bytes.SplitAfter(text, []byte("\n"))
	low, high := 1, len(lines)
	for low < high {
		middle := (low + high) / 2
		if parse(bytes.Join(lines[:middle], nil), new(T)) != nil {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}
