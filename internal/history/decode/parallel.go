package decode

import (
	"iter"
	"runtime"

	"github.com/workbench/workbench/internal/event"
)

// batchSize is the number of event bytes for each goroutine: enough to amortize its start, at little memory.
const batchSize = 64 << 10

// MapParallel applies decodeEvent to events concurrently, and yields the results in order. It ranges over events in
// another goroutine, which has exited when the iteration ends.
func MapParallel[T any](events iter.Seq[event.Event], decodeEvent func(event.Event) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		results := make(chan chan []T, 2*min(runtime.GOMAXPROCS(0), 8))
		stop := make(chan struct{})
		go startBatches(events, decodeEvent, results, stop)
		defer func() {
			close(stop)
			for result := range results {
				<-result
			}
		}()
		for result := range results {
			for _, decoded := range <-result {
				if !yield(decoded) {
					return
				}
			}
		}
	}
}

func startBatches[T any](
	events iter.Seq[event.Event], decodeEvent func(event.Event) T, results chan<- chan []T, stop <-chan struct{},
) {
	defer close(results)
	var batch []event.Event
	var size int
	for e := range events {
		batch, size = append(batch, e), size+e.Size()
		if size < batchSize {
			continue
		}
		select {
		case <-stop:
			return
		default:
			results <- startBatch(batch, decodeEvent)
			batch, size = nil, 0
		}
	}
	results <- startBatch(batch, decodeEvent)
}

func startBatch[T any](batch []event.Event, decodeEvent func(event.Event) T) chan []T {
	result := make(chan []T, 1)
	go func() {
		decoded := make([]T, len(batch))
		for i, e := range batch {
			decoded[i] = decodeEvent(e)
		}
		result <- decoded
	}()
	return result
}
