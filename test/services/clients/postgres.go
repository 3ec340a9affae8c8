//go:build linux

package main

import (
	"context"
	"database/sql"
	"log"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	_ "github.com/jackc/pgx/v5/stdlib"

	"example.com/services/harness"
)

var background = context.Background()

func getServerURL(variable string) string {
	url := os.Getenv(variable)
	if url == "" {
		log.Fatalf("set %s to the URL of a server that this test service may use", variable)
	}
	return url
}

func openSQL(connectionCount int) *sql.DB {
	db, err := sql.Open("pgx", getServerURL("SERVICE_POSTGRES"))
	harness.ExitOnError(err)
	db.SetMaxOpenConns(connectionCount)
	db.SetMaxIdleConns(connectionCount)
	harness.ExitOnError(db.Ping())
	return db
}

func openPgx(connectionCount int32) *pgxpool.Pool {
	config, err := pgxpool.ParseConfig(getServerURL("SERVICE_POSTGRES"))
	harness.ExitOnError(err)
	config.MaxConns = connectionCount
	pool, err := pgxpool.NewWithConfig(background, config)
	harness.ExitOnError(err)
	harness.ExitOnError(pool.Ping(background))
	return pool
}

// A bank has three connections for 100 queries a second of 60 ms each.
var sqlSmallPool = harness.Scenario{
	Start: func(string) {
		db := openSQL(3)
		harness.Handle("/balance", func(id int) error { return loadBalance(db, id) })
	},
	Load:   []harness.Load{{Path: "/balance", Rate: 100, Clients: 35}},
	WarmUp: time.Second,
}

func loadBalance(db *sql.DB, account int) error {
	return db.QueryRow("SELECT $1::int FROM pg_sleep(0.06)", account).Scan(&account)
}

// The same bank with twelve connections, of which it keeps nine or ten busy. Nobody waits.
var busyPool = harness.Scenario{
	Start: func(string) {
		db := openSQL(12)
		harness.Handle("/balance", func(id int) error { return loadBalance(db, id) })
	},
	Load:   []harness.Load{{Path: "/balance", Rate: 150, Clients: 12}},
	WarmUp: time.Second,
}

// A booking service returns early without ending its transaction, until it has no connection left.
var sqlForgottenTx = harness.Scenario{
	Start: func(string) {
		db := openSQL(5)
		harness.Handle("/book", func(id int) error { return bookSeat(db, id) })
	},
	Load:   []harness.Load{{Path: "/book", Rate: 40, Clients: 25}},
	WarmUp: 1500 * time.Millisecond,
}

func bookSeat(db *sql.DB, seat int) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	var taken bool
	if err := tx.QueryRow("SELECT $1::int % 3 = 0", seat).Scan(&taken); err != nil || taken {
		return err
	}
	return tx.Commit()
}

// An importer inserts its readings one statement at a time.
var sqlRowByRow = harness.Scenario{
	Start: func(string) {
		db := openSQL(4)
		harness.Handle("/import", func(int) error { return importReadings(db, 1500) })
	},
	Load:   []harness.Load{{Path: "/import", Rate: 4, Clients: 2}},
	WarmUp: 500 * time.Millisecond,
}

func importReadings(db *sql.DB, count int) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails after a commit
	if _, err := tx.Exec("CREATE TEMPORARY TABLE readings (value int) ON COMMIT DROP"); err != nil {
		return err
	}
	for value := range count {
		if _, err := tx.Exec("INSERT INTO readings VALUES ($1)", value); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// Slow reports hold all four connections of a pgxpool, and quick look-ups queue behind them.
var pgxSlowHolders = harness.Scenario{
	Start: func(string) {
		pool := openPgx(4)
		harness.Handle("/report", func(int) error { return monthlyReport(pool) })
		harness.Handle("/user", func(id int) error { return findUser(pool, id) })
	},
	Load:   []harness.Load{{Path: "/report", Rate: 6, Clients: 6}, {Path: "/user", Rate: 60, Clients: 50}},
	WarmUp: 1500 * time.Millisecond,
}

func monthlyReport(pool *pgxpool.Pool) error {
	_, err := pool.Exec(background, "SELECT pg_sleep(2)")
	return err
}

func findUser(pool *pgxpool.Pool, id int) error {
	return pool.QueryRow(background, "SELECT $1::int", id).Scan(&id)
}

// Each request queries a pgxpool again while its first rows are still open.
var pgxNestedQuery = harness.Scenario{
	Start: func(string) {
		pool := openPgx(4)
		harness.Handle("/teams", func(int) error { return listTeams(pool) })
	},
	Load:   []harness.Load{{Path: "/teams", Rate: 60, Clients: 20}},
	WarmUp: time.Second,
}

func listTeams(pool *pgxpool.Pool) error {
	teams, err := pool.Query(background, "SELECT generate_series(1, 3) FROM pg_sleep(0.15)")
	if err != nil {
		return err
	}
	defer teams.Close()
	for teams.Next() {
		var owner int
		if err := teams.Scan(&owner); err != nil {
			return err
		}
		if err := findUser(pool, owner); err != nil {
			return err
		}
	}
	return teams.Err()
}
