package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

const results = `{"benchmark":"BenchmarkJoin","work":"Old","scale":1,"measures":[{"name":"time"}]}

{"benchmark":"BenchmarkJoin","work":"Nodes join","scale":1,"contenders":["isobar","slow","tuned","absent"],` +
	`"measures":[{"name":"<time>","unit":"s","runs":{"isobar":[2]},"medians":{"isobar":2,"slow":40,"tuned":6}}],` +
	`"verdicts":[{"target":"time: 4x better than tuned","measured":"3x"}]}
{"benchmark":"BenchmarkJoin","scale":0.1,"contenders":["isobar","slow"],"measures":[{"name":"time","unit":"s","medians":{"isobar":1,"slow":5}}]}
`

func run(t *testing.T, results, page string) (newPage, chart string, err error) {
	dir := t.TempDir()
	paths := []string{filepath.Join(dir, "results"), filepath.Join(dir, "page"), filepath.Join(dir, "chart")}
	NewWithT(t).Expect(os.WriteFile(paths[0], []byte(results), 0o600)).To(Succeed())
	NewWithT(t).Expect(os.WriteFile(paths[1], []byte(page), 0o600)).To(Succeed())
	err = report(paths[0], paths[1], paths[2])
	written, _ := os.ReadFile(paths[1])
	drawn, _ := os.ReadFile(paths[2])
	return string(written), string(drawn), err
}

func TestReportReplacesOnlyTheMarkedPart(t *testing.T) {
	g := NewWithT(t)
	page, chart, err := run(t, results, "before\n"+beginMarker+"stale"+endMarker+"\nafter\n")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(page).To(Equal("before\n" + beginMarker + `

### Nodes join

` + "`ROW=Join RUNS=1 SCALE=1`" + `

|  | isobar | slow | tuned | absent |
|---|--:|--:|--:|--:|
| <time> | 2 s | 40 s (20x) | 6 s (3x) | - |

- MISSED: time: 4x better than tuned (measured 3x)

### Other sizes

| ` + "`ROW` | `SCALE`" + ` | Measure | Isobar | Against the best peer |
|---|--:|---|--:|--:|
| Join | 0.1 | time | 1 s | 5x |

` + endMarker + "\nafter\n"))

	var svg struct {
		Texts []string `xml:"text"`
	}
	g.Expect(xml.Unmarshal([]byte(chart), &svg)).To(Succeed())
	g.Expect(svg.Texts).To(ContainElements("Join: <time>", "3x"))
	g.Expect(svg.Texts).NotTo(ContainElement("5x"))
}

func TestBadInputLeavesThePage(t *testing.T) {
	const marked = beginMarker + "figures" + endMarker
	for want, input := range map[string][2]string{
		"results:5":        {results + "{", marked},
		"holds no results": {"\n", marked},
		endMarker:          {results, beginMarker},
	} {
		page, _, err := run(t, input[0], input[1])
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)))
		NewWithT(t).Expect(page).To(Equal(input[1]))
	}
}
