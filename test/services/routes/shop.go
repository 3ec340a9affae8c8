package main

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/services/harness"
)

type shop struct {
	db      *sql.DB
	peer    string
	client  *http.Client
	stockMu sync.Mutex
	events  chan struct{}
}

// runQuery and callPeer are the helpers that every route shares.
func (s *shop) runQuery(t *timings, duration time.Duration) error {
	defer t.addSince("database", time.Now())
	var one int
	return s.db.QueryRow("SELECT 1 FROM pg_sleep($1)", duration.Seconds()).Scan(&one)
}

func (s *shop) callPeer(t *timings, wait time.Duration) error {
	defer t.addSince("network", time.Now())
	return harness.DrainResponse(s.client.Get("http://" + s.peer + "/?wait=" + wait.String()))
}

func (s *shop) listProducts(t *timings) error {
	if err := s.runQuery(t, 20*time.Millisecond); err != nil {
		return err
	}
	defer t.addSince("sleep", time.Now())
	time.Sleep(4 * time.Millisecond)
	return nil
}

func (s *shop) checkOut(t *timings) error {
	if err := s.runQuery(t, 18*time.Millisecond); err != nil {
		return err
	}
	return s.callPeer(t, 25*time.Millisecond)
}

// showDashboard waits for two child goroutines. The time for which both run counts half to each.
func (s *shop) showDashboard(t *timings) error {
	children := &timings{SecondsByCategory: map[string]float64{}}
	var group errgroup.Group
	group.Go(func() error { return s.runQuery(children, 40*time.Millisecond) })
	group.Go(func() error { return s.callPeer(children, 20*time.Millisecond) })
	err := group.Wait()
	overlap := min(children.SecondsByCategory["database"], children.SecondsByCategory["network"])
	for category, seconds := range children.SecondsByCategory {
		t.addSeconds(category, seconds-overlap/2)
	}
	return err
}

func (s *shop) listOrders(t *timings) error {
	itemCount := 3
	if hasFault("n-plus-one") {
		itemCount = 19
	}
	return s.loadOrderItems(t, itemCount)
}

func (s *shop) loadOrderItems(t *timings, itemCount int) error {
	err := s.runQuery(t, 2*time.Millisecond)
	for range itemCount {
		err = errors.Join(err, s.queryProduct(t))
	}
	return err
}

func (s *shop) queryProduct(t *timings) error { return s.runQuery(t, 2*time.Millisecond) }

func (s *shop) getQuote(t *timings) error {
	if hasFault("errors") && rand.IntN(4) == 0 {
		return errors.New("no carrier serves this address")
	}
	return errors.Join(s.fetchShippingRate(t), s.runQuery(t, 3*time.Millisecond))
}

func (s *shop) fetchShippingRate(t *timings) error {
	wait := 8 * time.Millisecond
	if hasFault("downstream") {
		wait = 150 * time.Millisecond
	}
	return s.callPeer(t, wait)
}

func (s *shop) reserveStock(t *timings) error {
	s.lockStock(t)
	s.stockMu.Unlock()
	return s.runQuery(t, 5*time.Millisecond)
}

func (s *shop) lockStock(t *timings) {
	defer t.addSince("lock", time.Now())
	s.stockMu.Lock()
}

// rebuildStock holds the lock for most of the time, which queues fewer requests than a lock-contention finding needs.
func (s *shop) rebuildStock() {
	for range time.Tick(250 * time.Millisecond) {
		if hasFault("lock") {
			s.stockMu.Lock()
			time.Sleep(200 * time.Millisecond)
			s.stockMu.Unlock()
		}
	}
}

func (s *shop) searchProducts(t *timings) error {
	rounds := 2_000
	if hasFault("cpu") {
		rounds = 350_000
	}
	rankResults(t, rounds)
	return s.runQuery(t, 3*time.Millisecond)
}

func rankResults(t *timings, rounds int) (digest [sha256.Size]byte) {
	defer t.addSince("cpu", time.Now())
	for range rounds {
		digest = sha256.Sum256(digest[:])
	}
	return digest
}

func (s *shop) getUser(t *timings) error { return s.runQuery(t, 5*time.Millisecond) }

func (s *shop) pollEvents(t *timings) error {
	defer t.addSince("channel", time.Now())
	select {
	case <-s.events:
	case <-time.After(6 * time.Second):
	}
	return nil
}
