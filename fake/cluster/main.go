package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
)

// Main gives TestMain a [T], so that one cluster can serve a package's tests. It
// calls setUp, runs the tests unless that has failed, cleans up, and gives the
// exit status.
//
//	var shared *cluster.Cluster
//
//	func TestMain(m *testing.M) {
//		os.Exit(cluster.Main(m, func(t cluster.T) {
//			shared = cluster.Start(t, cluster.APIOnly())
//			shared.InstallCRDs(t, "config/crd/bases")
//		}))
//	}
func Main(m interface{ Run() int }, setUp func(T)) int {
	t := &mainT{}
	t.run(func() { setUp(t) })
	if t.status == 0 {
		t.status = m.Run()
	}
	for _, cleanup := range slices.Backward(t.cleanups) {
		t.run(cleanup)
	}
	return t.status
}

// mainT reports to standard error.
type mainT struct {
	status   int
	cleanups []func()
	// helpers has the names of the functions that called Helper.
	helpers sync.Map
}

// run gives a step a goroutine of its own, which Fatalf can end.
func (*mainT) run(step func()) {
	var running sync.WaitGroup
	running.Go(step)
	running.Wait()
}

func (t *mainT) Cleanup(cleanup func()) { t.cleanups = append(t.cleanups, cleanup) }
func (t *mainT) Failed() bool           { return t.status != 0 }

func (t *mainT) Helper() {
	var caller [1]uintptr
	runtime.Callers(2, caller[:])
	frame, _ := runtime.CallersFrames(caller[:]).Next()
	t.helpers.Store(frame.Function, true)
}

// caller gives the innermost frame that is no helper, above the method that asks.
func (t *mainT) caller() runtime.Frame {
	const depth = 50
	stack := make([]uintptr, depth)
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack)])
	for {
		frame, more := frames.Next()
		if _, helps := t.helpers.Load(frame.Function); !helps || !more {
			return frame
		}
	}
}

func (t *mainT) Logf(format string, args ...any) {
	frame := t.caller()
	fmt.Fprintf(os.Stderr, "%s:%d: %s\n", filepath.Base(frame.File), frame.Line, fmt.Sprintf(format, args...))
}

func (t *mainT) Errorf(format string, args ...any) {
	t.Helper()
	t.status = 1
	t.Logf(format, args...)
}

func (t *mainT) Fatalf(format string, args ...any) {
	t.Helper()
	t.Errorf(format, args...)
	runtime.Goexit()
}
