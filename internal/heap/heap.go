// Package heap tunes the garbage collector of a program that owns its process.
package heap

import (
	"os"
	"runtime/debug"
)

// GrowBy lets the heap grow by that percentage between collections, unless the
// user has set GOGC.
func GrowBy(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}
