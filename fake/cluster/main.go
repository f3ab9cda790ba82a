package cluster

import (
	"fmt"
	"os"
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
}

// run gives a step a goroutine of its own, which Fatalf can end.
func (*mainT) run(step func()) {
	var running sync.WaitGroup
	running.Go(step)
	running.Wait()
}

func (*mainT) Helper()                         {}
func (t *mainT) Cleanup(cleanup func())        { t.cleanups = append(t.cleanups, cleanup) }
func (t *mainT) Failed() bool                  { return t.status != 0 }
func (*mainT) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func (t *mainT) Errorf(format string, args ...any) {
	t.status = 1
	t.Logf(format, args...)
}

func (t *mainT) Fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	runtime.Goexit()
}
