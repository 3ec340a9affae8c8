package stacks

import "github.com/workbench/workbench/profiles"

var pgxLibrary = library{
	pool: profiles.PgxPool, slotName: "database connection", instanceFrame: "pgxpool.(*Pool).backgroundHealthCheck",
	classify: func(s *Stack) Part {
		const puddle = "github.com/jackc/puddle"
		switch {
		case !s.Calls("github.com/jackc/"):
			return NoPart
		case s.Calls(puddle) && s.State != Running &&
			s.hasLeaf("golang.org/x/sync/semaphore.", "sync.runtime_notifyListWait"):
			return Waiter
		case s.Calls("database/sql."):
			return NoPart // pgx is only the driver
		case s.Calls(puddle) && (s.IsDialing() || s.hasLeaf(puddle)):
			return Dialer
		case !s.HasCaller():
			return Housekeeping
		}
		return Holder
	},
}
