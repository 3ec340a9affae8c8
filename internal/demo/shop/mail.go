package shop

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/workbench/workbench/probes/agent"
)

// mailQueue sends receipts in the background, with a number of workers that can change.
type mailQueue struct {
	receipts                                     chan int
	send                                         func(order int) error
	blockedCount, busyWorkerCount, dequeuedCount atomic.Int64

	mu      sync.Mutex
	workers []chan struct{} // closing one dismisses its worker
}

func newMailQueue(workerCount int, send func(order int) error) *mailQueue {
	q := &mailQueue{receipts: make(chan int, 16), send: send}
	q.setWorkerCount(workerCount)
	return q
}

func (s *store) emailReceipt(_ context.Context, _ io.Writer, id int) error {
	s.mail.enqueue(id)
	return nil
}

func (s *store) sendReceipt(int) error {
	return drainResponse(s.partners.Do(s.newPartnerRequest(context.Background(), "/mail")))
}

// enqueue makes the customer wait when the queue is full.
func (q *mailQueue) enqueue(order int) {
	q.blockedCount.Add(1)
	q.receipts <- order
	q.blockedCount.Add(-1)
}

func (q *mailQueue) work(stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case order := <-q.receipts:
			q.dequeuedCount.Add(1)
			q.busyWorkerCount.Add(1)
			if err := q.send(order); err != nil {
				slog.Debug("receipt not sent", "order", order, "error", err)
			}
			q.busyWorkerCount.Add(-1)
		}
	}
}

func (q *mailQueue) size() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.workers)
}

func (q *mailQueue) setWorkerCount(workerCount int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.workers) < workerCount {
		stop := make(chan struct{})
		q.workers = append(q.workers, stop)
		go q.work(stop)
	}
	for _, stop := range q.workers[workerCount:] {
		close(stop)
	}
	q.workers = q.workers[:workerCount]
}

func (q *mailQueue) stats() agent.Stats {
	return agent.Stats{
		agent.Max:           float64(q.size()),
		agent.InUse:         float64(q.busyWorkerCount.Load()),
		agent.Waiting:       float64(len(q.receipts)) + float64(q.blockedCount.Load()),
		agent.QueueMax:      float64(cap(q.receipts)),
		agent.AcquiredTotal: float64(q.dequeuedCount.Load()),
	}
}
