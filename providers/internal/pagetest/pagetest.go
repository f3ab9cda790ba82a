// Package pagetest keeps the pages that are generated from code up to date. It
// is for tests, and gives them the flag -update.
package pagetest

import (
	"flag"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite generated pages") //nolint:gochecknoglobals // Flags are parsed before any test runs.

// Check fails the test unless the file holds the page. With -update it writes
// the page first.
func Check(t *testing.T, path, page string) {
	t.Helper()
	if *update {
		if err := os.WriteFile(path, []byte(page), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(page, string(stored)); diff != "" {
		t.Errorf("%s is out of date; run this test with -update (-want +have):\n%s", path, diff)
	}
}
