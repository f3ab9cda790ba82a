package main

import (
	"cmp"
	"fmt"
	"html"
	"math"
	"slices"
	"strings"

	"github.com/isobar-k8s/isobar/e2e/bench"
)

// The chart's layout, in pixels. Bars start at 1x, on a logarithmic scale.
const (
	width, top, rowHeight = 860, 56, 22
	origin, perDecade     = 300, 165
	decades               = 3
)

const manyMetrics = 20

// headline is a result's one ratio.
type headline struct {
	row, measure string
	averaged     bool
	ratio        float64
}

// headlineOf compares with the best peer, on the result's first metric. If many
// share its unit, such as a rate for each verb, it takes their geometric mean.
func headlineOf(result bench.Result) (headline, bool) {
	var metrics []bench.Metric
	for _, measure := range result.Measures {
		if measure.Unit == result.Measures[0].Unit {
			metrics = append(metrics, measure.Metric)
		}
	}
	bar := headline{row: rowName(result), measure: fmt.Sprintf("mean of %d", len(metrics)), averaged: len(metrics) >= manyMetrics}
	if !bar.averaged {
		metrics, bar.measure = metrics[:1], metrics[0].Name
	}
	bar.ratio = math.Inf(1)
	for _, peer := range result.Contenders {
		if ratio := result.MeanRatio(peer, metrics...); !isOurs(peer) && ratio < bar.ratio {
			bar.ratio = ratio
		}
	}
	return bar, bar.ratio > 0 && !math.IsInf(bar.ratio, 0)
}

// isOurs also covers Isobar under another setting, which is no peer.
func isOurs(contender string) bool {
	return strings.HasPrefix(strings.ToLower(contender), bench.Isobar)
}

// chart draws on a white card, so that it reads the same on a dark page.
func chart(results []bench.Result) string {
	var bars []headline
	for _, result := range results {
		if bar, finite := headlineOf(result); finite {
			bars = append(bars, bar)
		}
	}
	slices.SortStableFunc(bars, func(a, b headline) int { return cmp.Compare(b.ratio, a.ratio) })

	var svg strings.Builder
	bottom := top + rowHeight*len(bars)
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="13" fill="#1f2328">
<rect width="100%%" height="100%%" rx="8" fill="#fff"/>
<text x="16" y="26" font-size="15" font-weight="bold">How many times better Isobar is than the best peer</text>
`, width, bottom+16)
	for decade := range decades + 1 {
		x := origin + perDecade*decade
		fmt.Fprintf(&svg, `<path d="M%d %dV%d" stroke="#d0d7de"/><text x="%[1]d" y="%[4]d" text-anchor="middle" fill="#59636e">%[5]gx</text>`+"\n",
			x, top-2, bottom, top-8, math.Pow10(decade))
	}
	for i, bar := range bars {
		y, colour := top+rowHeight*i, "#0969da"
		length := perDecade * min(max(math.Log10(bar.ratio), -0.5), decades)
		if length < 0 {
			colour = "#bc4c00"
		}
		fmt.Fprintf(&svg, `<text x="16" y="%d">%s</text><path d="M%d %dh%.0f" stroke="%s" stroke-width="14"/><text x="%.0f" y="%[1]d">%[8]s</text>`+"\n",
			y+15, html.EscapeString(bar.row+": "+bar.measure), origin, y+11, length, colour, origin+max(length, 0)+6, bench.Times(bar.ratio))
	}
	return svg.String() + "</svg>\n"
}
