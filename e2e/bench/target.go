package bench

import (
	"fmt"
	"math"
)

// Target judges Isobar's medians.
type Target func(Result) Verdict

// Verdict says whether a target is met.
type Verdict struct {
	Target   string `json:"target"`
	Measured string `json:"measured"`
	Met      bool   `json:"met"`
}

// String gives the verdict as a line.
func (v Verdict) String() string {
	outcome := "MISSED"
	if v.Met {
		outcome = "met"
	}
	return fmt.Sprintf("%s: %s (measured %s)", outcome, v.Target, v.Measured)
}

// Beats wants a metric to be at least factor times better than a peer's.
func Beats(peer string, metric Metric, factor float64) Target {
	return func(r Result) Verdict {
		ratio := r.Ratio(peer, metric)
		return Verdict{fmt.Sprintf("%s: %gx better than %s", metric.Name, factor, peer), Times(ratio), ratio >= factor}
	}
}

// BeatsOnAverage is like [Beats] for the geometric mean of several metrics' ratios.
func BeatsOnAverage(peer string, factor float64, metrics ...Metric) Target {
	return func(r Result) Verdict {
		mean := r.MeanRatio(peer, metrics...)
		return Verdict{fmt.Sprintf("geometric mean of %d: %gx better than %s", len(metrics), factor, peer), Times(mean), mean >= factor}
	}
}

// AtMost wants a metric to stay within a limit.
func AtMost(metric Metric, limit float64) Target {
	return func(r Result) Verdict {
		value := r.median(Isobar, metric)
		return Verdict{fmt.Sprintf("%s: at most %s", metric.Name, metric.format(limit)), metric.format(value), value <= limit}
	}
}

// NearFloor wants a metric to be within factor times its floor.
func NearFloor(metric Metric, factor float64) Target {
	return func(r Result) Verdict {
		ratio := math.NaN()
		if floor := r.measure(metric).Floor; floor > 0 {
			ratio = r.median(Isobar, metric) / floor
		}
		return Verdict{fmt.Sprintf("%s: within %gx of the quota floor", metric.Name, factor), Times(ratio), ratio <= factor}
	}
}

// Either wants one of two targets to be met.
func Either(first, second Target) Target {
	return func(r Result) Verdict {
		a, b := first(r), second(r)
		return Verdict{a.Target + ", or " + b.Target, a.Measured + ", " + b.Measured, a.Met || b.Met}
	}
}
