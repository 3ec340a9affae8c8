// Package tinydb is the demo's database: a server that takes a while to acknowledge each statement, and a
// database/sql driver that talks to it over TCP, one line each way.
package tinydb

import (
	"bufio"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

const statementLatency = 20 * time.Millisecond

// ServeConn serves one client until it disconnects.
func ServeConn(client net.Conn) {
	for statements := bufio.NewScanner(client); statements.Scan(); {
		time.Sleep(statementLatency)
		if _, err := io.WriteString(client, "OK\n"); err != nil {
			return
		}
	}
}

// Open returns a pool of connections to the server at address.
func Open(address string) *sql.DB { return sql.OpenDB(connector(address)) }

type connector string

func (c connector) Driver() driver.Driver { return c }

func (connector) Open(address string) (driver.Conn, error) {
	return connector(address).Connect(context.Background())
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", string(c))
	if err != nil {
		return nil, err
	}
	return &conn{socket, bufio.NewReaderSize(socket, 16)}, nil
}

type conn struct {
	socket net.Conn
	reader *bufio.Reader
}

func (c *conn) ExecContext(_ context.Context, statement string, _ []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(1), c.roundTrip(statement)
}

func (c *conn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c *conn) Begin() (driver.Tx, error)           { return c, c.roundTrip("BEGIN") }
func (c *conn) Commit() error                       { return c.roundTrip("COMMIT") }
func (c *conn) Rollback() error                     { return c.roundTrip("ROLLBACK") }
func (c *conn) Close() error                        { return c.socket.Close() }

func (c *conn) roundTrip(statement string) error {
	if _, err := fmt.Fprintln(c.socket, statement); err != nil {
		return driver.ErrBadConn
	}
	_, err := c.reader.ReadSlice('\n')
	return err
}
