package flame

import (
	"context"

	"github.com/workbench/workbench/views/ui"
)

// task keeps one result up to date in the background. At most one job runs at a time, so fast key presses cannot
// queue work: the next job uses the latest key.
type task[K comparable, V any] struct {
	// key is what value was computed for.
	key       K
	value     V
	isDone    bool
	isRunning bool
}

// requestResult starts compute unless the result is available or a job is in progress. A result is dropped if isCurrent
// no longer accepts its key.
func (t *task[K, V]) requestResult(s *ui.ViewContext, key K, isCurrent func(K) bool, compute func() V) {
	if t.isRunning || t.isDone && t.key == key {
		return
	}
	t.isRunning = true
	s.Go(func(context.Context) func() {
		value := compute()
		return func() {
			t.isRunning = false
			if isCurrent(key) {
				t.key, t.value, t.isDone = key, value, true
			}
		}
	})
}
