package bench

import "testing"

func TestReport(t *testing.T) {
	elapsed, rate, unmeasured := Seconds("time"), PerSecond("gets"), Count("calls")
	row := Row{
		Work:       "Some work",
		Contenders: []Contender{{Name: Isobar}, {Name: "peer"}},
		Metrics:    []Metric{elapsed, rate},
		Floors:     Sample{elapsed: 1.6},
		Targets: []Target{
			Beats("peer", rate, 2),
			Either(Beats("peer", elapsed, 9), NearFloor(elapsed, 1.1)),
			BeatsOnAverage("peer", 4, elapsed, rate),
			AtMost(unmeasured, 1),
		},
	}
	got := summarize(row, map[string][]Sample{
		Isobar: {{elapsed: 9, rate: 2000}, {elapsed: 1, rate: 2000}, {elapsed: 2, rate: 2000}},
		"peer": {{elapsed: 12, rate: 1000}, {elapsed: 20, rate: 1000}},
	}).String()
	const want = `
Some work
         isobar    peer           quota floor
  time   2 s       16 s (8x)      1.6 s
  gets   2000 /s   1000 /s (2x)   -
  met: gets: 2x better than peer (measured 2x)
  MISSED: time: 9x better than peer, or time: within 1.1x of the quota floor (measured 8x, 1.25x)
  met: geometric mean of 2: 4x better than peer (measured 4x)
  MISSED: calls: at most 1 (measured ?)

`
	if got != want {
		t.Errorf("got:%swant:%s", got, want)
	}
}
