package sim

import (
	"time"

	"golang.org/x/time/rate"
)

// Limit is a rate limit, which methods may share. [Calls] serialises its use.
type Limit interface {
	// Available reports whether a request would pass now.
	Available(now time.Time) bool
	// Take counts a request that passed.
	Take(now time.Time)
}

// TokenBucket returns a limit that starts with size tokens and refills steadily.
func TokenBucket(size int, perSecond float64) Limit {
	return tokenBucket{rate.NewLimiter(rate.Limit(perSecond), size)}
}

type tokenBucket struct{ tokens *rate.Limiter }

func (b tokenBucket) Available(now time.Time) bool { return b.tokens.TokensAt(now) >= 1 }
func (b tokenBucket) Take(now time.Time)           { b.tokens.AllowN(now, 1) }

// FixedWindow returns a limit of size requests in each period of the clock.
func FixedWindow(size int, period time.Duration) Limit {
	return &fixedWindow{size: size, period: period}
}

type fixedWindow struct {
	size   int
	period time.Duration
	start  time.Time
	used   int
}

func (w *fixedWindow) Available(now time.Time) bool {
	if start := now.Truncate(w.period); !start.Equal(w.start) {
		w.start, w.used = start, 0
	}
	return w.used < w.size
}

func (w *fixedWindow) Take(time.Time) { w.used++ }
