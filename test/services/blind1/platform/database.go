package platform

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

// OpenDatabase returns a pool of connections to the peer. A query's only argument is its server-side latency,
// and its result has three rows.
func OpenDatabase(address string, maxConnections int) *sql.DB {
	database := sql.OpenDB(connector(address))
	database.SetMaxOpenConns(maxConnections)
	database.SetMaxIdleConns(maxConnections)
	return database
}

// QueryValue runs statement and returns its first value.
func QueryValue(ctx context.Context, database *sql.DB, statement string, latency time.Duration) (int, error) {
	var value int
	err := database.QueryRowContext(ctx, statement, latency).Scan(&value)
	return value, err
}

type connector string

func (c connector) Driver() driver.Driver { return c }

func (c connector) Open(string) (driver.Conn, error) { return c.Connect(context.Background()) }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	socket, err := DialProtocol(string(c), "/sql")
	if err != nil {
		return nil, err
	}
	return &connection{socket, bufio.NewReader(socket)}, nil
}

type connection struct {
	socket net.Conn
	reader *bufio.Reader
}

func (c *connection) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (c *connection) Close() error                        { return c.socket.Close() }
func (c *connection) Begin() (driver.Tx, error)           { return c, c.roundTrip(0) }
func (c *connection) Commit() error                       { return c.roundTrip(0) }
func (c *connection) Rollback() error                     { return c.roundTrip(0) }

func (c *connection) QueryContext(_ context.Context, _ string, arguments []driver.NamedValue) (driver.Rows, error) {
	return &rows{remaining: 3}, c.roundTrip(arguments[0].Value.(int64))
}

func (c *connection) roundTrip(latencyNanoseconds int64) error {
	if _, err := fmt.Fprintln(c.socket, latencyNanoseconds); err != nil {
		return err
	}
	_, err := c.reader.ReadSlice('\n')
	return err
}

type rows struct{ remaining int64 }

func (r *rows) Columns() []string { return []string{"value"} }
func (r *rows) Close() error      { return nil }

func (r *rows) Next(values []driver.Value) error {
	if r.remaining == 0 {
		return io.EOF
	}
	values[0] = r.remaining
	r.remaining--
	return nil
}
