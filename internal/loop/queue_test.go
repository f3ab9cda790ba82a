package loop_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/utils/clock"

	"github.com/isobar-k8s/isobar/internal/loop"
)

var options = loop.Options{Clock: clock.RealClock{}, MinBackoff: time.Second}

func TestKeysGatherWhileTheWorkerIsBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		batches := make(chan []int)
		queue := loop.NewBatched(options, 3, func(_ context.Context, keys []int) []error {
			batches <- keys
			return make([]error, len(keys))
		})
		go queue.Run(t.Context())
		queue.Add(0)
		synctest.Wait()
		for _, key := range []int{1, 2, 1, 0, 3, 4} {
			queue.Add(key)
		}

		g := NewWithT(t)
		g.Expect(queue.Idle()).To(BeFalse())
		g.Expect([][]int{<-batches, <-batches, <-batches}).To(Equal([][]int{{0}, {1, 2, 3}, {4, 0}}))
		synctest.Wait()
		g.Expect(queue.Idle()).To(BeTrue())
	})
}

func TestFailuresBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, attempts := time.Now(), make(chan time.Duration, 10)
		queue := loop.New(options, func(context.Context, string) error {
			attempts <- time.Since(began)
			return errors.New("not yet")
		})
		go queue.Run(t.Context())
		queue.Add("key")
		NewWithT(t).Expect([]time.Duration{<-attempts, <-attempts, <-attempts}).To(Equal([]time.Duration{0, time.Second, 3 * time.Second}))
	})
}

func TestPeriodCountsFromTheEndOfAPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, passes := time.Now(), make(chan time.Duration, 10)
		periodic := loop.NewPeriodic(options, time.Minute, func(ctx context.Context) error {
			passes <- time.Since(began)
			return loop.Sleep(ctx, options.Clock, time.Second)
		})
		go periodic.Run(t.Context())
		periodic.Trigger()
		NewWithT(t).Expect([]time.Duration{<-passes, <-passes}).To(Equal([]time.Duration{0, 61 * time.Second}))
	})
}
