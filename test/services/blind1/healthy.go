package main

import (
	"context"
	"sync"
	"time"

	"example.com/services/blind1/platform"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
)

// startInboxPoll keeps 200 long polls open, each for at most 15 s.
func startInboxPoll() {
	messages := make(chan int)
	platform.Route("/poll", func(ctx context.Context, _ int) error { return waitForMessage(ctx, messages) })
	platform.RunPeriodically(time.Second, func(_ context.Context, id int) error {
		messages <- id
		return nil
	})
}

func waitForMessage(ctx context.Context, messages <-chan int) error {
	select {
	case <-messages:
	case <-time.After(15 * time.Second):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// jobQueue has 256 mostly idle workers on a condition variable.
type jobQueue struct {
	ready *sync.Cond
	jobs  []int
}

func startThumbnailPool() {
	queue := &jobQueue{ready: sync.NewCond(&sync.Mutex{})}
	for range 256 {
		go func() {
			for {
				_ = fetchCatalog(context.Background(), queue.takeJob())
			}
		}()
	}
	platform.Route("/thumbnail", queue.addJob)
}

func (q *jobQueue) addJob(_ context.Context, id int) error {
	q.ready.L.Lock()
	defer q.ready.L.Unlock()
	q.jobs = append(q.jobs, id)
	q.ready.Signal()
	return nil
}

func (q *jobQueue) takeJob() int {
	q.ready.L.Lock()
	defer q.ready.L.Unlock()
	for len(q.jobs) == 0 {
		q.ready.Wait()
	}
	job := q.jobs[0]
	q.jobs = q.jobs[1:]
	return job
}

// documentCache grows for 30 s to 47 MiB and then evicts.
type documentCache struct {
	mutex   sync.Mutex
	entries [750][]byte
}

func startDocumentCache() { platform.Route("/document", new(documentCache).storeDocument) }

func (c *documentCache) storeDocument(_ context.Context, id int) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries[id%len(c.entries)] = make([]byte, 64<<10)
	return nil
}

// startSitemapCrawler runs a deliberately rate-limited background crawl. No request depends on it.
func startSitemapCrawler() {
	pages := make(chan int)
	go enumeratePages(pages)
	go crawlPages(pages, rate.NewLimiter(2, 1))
}

func enumeratePages(pages chan<- int) {
	for page := 0; ; page++ {
		pages <- page
	}
}

func crawlPages(pages <-chan int, limiter *rate.Limiter) {
	ctx := context.Background()
	for page := range pages {
		if limiter.Wait(ctx) == nil {
			_ = sendHeartbeat(ctx, page)
		}
	}
}

// startStandbyReplica has three idle watch streams, and controllers that wait for a leader election.
func startStandbyReplica() {
	elected := make(chan struct{})
	go func() {
		var watchers sync.WaitGroup
		for range 3 {
			watchers.Go(watchLease)
		}
		watchers.Wait()
		close(elected)
	}()
	for range 4 {
		go runController(elected)
	}
}

func watchLease() { _ = upstream.Call(context.Background(), "/partial") }

func runController(elected <-chan struct{}) {
	<-elected
	platform.RunPeriodically(time.Second, sendHeartbeat)
}

// startModelGateway has about 25 calls in flight to a backend whose normal latency is 700 ms.
func startModelGateway() { platform.Route("/predict", requestPrediction) }

func requestPrediction(ctx context.Context, _ int) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return upstream.Call(ctx, "/?wait=700ms")
}

// startFleetProber probes 120 hosts every 4 s, 30 at a time, and finishes in half a second.
func startFleetProber() { platform.RunPeriodically(4*time.Second, probeFleet) }

func probeFleet(ctx context.Context, _ int) error {
	var probes errgroup.Group
	probes.SetLimit(30)
	for host := range 120 {
		probes.Go(func() error { return fetchCatalog(ctx, host) })
	}
	return probes.Wait()
}

// startAccountStore keeps about half of its pool in open transactions, with no waiters.
func startAccountStore() { platform.Route("/account", newRepository(12).updateAccount) }

func (r *repository) updateAccount(ctx context.Context, _ int) error {
	transaction, err := r.database.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = transaction.Rollback() }()
	for range 3 {
		var balance int
		row := transaction.QueryRowContext(ctx, "SELECT balance FROM accounts", 55*time.Millisecond)
		if err := row.Scan(&balance); err != nil {
			return err
		}
	}
	return transaction.Commit()
}

// commitLog batches appends: each request waits for the next flush, at most 200 ms away.
type commitLog struct {
	mutex   sync.Mutex
	flushed chan struct{}
}

func startCommitLog() {
	log := &commitLog{flushed: make(chan struct{})}
	platform.Route("/append", log.appendRecord)
	platform.RunPeriodically(200*time.Millisecond, log.flushBatch)
}

func (l *commitLog) appendRecord(context.Context, int) error {
	l.mutex.Lock()
	flushed := l.flushed
	l.mutex.Unlock()
	<-flushed
	return nil
}

func (l *commitLog) flushBatch(ctx context.Context, id int) error {
	l.mutex.Lock()
	flushed := l.flushed
	l.flushed = make(chan struct{})
	l.mutex.Unlock()
	defer close(flushed)
	return sendHeartbeat(ctx, id)
}

// startPresenceTracker runs a goroutine per 20 s lease, so the count rises to 200 and then stays constant.
func startPresenceTracker() {
	platform.Route("/presence", func(_ context.Context, id int) error {
		go expireLease(id)
		return nil
	})
}

func expireLease(id int) {
	<-time.After(20 * time.Second)
	_ = sendHeartbeat(context.Background(), id)
}
