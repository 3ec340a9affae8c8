package recording

import (
	"sync"

	"github.com/workbench/workbench/internal/event"
)

// maxQueuedBytes bounds memory use while the disk is stalled or full. It holds minutes of a typical service.
const maxQueuedBytes = 16 << 20

// queue holds the events that have not been written yet.
type queue struct {
	mu    sync.Mutex
	lines []journalLine
	size  int
	// unreportedDropCount counts the dropped captures that no journal line records yet.
	totalDropCount, unreportedDropCount int
}

// enqueueEvent adds e, but drops a capture if the queue is full. Other events are small and never dropped.
func (q *queue) enqueueEvent(e event.Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if e.Capture != nil {
		if q.size >= maxQueuedBytes || len(e.Capture.Body) > maxEntrySize {
			q.totalDropCount, q.unreportedDropCount = q.totalDropCount+1, q.unreportedDropCount+1
			return
		}
		q.size += e.Size()
	}
	q.lines, q.unreportedDropCount = append(q.lines, journalLine{Event: e, Dropped: q.unreportedDropCount}), 0
}

func (q *queue) dequeueAll() []journalLine {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines := q.lines
	q.lines, q.size = nil, 0
	return lines
}

func (q *queue) droppedCount() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.totalDropCount
}
