package main

import (
	"fmt"
	"strings"

	"github.com/isobar-k8s/isobar/e2e/bench"
)

func tables(results []bench.Result) string {
	var text strings.Builder
	for _, result := range results {
		fmt.Fprintf(&text, "\n### %s\n\n`ROW=%s RUNS=%d SCALE=%g`\n\n", result.Work, rowName(result), len(result.Measures[0].Runs[bench.Isobar]), result.Scale)
		for i, line := range result.Table() {
			fmt.Fprintf(&text, "| %s |\n", strings.Join(line, " | "))
			if i == 0 {
				fmt.Fprintf(&text, "|---|%s\n", strings.Repeat("--:|", len(line)-1))
			}
		}
		fmt.Fprintln(&text)
		for _, verdict := range result.Verdicts {
			fmt.Fprintf(&text, "- %s\n", verdict)
		}
	}
	return text.String()
}

// otherSizes gives each result one line. The targets are set for the full size only.
func otherSizes(results []bench.Result) string {
	if len(results) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("\n### Other sizes\n\n| `ROW` | `SCALE` | Measure | Isobar | Against the best peer |\n|---|--:|---|--:|--:|\n")
	for _, result := range results {
		bar, compared := headlineOf(result)
		ours, ratio := "-", "-"
		if !bar.averaged {
			ours = result.Cell(bench.Isobar, result.Measures[0].Metric)
		}
		if compared {
			ratio = bench.Times(bar.ratio)
		}
		fmt.Fprintf(&text, "| %s | %g | %s | %s | %s |\n", bar.row, result.Scale, bar.measure, ours, ratio)
	}
	return text.String()
}

func rowName(result bench.Result) string { return strings.TrimPrefix(result.Benchmark, "Benchmark") }
