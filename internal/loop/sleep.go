package loop

import (
	"context"
	"time"

	"k8s.io/utils/clock"
)

// Sleep waits for the delay to pass on the clock, and fails if ctx ends first.
func Sleep(ctx context.Context, clk clock.Clock, delay time.Duration) error {
	if delay <= 0 {
		return ctx.Err()
	}
	timer := clk.NewTimer(delay)
	defer timer.Stop()
	select {
	case <-timer.C():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
