package agent

import (
	"context"
	"errors"
	"net/http"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
)

func TestLimiterQueuesShedsAndResizes(t *testing.T) {
	a, alice := newAgent(t)
	l, ctx := NewLimiter(1, 2), context.Background()
	a.AddLimiter("api", l)
	expectEqual(t, "first", l.Acquire(ctx), nil)
	admitted := make(chan int, 2)
	for i := 1; i <= 2; i++ {
		go func() {
			if l.Acquire(ctx) == nil {
				admitted <- i
			}
		}()
		waitUntil(t, "it waits", func() bool { return alice.getPoolStats()[Waiting] == float64(i) })
	}
	expectEqual(t, "beyond the queue", l.Acquire(ctx), ErrOverloaded)
	h := l.Middleware(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	expectEqual(t, "a request", serveGet(h, "/orders").Code, http.StatusServiceUnavailable)
	expectEqual(t, "the agent's request", serveGet(h, Path+"set").Code, http.StatusOK)

	id := alice.startTrial("api.limit=2", "api.queue=0")
	expectEqual(t, "admitted by the higher limit", <-admitted, 1)
	expectEqual(t, "with no queue", l.Acquire(ctx), ErrOverloaded)
	alice.undoTrial(id)
	l.Release()
	expectEqual(t, "waiting at the old limit", alice.getPoolStats()[Waiting], 1)
	l.Release()
	expectEqual(t, "admitted last", <-admitted, 2)
	if s := alice.getPoolStats(); s[InUse] != 1 || s[QueueMax] != 2 || s[AcquiredTotal] != 3 || s[RejectedTotal] != 3 ||
		s[WaitsTotal] != 2 {
		t.Errorf("stats: %v", s)
	}
}

func TestLimiterLosesNoSlotToCancellationOrResizing(t *testing.T) {
	const maxLimit = 3
	l := NewLimiter(maxLimit, 4)
	var runningCount atomic.Int32
	var group sync.WaitGroup
	for worker := 0; worker < 12; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for i := 0; i < 300; i++ {
				l.SetLimit(1 + (worker+i)%maxLimit)
				ctx, cancel := context.WithCancel(context.Background())
				go cancel()
				if err := l.Acquire(ctx); err == nil {
					if runningCount.Add(1) > maxLimit {
						t.Error("too many ran at once")
					}
					runtime.Gosched()
					runningCount.Add(-1)
					l.Release()
				} else if !errors.Is(err, ErrOverloaded) && !errors.Is(err, context.Canceled) {
					t.Error(err)
				}
			}
		}()
	}
	group.Wait()
	if s := l.Stats(); s[InUse] != 0 || s[Waiting] != 0 {
		t.Errorf("stats: %v", s)
	}
}
