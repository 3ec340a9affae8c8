package stacks

import "github.com/workbench/workbench/profiles"

// Role is a goroutine's part in a pool. The zero Role is none.
type Role struct {
	Pool profiles.PoolKind
	Part Part
}

// Part is what a goroutine does for or with a pool.
type Part uint8

// The parts.
const (
	NoPart       Part = iota
	Waiter            // queues for a slot
	Holder            // has a slot and is using it
	Transaction       // represents one open transaction or result set
	Dialer            // opens a connection
	Connection        // represents one open client connection
	UnreadBody        // represents one response whose body is still open
	Accepted          // represents one server connection between requests
	Housekeeping      // belongs to the library and holds nothing
)

// library is the signature of one pool, limiter or server library.
type library struct {
	pool profiles.PoolKind
	// slotName names what a connection pool hands out. It is empty for other libraries.
	slotName string
	// instanceFrame is a function that runs in exactly one goroutine for each pool. It may be empty.
	instanceFrame string
	classify      func(*Stack) Part
}

// libraries is ordered: a pool that is built on a semaphore precedes the plain semaphore.
var libraries = []library{
	pgxLibrary, sqlLibrary, redisLibrary, grpcLibrary, http2Library, httpLibrary, fasthttpLibrary, listenerLibrary,
	rateLimiterLibrary, agentLimiterLibrary, semaphoreLibrary, errgroupLibrary, channelLibrary, httpServerLibrary,
}

func classifyRole(s *Stack) Role {
	for _, l := range libraries {
		if part := l.classify(s); part != NoPart {
			return Role{l.pool, part}
		}
	}
	return Role{}
}

func findLibrary(pool profiles.PoolKind) library {
	for _, l := range libraries {
		if l.pool == pool {
			return l
		}
	}
	return library{}
}

// GetSlotName returns what a connection pool hands out, such as "database connection". It is empty for other pools.
func GetSlotName(pool profiles.PoolKind) string { return findLibrary(pool).slotName }

// RepresentsPool reports whether exactly one goroutine with this stack exists for each pool of its library.
func (s *Stack) RepresentsPool() bool {
	frame := findLibrary(s.Role.Pool).instanceFrame
	return frame != "" && s.callsMethod(frame)
}
