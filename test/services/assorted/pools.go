package main

import (
	"database/sql"
	"net/textproto"
	"time"

	"example.com/services/assorted/kit"
	"example.com/services/assorted/linesql"
	"example.com/services/harness"
)

// mailRelay has four connections in a pool of its own making, and the traffic for twelve.
var mailRelay = harness.Scenario{
	Peer: newLinePeer(200 * time.Millisecond),
	Start: func(peer string) {
		m := mailer{make(kit.Shelf[*textproto.Conn], 4)}
		for range cap(m.sessions) {
			session, err := textproto.Dial("tcp", peer)
			harness.ExitOnError(err)
			m.sessions <- session
		}
		harness.Handle("/invite", m.deliver)
	},
	Load:   get("/invite", 60, 100),
	WarmUp: 4 * time.Second,
}

type mailer struct{ sessions kit.Shelf[*textproto.Conn] }

func (m mailer) deliver(invitation int) error {
	return m.sessions.With(func(session *textproto.Conn) error {
		if err := session.PrintfLine("DATA %d", invitation); err != nil {
			return err
		}
		_, _, err := session.ReadResponse(250)
		return err
	})
}

// payouts has more consumers than connections, and a hook that uses the pool from inside a transaction.
var payouts = harness.Scenario{
	Peer: newLinePeer(15 * time.Millisecond),
	Start: func(peer string) {
		b := books{sql.OpenDB(linesql.Address(peer))}
		b.db.SetMaxOpenConns(6)
		for range 24 {
			go runPeriodically(time.Second, func() { harness.ExitOnError(b.settle(b.stamp)) })
		}
		harness.Handle("/visit", b.touch)
	},
	Load:   get("/visit", 10, 60),
	WarmUp: 4 * time.Second,
}

type books struct{ db *sql.DB }

func (b books) settle(beforeCommit func() error) error {
	tx, err := b.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.Exec("UPDATE payouts SET paid = true"); err != nil {
		return err
	}
	if err := beforeCommit(); err != nil {
		return err
	}
	return tx.Commit()
}

func (b books) stamp() error {
	_, err := b.db.Exec("INSERT INTO outbox DEFAULT VALUES")
	return err
}

func (b books) touch(int) error {
	_, err := b.db.Exec("UPDATE sellers SET seen = now()")
	return err
}
