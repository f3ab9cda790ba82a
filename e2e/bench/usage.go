package bench

import (
	"testing"

	"github.com/prometheus/procfs"
)

// Usage is what some processes have used.
type Usage struct {
	CPUSeconds float64
	// Megabytes is their resident memory now, and PeakMegabytes the sum of their peaks.
	Megabytes, PeakMegabytes float64
}

// UsageOf sums the usage of running processes. It needs Linux.
func UsageOf(tb testing.TB, pids ...int) Usage {
	tb.Helper()
	var usage Usage
	for _, pid := range pids {
		if err := usage.add(pid); err != nil {
			tb.Fatalf("read the usage of process %d: %v", pid, err)
		}
	}
	return usage
}

func (u *Usage) add(pid int) error {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return err
	}
	stat, err := process.Stat()
	if err != nil {
		return err
	}
	status, err := process.NewStatus()
	u.CPUSeconds += stat.CPUTime()
	u.Megabytes += float64(status.VmRSS) / 1e6
	u.PeakMegabytes += float64(status.VmHWM) / 1e6
	return err
}
