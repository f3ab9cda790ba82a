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
	origin, perDecade     = 400, 130
	decades               = 3
	// longestLabel is in characters.
	longestLabel = 30
)

// headline is a result's one ratio.
type headline struct {
	label string
	ratio float64
}

// headlineOf compares with the best peer, on the result's first metric. Further
// metrics in the same unit, such as a rate for each verb, join it in a geometric mean.
func headlineOf(result bench.Result) (headline, bool) {
	first := result.Measures[0].Metric
	metrics, what := []bench.Metric{first}, first.Name
	for _, measure := range result.Measures[1:] {
		if first.Unit != "" && measure.Unit == first.Unit {
			metrics = append(metrics, measure.Metric)
		}
	}
	if len(metrics) == 2 {
		what += " and " + metrics[1].Name
	}
	if len(metrics) > 2 || (len(metrics) == 2 && len(what) > longestLabel) {
		what = fmt.Sprintf("mean of %d", len(metrics))
	}
	least := math.Inf(1)
	for _, peer := range result.Contenders {
		if ratio := result.MeanRatio(peer, metrics...); !isOurs(peer) && ratio < least {
			least = ratio
		}
	}
	return headline{rowName(result) + ": " + what, least}, least > 0 && !math.IsInf(least, 0)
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
			y+15, html.EscapeString(bar.label), origin, y+11, length, colour, origin+max(length, 0)+6, bench.Times(bar.ratio))
	}
	return svg.String() + "</svg>\n"
}
