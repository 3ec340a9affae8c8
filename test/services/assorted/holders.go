package main

// Faults in which the goroutines that wait, or a healthy neighbour, are easily mistaken for the cause.

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"example.com/services/assorted/linesql"
	"example.com/services/harness"
)

// lockAcrossQuery holds a mutex through a query that takes ten seconds. It is slow, and no deadlock.
var lockAcrossQuery = harness.Scenario{
	Peer: newLinePeer(10 * time.Second),
	Start: func(peer string) {
		prices := &priceList{db: sql.OpenDB(linesql.Address(peer))}
		go runPeriodically(100*time.Millisecond, func() { harness.ExitOnError(prices.rebuild()) })
		harness.Handle("/price-list", prices.lookUp)
	},
	Load:   get("/price-list", 20, 60),
	WarmUp: time.Second,
}

type priceList struct {
	mu      sync.Mutex
	db      *sql.DB
	lookups int
}

func (p *priceList) rebuild() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	_, err := p.db.Exec("REFRESH MATERIALIZED VIEW prices")
	return err
}

func (p *priceList) lookUp(int) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lookups++
	return nil
}

// transactionLeak exhausts one database pool with open transactions, while a second pool is busy and healthy.
var transactionLeak = harness.Scenario{
	Peer: newLinePeer(30 * time.Millisecond),
	Start: func(peer string) {
		vouchers, analytics := sql.OpenDB(linesql.Address(peer)), sql.OpenDB(linesql.Address(peer))
		vouchers.SetMaxOpenConns(5)
		harness.Handle("/redeem", func(id int) error { return redeemVoucher(vouchers, id) })
		harness.Handle("/page-view", func(int) error { return countPageView(analytics) })
	},
	Load: []harness.Load{
		{Path: "/redeem", Rate: 20, Clients: 30, Timeout: 3 * time.Second}, {Path: "/page-view", Rate: 80, Clients: 16},
	},
	WarmUp: 2 * time.Second,
}

func redeemVoucher(db *sql.DB, id int) error {
	tx, err := db.BeginTx(context.Background(), nil)
	if err != nil || id%3 == 0 {
		return err
	}
	return tx.Commit()
}

func countPageView(db *sql.DB) error {
	_, err := db.Exec("INSERT INTO views DEFAULT VALUES")
	return err
}

// lockOrder has two types that call each other while they hold their own locks.
var lockOrder = harness.Scenario{
	Start: func(string) {
		w, a := &wallet{}, &auditTrail{}
		go w.debit(a)
		go a.verify(w)
		harness.Handle("/wallet", func(int) error {
			w.readBalance()
			return nil
		})
	},
	Load:   get("/wallet", 20, 40),
	WarmUp: time.Second,
}

type wallet struct {
	mu      sync.Mutex
	balance int
}

type auditTrail struct {
	mu      sync.Mutex
	entries int
}

func (w *wallet) debit(trail *auditTrail) {
	w.mu.Lock()
	defer w.mu.Unlock()
	time.Sleep(100 * time.Millisecond)
	trail.addEntry()
}

func (w *wallet) readBalance() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.balance
}

func (a *auditTrail) verify(w *wallet) {
	a.mu.Lock()
	defer a.mu.Unlock()
	time.Sleep(100 * time.Millisecond)
	a.entries += w.readBalance()
}

func (a *auditTrail) addEntry() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.entries++
}

// periodicStall blocks every reader for 1.5 s in each 9 s.
var periodicStall = harness.Scenario{
	Peer: harness.HTTPPeer,
	Start: func(peer string) {
		index := &geoIndex{}
		go runPeriodically(9*time.Second, func() {
			harness.ExitOnError(index.download("http://" + peer + "/?wait=1500ms"))
		})
		harness.Handle("/locate", index.locateAddress)
	},
	Load:   get("/locate", 40, 100),
	WarmUp: 6 * time.Second,
}

type geoIndex struct{ mu sync.RWMutex }

func (g *geoIndex) download(url string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return harness.DrainResponse(http.Get(url))
}

func (g *geoIndex) locateAddress(int) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return nil
}

// lightLocks has fifty mutexes of one type. About ten goroutines wait at any time, but none for long.
var lightLocks = harness.Scenario{
	Start: func(string) {
		for range 50 {
			partition := &counterPartition{}
			for range 2 {
				go func() {
					for {
						time.Sleep(rand.N(120 * time.Millisecond))
						partition.flush()
					}
				}()
			}
		}
	},
}

type counterPartition struct{ mu sync.Mutex }

func (c *counterPartition) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	time.Sleep(40 * time.Millisecond)
}
