// Package version tells which build of Isobar is running.
package version

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in `make dist`.
var release string //nolint:gochecknoglobals // Only the linker writes it.

// Release gives the release, or else the module version that Go recorded.
func Release() string {
	var recorded string
	if build, ok := debug.ReadBuildInfo(); ok {
		recorded = build.Main.Version
	}
	return cmp.Or(release, recorded, "(devel)")
}

// String gives the release with the toolchain and platform.
func String() string {
	return fmt.Sprintf("%s (%s, %s/%s)", Release(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
