package agent

import (
	"math"
	"testing"
)

// fakeRateLimiter substitutes for rate.Limiter, which test/services/agentexample tests for real.
type fakeRateLimiter struct {
	limit float64
	burst int
}

func (b *fakeRateLimiter) Limit() float64     { return b.limit }
func (b *fakeRateLimiter) SetLimit(v float64) { b.limit = v }
func (b *fakeRateLimiter) Burst() int         { return b.burst }
func (b *fakeRateLimiter) SetBurst(n int)     { b.burst = n }
func (*fakeRateLimiter) Tokens() float64      { return -2.5 }

func TestUnlimitedRateLimiterRequiresBurstAndReverts(t *testing.T) {
	a, alice := newAgent(t)
	limiter := &fakeRateLimiter{limit: math.MaxFloat64}
	AddRateLimiter(a, "geo", limiter)
	expectEqual(t, "rate", alice.getKnob("geo.rate").Value, "unlimited")
	alice.expectRefused(alice.proposeValues("geo.rate=50"), Unsafe, "geo.burst is 0")
	alice.expectRefused(alice.proposeValues("geo.rate=0", "geo.burst=5"), OutOfBounds, "geo.rate=0")
	id := alice.startTrial("geo.rate=50", "geo.burst=5")
	expectEqual(t, "on trial", *limiter, fakeRateLimiter{50, 5})
	expectEqual(t, "waiting", alice.getPoolStats()[Waiting], 3)
	alice.undoTrial(id)
	expectEqual(t, "undone", *limiter, fakeRateLimiter{limit: math.MaxFloat64})
}
