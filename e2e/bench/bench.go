// Package bench compares Isobar with its peers. Each sub-package holds the rows
// of one topic as Go benchmarks, under the build tag "peers".
//
// A row gives the same work to each contender in turn, several times, then
// prints the medians, the ratios and whether each target is met. A missed
// target is reported and does not fail the benchmark. These variables steer it:
//
//	ISOBAR_BENCH_RUNS     runs per contender; the default is 3
//	ISOBAR_BENCH_SCALE    a factor on the size of the work, such as 0.1; the default is 1
//	ISOBAR_BENCH_RESULTS  a file to which each row appends one line of JSON
package bench

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"strconv"
	"testing"
)

// Isobar is the name of the contender that targets are about.
const Isobar = "isobar"

// Metric is one measured quantity.
type Metric struct {
	Name string `json:"name"`
	Unit string `json:"unit"`
	// HigherIsBetter is true for a rate.
	HigherIsBetter bool `json:"higherIsBetter,omitempty"`
}

// Seconds gives a metric of time.
func Seconds(name string) Metric { return Metric{Name: name, Unit: "s"} }

// Count gives a metric that counts something, such as calls.
func Count(name string) Metric { return Metric{Name: name} }

// Megabytes gives a metric of memory.
func Megabytes(name string) Metric { return Metric{Name: name, Unit: "MB"} }

// PerSecond gives a metric of throughput.
func PerSecond(name string) Metric { return Metric{Name: name, Unit: "/s", HigherIsBetter: true} }

// Sample is what one run measured.
type Sample map[Metric]float64

// Contender is one program, or one setting of a program.
type Contender struct {
	Name string
	// Run does the work once, whatever b.N is. What it registers with b.Cleanup
	// has ended before the next run begins.
	Run func(b *testing.B) Sample
}

// Row is one comparison.
type Row struct {
	// Work says what is done, with its size.
	Work string
	// Contenders include one named [Isobar].
	Contenders []Contender
	// Metrics are those to report, in order.
	Metrics []Metric
	// Floors are the least that a cloud's quota allows.
	Floors  Sample
	Targets []Target
}

// Run runs a row and reports it. A run that fails ends the row.
func Run(b *testing.B, row Row) {
	b.Helper()
	samples := map[string][]Sample{}
	for run := range int(setting(b, "ISOBAR_BENCH_RUNS", 3)) {
		for _, contender := range row.Contenders {
			passed := b.Run(fmt.Sprintf("%s/run%d", contender.Name, run+1), func(b *testing.B) {
				sample := contender.Run(b)
				samples[contender.Name] = append(samples[contender.Name], sample)
				showProgress(b, row.Metrics, sample)
			})
			if !passed {
				b.FailNow()
			}
		}
	}
	result := summarize(row, samples)
	result.Benchmark, result.Scale = b.Name(), scale(b)
	fmt.Print(result)
	if path := os.Getenv("ISOBAR_BENCH_RESULTS"); path != "" {
		if err := result.appendTo(path); err != nil {
			b.Fatalf("save the result: %v", err)
		}
	}
}

// Scaled gives the size of some work at the chosen scale, and at least 1.
func Scaled(tb testing.TB, size int) int {
	tb.Helper()
	return max(1, int(math.Round(float64(size)*scale(tb))))
}

func scale(tb testing.TB) float64 { return setting(tb, "ISOBAR_BENCH_SCALE", 1) }

func setting(tb testing.TB, name string, fallback float64) float64 {
	tb.Helper()
	value, err := strconv.ParseFloat(cmp.Or(os.Getenv(name), fmt.Sprint(fallback)), 64)
	if err != nil || !(value > 0) {
		tb.Fatalf("%s must be a positive number, not %q", name, os.Getenv(name))
	}
	return value
}
