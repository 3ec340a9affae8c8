package agent

import (
	"fmt"
	"sync/atomic"
	"time"
)

// callbackTimeout is far longer than a getter or setter needs, even in a starved process.
const callbackTimeout = 2 * time.Second

var errCallbackTimeout = fmt.Errorf("service callback timed out after %s", callbackTimeout)

// callbackGuard runs the service's callbacks. During an incident one may block on a deadlocked mutex, which must not
// block the report, delay a revert or leak a goroutine on every read.
type callbackGuard struct {
	timedOutCount atomic.Int32
}

type callbackResult[T any] struct {
	value T
	err   error
}

// callGuarded calls f, turning a panic or a hang into an error. While an earlier call hangs it makes no other,
// which also keeps a late setter from overtaking the revert that follows it.
func callGuarded[T any](g *callbackGuard, f func() (T, error)) (T, error) {
	var zero T
	if g.timedOutCount.Load() > 0 {
		return zero, errCallbackTimeout
	}
	done := make(chan callbackResult[T])
	abandoned := make(chan struct{})
	go workbenchAgentCall(f, func(r callbackResult[T]) {
		select {
		case done <- r:
		case <-abandoned:
			g.timedOutCount.Add(-1)
		}
	})
	timer := time.NewTimer(callbackTimeout)
	defer timer.Stop()
	select {
	case r := <-done:
		return r.value, r.err
	case <-timer.C:
		g.timedOutCount.Add(1)
		close(abandoned)
		return zero, errCallbackTimeout
	}
}

func workbenchAgentCall[T any](f func() (T, error), deliver func(callbackResult[T])) {
	var r callbackResult[T]
	defer func() {
		if panicValue := recover(); panicValue != nil {
			r.err = fmt.Errorf("service callback panicked: %v", panicValue)
		}
		deliver(r)
	}()
	r.value, r.err = f()
}
