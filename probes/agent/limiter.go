package agent

import (
	"container/list"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"
)

// ErrOverloaded is returned by Acquire when every slot is in use and the queue is full.
var ErrOverloaded = errors.New("overloaded: the limiter's queue is full")

// Limiter bounds concurrency. Callers beyond the limit wait in FIFO order, and callers beyond the queue size are
// rejected immediately. Both sizes can change while it is in use.
type Limiter struct {
	mu                                      sync.Mutex
	limit, queue, inUse                     int
	waiters                                 list.List // of chan struct{}, closed once given a slot
	acquiredCount, waitCount, rejectedCount uint64
	totalWait                               time.Duration
}

// NewLimiter returns a limiter with limit slots, at least one, and a queue for that many waiting callers.
func NewLimiter(limit, queue int) *Limiter {
	return &Limiter{limit: max(1, limit), queue: max(0, queue)}
}

// Acquire takes a slot, which the caller must Release. It fails with ErrOverloaded or the context's error.
func (l *Limiter) Acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.inUse < l.limit:
		l.inUse++
		l.acquiredCount++
		return nil
	case l.waiters.Len() >= l.queue:
		l.rejectedCount++
		return ErrOverloaded
	}
	granted := make(chan struct{})
	element := l.waiters.PushBack(granted)
	l.waitCount++
	l.mu.Unlock()
	waitStart := time.Now()
	select {
	case <-granted:
	case <-ctx.Done():
	}
	l.mu.Lock()
	l.totalWait += time.Since(waitStart)
	select {
	case <-granted:
		return nil
	default:
		l.waiters.Remove(element)
		return ctx.Err()
	}
}

// Release frees a slot.
func (l *Limiter) Release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inUse == 0 {
		panic("agent: Limiter.Release without Acquire")
	}
	l.inUse--
	l.grantSlots()
}

// SetLimit changes the number of slots. Work that is running is never interrupted.
func (l *Limiter) SetLimit(limit int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limit = max(1, limit)
	l.grantSlots()
}

// SetQueue changes how many callers may wait. Current waiters keep their positions.
func (l *Limiter) SetQueue(queue int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = max(0, queue)
}

func (l *Limiter) grantSlots() {
	for l.inUse < l.limit && l.waiters.Len() > 0 {
		l.inUse++
		l.acquiredCount++
		close(l.waiters.Remove(l.waiters.Front()).(chan struct{}))
	}
}

// Stats returns the limiter's sizes and counts.
func (l *Limiter) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Stats{
		Max: float64(l.limit), QueueMax: float64(l.queue), InUse: float64(l.inUse), Waiting: float64(l.waiters.Len()),
		AcquiredTotal: float64(l.acquiredCount), RejectedTotal: float64(l.rejectedCount),
		WaitsTotal: float64(l.waitCount), WaitSecondsTotal: l.totalWait.Seconds(),
	}
}

// Middleware runs each request in a slot and responds 503 to rejected ones. Monitoring requests bypass it, so that
// an overloaded service can still be examined and its limit raised.
func (l *Limiter) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isMonitoringPath(r.URL.Path) {
			if l.Acquire(r.Context()) != nil {
				w.Header().Set("Retry-After", "1")
				http.Error(w, "overloaded", http.StatusServiceUnavailable)
				return
			}
			defer l.Release()
		}
		if recorder := findRecorder(w); recorder != nil {
			recorder.labelGoroutine(next)
		}
		next.ServeHTTP(w, r)
	})
}

// AddLimiter reports a limiter and offers "<name>.limit" and "<name>.queue".
func (a *Agent) AddLimiter(name string, l *Limiter) {
	a.addKnownPool(name, LimiterPool, l.Stats, &control{
		Knob:   Knob{Name: name + ".limit", Type: Integer, Role: RoleSize, Help: "jobs that run at once"},
		get:    wrapGetter(func() float64 { return l.Stats()[Max] }),
		set:    wrapSetter(func(v float64) { l.SetLimit(int(toInteger(v, 1))) }),
		bounds: newScaledBounds(1, 1024),
	}, &control{
		Knob: Knob{Name: name + ".queue", Type: Integer, Role: RoleQueue,
			Help: "jobs that may wait before the rest are rejected"},
		get:    wrapGetter(func() float64 { return l.Stats()[QueueMax] }),
		set:    wrapSetter(func(v float64) { l.SetQueue(int(toInteger(v, 1))) }),
		bounds: newScaledBounds(0, 10000),
	})
}
