package view

import (
	"context"
	"maps"
	"testing"
	"time"

	testclock "k8s.io/utils/clock/testing"
)

func TestListingShowsRecentWritesAndSharesReads(t *testing.T) {
	clock, reads := testclock.NewFakeClock(time.Now()), 0
	stale := map[string]int{"edited": 1, "removed": 1}
	listing := NewListing(clock, func(context.Context) (map[string]int, error) {
		reads++
		return maps.Clone(stale), nil
	})
	expect := func(since time.Time, want map[string]int, wantReads int) {
		t.Helper()
		if got, err := listing.Get(t.Context(), since); err != nil || !maps.Equal(got, want) || reads != wantReads {
			t.Errorf("got %v, %v after %d reads; want %v after %d", got, err, reads, want, wantReads)
		}
	}
	expect(time.Time{}, stale, 1)

	listing.Add("added", 1)
	listing.Edit("edited", func(value *int) { *value = 2 })
	clock.Step(Lag / 2)
	listing.Remove("removed")
	expect(time.Time{}, map[string]int{"added": 1, "edited": 2}, 1)
	expect(clock.Now(), map[string]int{"added": 1, "edited": 2}, 2)

	clock.Step(Lag / 2)
	expect(clock.Now(), map[string]int{"edited": 1}, 3)
}

func TestPlansShareOneCopyOfAListing(t *testing.T) {
	listing := NewListing(testclock.NewFakeClock(time.Now()), func(context.Context) (map[string]int, error) { return map[string]int{}, nil })
	listing.Add("added", 1)
	copies := testing.AllocsPerRun(10, func() {
		if got, err := listing.Get(t.Context(), time.Time{}); err != nil || got["added"] != 1 {
			t.Errorf("got %v, %v", got, err)
		}
	})
	if copies > 0 {
		t.Errorf("each Get allocates %v times", copies)
	}
}
