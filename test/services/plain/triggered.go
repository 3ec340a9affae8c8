package main

// Services that are healthy until a request for /trigger starts their fault.

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"example.com/services/harness"
)

// newTriggeredScenario serves handle at /work under steady load, and tells it whether the fault has started.
func newTriggeredScenario(handle func(isFaulty bool) error) harness.Scenario {
	var isFaulty atomic.Bool
	return harness.Scenario{
		Start: func(string) {
			http.HandleFunc("/trigger", func(http.ResponseWriter, *http.Request) { isFaulty.Store(true) })
			harness.Handle("/work", func(int) error { return handle(isFaulty.Load()) })
		},
		Load: []harness.Load{{Path: "/work", Rate: 20, Clients: 200}},
	}
}

var inventoryMutex sync.Mutex

// reserveStock locks inventoryMutex a second time once the fault has started.
func reserveStock(isFaulty bool) error {
	inventoryMutex.Lock()
	defer inventoryMutex.Unlock()
	if isFaulty {
		auditStock()
	}
	return nil
}

func auditStock() {
	inventoryMutex.Lock()
	defer inventoryMutex.Unlock()
	time.Sleep(time.Millisecond)
}

var (
	catalogMutex sync.Mutex
	catalogOnce  sync.Once
)

// readCatalog blocks for three seconds, once, when the fault starts.
func readCatalog(isFaulty bool) error {
	if isFaulty {
		catalogOnce.Do(func() { go reloadCatalog() })
	}
	catalogMutex.Lock()
	defer catalogMutex.Unlock()
	time.Sleep(time.Millisecond)
	return nil
}

func reloadCatalog() {
	catalogMutex.Lock()
	defer catalogMutex.Unlock()
	time.Sleep(3 * time.Second)
}

// newOrderQuery returns a handler whose query slows from 2 ms to 2 s, which exhausts a pool of four connections.
func newOrderQuery() func(isFaulty bool) error {
	openDatabase := func() *sql.DB {
		database := sql.OpenDB(sleepDriver{})
		database.SetMaxOpenConns(4)
		return database
	}
	var once sync.Once
	var database *sql.DB
	return func(isFaulty bool) error {
		once.Do(func() { database = openDatabase() })
		return updateOrder(database, isFaulty)
	}
}

func updateOrder(database *sql.DB, isFaulty bool) error {
	duration := "2ms"
	if isFaulty {
		duration = "2s"
	}
	_, err := database.Exec(duration)
	return err
}

// notifySubscriber stops receiving its goroutine's result once the fault has started.
func notifySubscriber(isFaulty bool) error {
	result := make(chan error)
	go deliverNotification(result)
	if isFaulty {
		return nil
	}
	return <-result
}

func deliverNotification(result chan<- error) { result <- nil }

// sleepDriver is a database/sql driver whose statements are durations to sleep for.
type sleepDriver struct{}

var errUnsupported = errors.New("sleepDriver supports only Exec")

func (d sleepDriver) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (d sleepDriver) Open(string) (driver.Conn, error)             { return d, nil }
func (d sleepDriver) Driver() driver.Driver                        { return d }
func (sleepDriver) Prepare(string) (driver.Stmt, error)            { return nil, errUnsupported }
func (sleepDriver) Begin() (driver.Tx, error)                      { return nil, errUnsupported }
func (sleepDriver) Close() error                                   { return nil }

func (sleepDriver) ExecContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	duration, err := time.ParseDuration(query)
	time.Sleep(duration)
	return driver.ResultNoRows, err
}
