// Package linesql is a database/sql driver that trades one line for one line, so that a test service needs no database.
package linesql

import (
	"context"
	"database/sql/driver"
	"errors"
	"net/textproto"
)

// Address is a server's host:port. It suits sql.OpenDB.
type Address string

// Connect dials the server.
func (a Address) Connect(context.Context) (driver.Conn, error) { return a.Open(string(a)) }

// Driver returns the address, which is its own driver.
func (a Address) Driver() driver.Driver { return a }

// Open dials the named server.
func (Address) Open(name string) (driver.Conn, error) {
	text, err := textproto.Dial("tcp", name)
	return conn{text}, err
}

type conn struct{ *textproto.Conn }

func (conn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c conn) Begin() (driver.Tx, error)         { return c, c.exchange("BEGIN") }
func (c conn) Commit() error                     { return c.exchange("COMMIT") }
func (c conn) Rollback() error                   { return c.exchange("ROLLBACK") }

func (c conn) ExecContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(1), c.exchange(query)
}

func (c conn) exchange(line string) error {
	if err := c.PrintfLine("%s", line); err != nil {
		return err
	}
	_, err := c.ReadLine()
	return err
}
