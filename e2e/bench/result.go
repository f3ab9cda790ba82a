package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
)

// Result is a finished row, and the form of a line in the results file.
type Result struct {
	Benchmark  string    `json:"benchmark"`
	Work       string    `json:"work"`
	Scale      float64   `json:"scale"`
	Contenders []string  `json:"contenders"`
	Measures   []Measure `json:"measures"`
	Verdicts   []Verdict `json:"verdicts"`
}

// Measure holds one metric's values by contender.
type Measure struct {
	Metric
	Floor   float64              `json:"floor,omitempty"`
	Runs    map[string][]float64 `json:"runs"`
	Medians map[string]float64   `json:"medians"`
}

func summarize(row Row, samples map[string][]Sample) Result {
	result := Result{Work: row.Work}
	for _, contender := range row.Contenders {
		result.Contenders = append(result.Contenders, contender.Name)
	}
	for _, metric := range row.Metrics {
		measure := Measure{Metric: metric, Floor: row.Floors[metric], Runs: map[string][]float64{}, Medians: map[string]float64{}}
		for name, runs := range samples {
			for _, sample := range runs {
				if value, measured := sample[metric]; measured {
					measure.Runs[name] = append(measure.Runs[name], value)
					measure.Medians[name] = Median(measure.Runs[name])
				}
			}
		}
		result.Measures = append(result.Measures, measure)
	}
	for _, target := range row.Targets {
		result.Verdicts = append(result.Verdicts, target(result))
	}
	return result
}

// Median gives the median of one or more values.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func (r Result) measure(metric Metric) Measure {
	if at := slices.IndexFunc(r.Measures, func(m Measure) bool { return m.Metric == metric }); at >= 0 {
		return r.Measures[at]
	}
	return Measure{}
}

// median is NaN for what was not measured, which meets no target.
func (r Result) median(contender string, metric Metric) float64 {
	if value, measured := r.measure(metric).Medians[contender]; measured {
		return value
	}
	return math.NaN()
}

// ratio says how many times better than the peer Isobar is.
func (r Result) ratio(peer string, metric Metric) float64 {
	ours, theirs := r.median(Isobar, metric), r.median(peer, metric)
	switch {
	case ours == theirs:
		return 1
	case metric.HigherIsBetter:
		return ours / theirs
	default:
		return theirs / ours
	}
}

// String gives a table of medians. Beside a peer's stands how many times better Isobar is.
func (r Result) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s\n\t%s\n", r.Work, strings.Join(r.Contenders, "\t"))
	for _, measure := range r.Measures {
		fmt.Fprint(table, "  ", measure.Name)
		for _, name := range r.Contenders {
			fmt.Fprint(table, "\t", measure.format(r.median(name, measure.Metric)))
			if name != Isobar {
				fmt.Fprintf(table, " (%s)", times(r.ratio(name, measure.Metric)))
			}
		}
		if measure.Floor > 0 {
			fmt.Fprint(table, "\tquota floor ", measure.format(measure.Floor))
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush() // A strings.Builder never fails.
	for _, verdict := range r.Verdicts {
		fmt.Fprintf(&text, "  %-6s  %s (measured %s)\n", map[bool]string{true: "met", false: "MISSED"}[verdict.Met], verdict.Target, verdict.Measured)
	}
	return text.String() + "\n"
}

func (m Metric) format(value float64) string { return strings.TrimSpace(number(value) + " " + m.Unit) }

func times(ratio float64) string { return number(ratio) + "x" }

// number keeps three significant digits, and every digit of a large number.
func number(value float64) string {
	switch {
	case math.IsNaN(value):
		return "?"
	case value >= 100:
		return strconv.FormatFloat(value, 'f', 0, 64)
	default:
		return strconv.FormatFloat(value, 'g', 3, 64)
	}
}

// showProgress puts a run's values on its line of the benchmark's output.
func showProgress(b *testing.B, metrics []Metric, sample Sample) {
	b.ReportMetric(0, "ns/op")
	for _, metric := range metrics {
		if value, measured := sample[metric]; measured {
			b.ReportMetric(value, strings.NewReplacer(" /", "/", " ", "-").Replace(strings.TrimSpace(metric.Name+" "+metric.Unit)))
		}
	}
}

func (r Result) appendTo(path string) error {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(r), file.Close())
}
