package agent

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"testing"
	"time"
)

// fakeDatabase gives connections that do nothing. test/services/agentexample runs against PostgreSQL.
type fakeDatabase struct{}

func (d *fakeDatabase) Connect(context.Context) (driver.Conn, error) { return d, nil }
func (*fakeDatabase) Driver() driver.Driver                          { return nil }
func (*fakeDatabase) Prepare(string) (driver.Stmt, error)            { return nil, errors.ErrUnsupported }
func (*fakeDatabase) Begin() (driver.Tx, error)                      { return nil, errors.ErrUnsupported }
func (*fakeDatabase) Close() error                                   { return nil }

func openDB(t *testing.T, maxOpen int) *sql.DB {
	db := sql.OpenDB(new(fakeDatabase))
	t.Cleanup(func() { db.Close() })
	db.SetMaxOpenConns(maxOpen)
	return db
}

// countIdleAfterUse uses n connections at once and returns how many the pool then keeps.
func countIdleAfterUse(db *sql.DB, n int) int {
	conns := make([]*sql.Conn, n)
	for i := range conns {
		conns[i] = must(db.Conn(context.Background()))
	}
	for _, conn := range conns {
		conn.Close()
	}
	return db.Stats().Idle
}

func TestUndoOfMaxOpenRestoresTheIdleLimit(t *testing.T) {
	a, alice := newAgent(t)
	db := openDB(t, 10)
	db.SetMaxIdleConns(8)
	a.AddDB("orders", db, DBSettings{MaxIdle: 8, MaxLifetime: -1, MaxIdleTime: time.Minute, Ceiling: 20})
	for pair, idle := range map[string]int{"orders.max-open=3": 3, "orders.max-idle=0": 0} {
		id := alice.startTrial(pair)
		expectEqual(t, "idle with "+pair, countIdleAfterUse(db, 3), idle)
		alice.undoTrial(id)
		expectEqual(t, "idle after "+pair, countIdleAfterUse(db, 10), 8)
	}
	alice.expectRefused(alice.proposeValues("orders.max-open=21"), OutOfBounds, "1 to 20")
	alice.expectRefused(alice.proposeValues("orders.max-open=0"), OutOfBounds, "1 to 20")
	expectEqual(t, "lifetime", alice.getKnob("orders.max-lifetime").Value, "off")
	expectEqual(t, "idle time", alice.getKnob("orders.max-idle-time").Value, "1m0s")
}

func TestUndeclaredIdleLimitIsUnchanged(t *testing.T) {
	a, alice := newAgent(t)
	a.AddDB("orders", openDB(t, 10), DBSettings{})
	alice.expectRefused(alice.proposeValues("orders.max-idle=5"), Unknown, "unknown knob")
	alice.expectRefused(alice.proposeValues("orders.max-open=9"), Unsafe, "could not be undone")
	alice.startTrial("orders.max-open=11")
}

func TestRaisingMaxOpenWakesWaiters(t *testing.T) {
	a, alice := newAgent(t)
	db := openDB(t, 1)
	a.AddDB("orders", db, DBSettings{MaxIdle: 2})
	heldConns := make(chan *sql.Conn, 4)
	for i := 0; i < cap(heldConns); i++ {
		go func() { heldConns <- must(db.Conn(context.Background())) }()
	}
	waitUntil(t, "three wait", func() bool { return alice.getPoolStats()[WaitsTotal] == 3 })
	id := alice.startTrial("orders.max-open=4")
	waitUntil(t, "all four hold a connection", func() bool { return len(heldConns) == 4 })
	alice.undoTrial(id)
	for len(heldConns) > 0 {
		(<-heldConns).Close()
	}
	waitUntil(t, "the pool has shrunk", func() bool { return db.Stats().OpenConnections == 1 })
}
