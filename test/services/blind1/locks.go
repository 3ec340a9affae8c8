package main

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"example.com/services/blind1/platform"
	"example.com/services/harness"
	"golang.org/x/sync/semaphore"
)

// quotaLimiter runs a callback under its lock, and the callback locks again (didip/tollbooth 107).
type quotaLimiter struct {
	mutex          sync.RWMutex
	remaining      int
	message        string
	onLimitReached func() error
}

func startQuotaGateway() {
	limiter := &quotaLimiter{remaining: 110, message: "quota exceeded"}
	limiter.onLimitReached = limiter.buildRejection
	platform.Route("/quota", limiter.admitRequest)
}

func (l *quotaLimiter) admitRequest(ctx context.Context, id int) error {
	if !l.takeToken() {
		return l.runLimitCallback()
	}
	return fetchCatalog(ctx, id)
}

func (l *quotaLimiter) takeToken() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.remaining--
	return l.remaining >= 0
}

func (l *quotaLimiter) runLimitCallback() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.onLimitReached()
}

func (l *quotaLimiter) buildRejection() error {
	l.mutex.RLock()
	defer l.mutex.RUnlock()
	return errors.New(l.message)
}

// objectStore takes its read lock recursively, which blocks two background loops (l7mp/stunner-gateway-operator 72).
type objectStore struct {
	mutex sync.RWMutex
	names []string
}

func startGatewayOperator() {
	store := &objectStore{}
	platform.RunPeriodically(170*time.Millisecond, store.replaceObjects)
	platform.RunPeriodically(500*time.Millisecond, store.renderObjects)
}

func (s *objectStore) replaceObjects(context.Context, int) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.names = []string{"gateway", "route"}
	return nil
}

func (s *objectStore) renderObjects(ctx context.Context, id int) error {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	if err := fetchCatalog(ctx, id); err != nil {
		return err
	}
	if s.countObjects() == 0 {
		return errors.New("no objects to render")
	}
	return nil
}

func (s *objectStore) countObjects() int {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	return len(s.names)
}

// flightGroup never completes a call that panicked, so later callers for that key block (golang/go 41133).
type flightGroup struct {
	mutex sync.Mutex
	calls map[int]*sync.WaitGroup
}

func startAvatarCache() {
	group := &flightGroup{calls: map[int]*sync.WaitGroup{}}
	platform.Route("/avatar", func(ctx context.Context, id int) error { return group.loadOnce(ctx, id%5) })
}

func (g *flightGroup) loadOnce(ctx context.Context, key int) error {
	g.mutex.Lock()
	if call, ok := g.calls[key]; ok {
		g.mutex.Unlock()
		call.Wait()
		return nil
	}
	call := &sync.WaitGroup{}
	call.Add(1)
	g.calls[key] = call
	g.mutex.Unlock()
	err := decodeAvatar(ctx, key)
	g.mutex.Lock()
	delete(g.calls, key)
	g.mutex.Unlock()
	call.Done()
	return err
}

func decodeAvatar(ctx context.Context, key int) error {
	if key == 3 {
		panic("avatar has no palette")
	}
	return upstream.Call(ctx, "/?wait=30ms")
}

// updateManager subscribes to an intermittently slow broker under its write lock (openzro/openzro 147).
type updateManager struct {
	mutex    sync.RWMutex
	versions [64]int
}

func startPeerUpdates() {
	manager := &updateManager{}
	platform.Route("/connect", manager.createChannel)
	platform.Route("/update", manager.sendUpdate)
}

func (m *updateManager) createChannel(ctx context.Context, id int) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.versions[id%len(m.versions)] = id
	if id%7 == 3 {
		return upstream.Call(ctx, "/?wait=4s")
	}
	return upstream.Call(ctx, "/?wait=3ms")
}

func (m *updateManager) sendUpdate(_ context.Context, id int) error {
	m.mutex.RLock()
	defer m.mutex.RUnlock()
	if m.versions[id%len(m.versions)] > id {
		return errors.New("update is stale")
	}
	return nil
}

// transactionFeed writes under its lock to a subscriber that does not read (erigontech/erigon 23542).
type transactionFeed struct {
	mutex       sync.Mutex
	subscribers []net.Conn
	payload     []byte
}

func startTransactionFeed() {
	feed := &transactionFeed{payload: make([]byte, 48<<10)}
	for _, path := range []string{"/discard", "/unread", "/discard"} {
		socket, err := platform.DialProtocol(peerAddress, path)
		harness.ExitOnError(err)
		feed.subscribers = append(feed.subscribers, socket)
	}
	platform.Route("/transaction", feed.broadcastTransaction)
	platform.Route("/feed", feed.checkSubscribers)
}

func (f *transactionFeed) broadcastTransaction(context.Context, int) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, subscriber := range f.subscribers {
		if _, err := subscriber.Write(f.payload); err != nil {
			return err
		}
	}
	return nil
}

func (f *transactionFeed) checkSubscribers(context.Context, int) error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if len(f.subscribers) == 0 {
		return errors.New("no subscribers")
	}
	return nil
}

// eventBus has one dispatcher, which blocks on a subscriber that exited (meshery/meshkit 1092).
type eventBus struct {
	input   chan int
	outputs []chan int
}

func startEventBus() {
	bus := &eventBus{input: make(chan int, 8)}
	for _, limit := range []int{-1, 70, -1} {
		output := make(chan int, 4)
		bus.outputs = append(bus.outputs, output)
		go consumeEvents(output, limit)
	}
	go bus.dispatchEvents()
	platform.Route("/event", bus.submitEvent)
}

func consumeEvents(events <-chan int, limit int) {
	for count := 0; count != limit; count++ {
		<-events
	}
}

func (b *eventBus) dispatchEvents() {
	for event := range b.input {
		for _, output := range b.outputs {
			output <- event
		}
	}
}

func (b *eventBus) submitEvent(ctx context.Context, id int) error {
	select {
	case b.input <- id:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// startIndexCompactor omits WaitGroup.Done when a semaphore acquisition fails (fatih/semgroup 2).
func startIndexCompactor() { platform.RunPeriodically(time.Second, compactSegments) }

func compactSegments(ctx context.Context, id int) error {
	acquireContext, cancel := context.WithTimeout(ctx, 400*time.Millisecond)
	defer cancel()
	slots := semaphore.NewWeighted(2)
	var pending sync.WaitGroup
	for range 2 + id*4 {
		pending.Add(1)
		if err := slots.Acquire(acquireContext, 1); err != nil {
			continue
		}
		go func() {
			defer pending.Done()
			defer slots.Release(1)
			_ = fetchCatalog(ctx, id)
		}()
	}
	pending.Wait()
	return nil
}

// driveClient sleeps under the lock that also guards its usage counter (kubestellar/console 3505).
type driveClient struct {
	mutex        sync.Mutex
	lastCall     time.Time
	requestCount int
}

func startDriveProxy() {
	client := &driveClient{}
	platform.Route("/usage", client.recordUsage)
	platform.Route("/file", func(ctx context.Context, id int) error {
		client.throttleCall()
		return fetchCatalog(ctx, id)
	})
}

func (c *driveClient) throttleCall() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	time.Sleep(90*time.Millisecond - time.Since(c.lastCall))
	c.lastCall = time.Now()
}

func (c *driveClient) recordUsage(context.Context, int) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.requestCount++
	return nil
}

// ledger and its logger take two locks in opposite orders (after algorand/go-algorand 1362).
type ledger struct {
	stateMutex, logMutex sync.Mutex
	height, loggedHeight int
}

func startLedgerNode() {
	node := &ledger{}
	platform.Route("/block", node.applyBlock)
	platform.RunPeriodically(6*time.Second, node.rotateLog)
}

func (l *ledger) applyBlock(_ context.Context, id int) error {
	l.stateMutex.Lock()
	defer l.stateMutex.Unlock()
	l.height = id
	l.logHeight(id)
	return nil
}

func (l *ledger) logHeight(height int) {
	l.logMutex.Lock()
	defer l.logMutex.Unlock()
	l.loggedHeight = height
}

func (l *ledger) rotateLog(ctx context.Context, id int) error {
	l.logMutex.Lock()
	defer l.logMutex.Unlock()
	err := fetchCatalog(ctx, id)
	l.loggedHeight = l.readHeight()
	return err
}

func (l *ledger) readHeight() int {
	l.stateMutex.Lock()
	defer l.stateMutex.Unlock()
	return l.height
}
