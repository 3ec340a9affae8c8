package stacks

import "github.com/workbench/workbench/profiles"

var sqlLibrary = library{
	pool: profiles.SQLPool, slotName: "database connection", instanceFrame: "database/sql.(*DB).connectionOpener",
	classify: func(s *Stack) Part {
		switch {
		case s.hasLeaf("database/sql.(*DB).connectionOpener", "database/sql.(*DB).connectionCleaner"):
			return Housekeeping
		case s.Leaf().Function == "database/sql.(*DB).conn" && s.State != Running:
			return Waiter
		case s.hasLeaf("database/sql.(*Tx).awaitDone", "database/sql.(*Rows).awaitDone"):
			return Transaction
		case s.Calls("database/sql.(*DB).conn", "database/sql.(*DB).openNewConnection") && s.IsDialing():
			return Dialer
		case s.Calls("database/sql."):
			return Holder
		}
		return NoPart
	},
}

// BeginsTransaction reports whether the stack starts a database transaction.
func (s *Stack) BeginsTransaction() bool { return s.callsMethod("(*DB).BeginTx", "(*Pool).BeginTx") }

// RetainsConnection reports whether the database call on the stack returns while it still holds its connection: a
// transaction, a result set or an explicit acquire.
func (s *Stack) RetainsConnection() bool {
	if s.callsMethod(").QueryRow", ").QueryRowContext", ").Exec", ").ExecContext") {
		return false
	}
	return s.BeginsTransaction() || s.callsMethod("(*DB).QueryContext", "(*DB).Conn", "(*Pool).Acquire")
}
