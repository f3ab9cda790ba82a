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

// Ratio says how many times better than the peer Isobar is, or NaN if one did not run.
func (r Result) Ratio(peer string, metric Metric) float64 {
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

// MeanRatio gives the geometric mean of several metrics' ratios.
func (r Result) MeanRatio(peer string, metrics ...Metric) float64 {
	mean := 1.0
	for _, metric := range metrics {
		mean *= math.Pow(r.Ratio(peer, metric), 1/float64(len(metrics)))
	}
	return mean
}

// Table gives a header and a line for each metric, with the medians. Beside a
// peer's stands how many times better Isobar is.
func (r Result) Table() [][]string {
	header := append([]string{""}, r.Contenders...)
	hasFloor := slices.ContainsFunc(r.Measures, func(m Measure) bool { return m.Floor > 0 })
	if hasFloor {
		header = append(header, "quota floor")
	}
	table := [][]string{header}
	for _, measure := range r.Measures {
		line := []string{measure.Name}
		for _, name := range r.Contenders {
			line = append(line, r.Cell(name, measure.Metric))
		}
		if measure.Floor > 0 {
			line = append(line, measure.format(measure.Floor))
		} else if hasFloor {
			line = append(line, "-")
		}
		table = append(table, line)
	}
	return table
}

// Cell gives one entry of the [Result.Table].
func (r Result) Cell(contender string, metric Metric) string {
	median, ratio := r.median(contender, metric), r.Ratio(contender, metric)
	switch {
	case math.IsNaN(median):
		return "-"
	case contender == Isobar || median == 0 || math.IsNaN(ratio) || math.IsInf(ratio, 0):
		return metric.format(median)
	default:
		return metric.format(median) + " (" + Times(ratio) + ")"
	}
}

// String gives the table and the verdicts as plain text.
func (r Result) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n%s\n", r.Work)
	for _, line := range r.Table() {
		fmt.Fprintf(table, "  %s\n", strings.Join(line, "\t"))
	}
	_ = table.Flush() // A strings.Builder never fails.
	for _, verdict := range r.Verdicts {
		fmt.Fprintf(&text, "  %s\n", verdict)
	}
	return text.String() + "\n"
}

func (m Metric) format(value float64) string { return strings.TrimSpace(number(value) + " " + m.Unit) }

// Times gives a ratio as text.
func Times(ratio float64) string { return number(ratio) + "x" }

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
