// Report turns benchmark results into the tables of a page, and a chart.
//
//	go run ./e2e/bench/report RESULTS.jsonl PAGE.md CHART.svg
//
// It keeps only the last result of each benchmark at each scale, and rewrites
// what stands between the page's two markers.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/e2e/bench"
)

const (
	beginMarker = "<!-- results: begin -->"
	endMarker   = "<!-- results: end -->"
)

func main() {
	if len(os.Args) != 4 {
		fmt.Fprintln(os.Stderr, "usage: report RESULTS.jsonl PAGE.md CHART.svg")
		os.Exit(2)
	}
	if err := report(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, "report:", err)
		os.Exit(1)
	}
}

func report(resultsPath, pagePath, chartPath string) error {
	results, err := latest(resultsPath)
	if err != nil {
		return err
	}
	page, err := os.ReadFile(pagePath)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(page), beginMarker)
	_, after, marked := strings.Cut(rest, endMarker)
	if !marked {
		return fmt.Errorf("%s needs %s and then %s", pagePath, beginMarker, endMarker)
	}
	var kept bytes.Buffer
	var fullSize, scaled []bench.Result
	for _, result := range results {
		if err := json.NewEncoder(&kept).Encode(result); err != nil {
			return err
		}
		if result.Scale == 1 {
			fullSize = append(fullSize, result)
		} else {
			scaled = append(scaled, result)
		}
	}
	return errors.Join(
		os.WriteFile(resultsPath, kept.Bytes(), 0o644),
		os.WriteFile(pagePath, []byte(before+beginMarker+"\n"+tables(fullSize)+otherSizes(scaled)+"\n"+endMarker+after), 0o644),
		os.WriteFile(chartPath, []byte(chart(fullSize)), 0o644),
	)
}

// latest gives the last result of each benchmark at each scale, in the order of their names.
func latest(path string) ([]bench.Result, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	byName := map[string]bench.Result{}
	for i, line := range bytes.Split(content, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		var result bench.Result
		if err := json.Unmarshal(line, &result); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
		if len(result.Measures) == 0 {
			return nil, fmt.Errorf("%s:%d: the result has no measures", path, i+1)
		}
		byName[fmt.Sprint(result.Benchmark, " ", result.Scale)] = result
	}
	if len(byName) == 0 {
		return nil, fmt.Errorf("%s holds no results", path)
	}
	var results []bench.Result
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		results = append(results, byName[name])
	}
	return results, nil
}
