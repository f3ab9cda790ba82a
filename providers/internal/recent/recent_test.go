package recent_test

import (
	"testing"
	"time"

	"github.com/isobar-k8s/isobar/providers/internal/recent"
)

func TestOnlyOldSightingsAreDropped(t *testing.T) {
	start, seen := time.Now(), recent.New[string, int](time.Hour)
	seen.Set("old", 1, start)
	seen.Set("young", 2, start.Add(50*time.Minute))
	seen.Set("new", 3, start.Add(70*time.Minute))
	for key, want := range map[string]int{"old": 0, "young": 2, "new": 3} {
		if got := seen.Get(key); got.Value != want || got.At.IsZero() != (want == 0) {
			t.Errorf("%s is %v, want %d", key, got, want)
		}
	}
}
