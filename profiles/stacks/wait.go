package stacks

import "github.com/workbench/workbench/profiles"

// Wait is the class of resource that a goroutine is blocked on.
type Wait uint8

// The classes. OnNothing covers running goroutines, listeners and the housekeeping goroutines of libraries.
const (
	OnNothing  Wait = iota
	OnMutex         // a Mutex, an RWMutex, a Once or a file descriptor's lock
	OnPool          // a slot in a library's connection pool
	OnLimiter       // a rate limiter's token
	OnChannel       // a channel, a semaphore, a WaitGroup or a condition variable
	OnPeer          // a response, a dial or a handshake
	OnSocket        // a read or write on a connection whose protocol is unknown
	OnClient        // the client of the request that it serves
	OnResolver      // a name lookup
	OnFile          // a system call, C code or a pipe
	OnTimer         // time.Sleep
)

// remoteCallFrames park the caller on a channel while another goroutine uses the connection.
var remoteCallFrames = []string{
	"net/rpc.(*Client).Call", "google.golang.org/grpc.(*clientStream).", "github.com/nats-io/nats.go.(*Conn).Request",
	"go.mongodb.org/mongo-driver", "net/http.(*Client).do",
}

func classifyWait(s *Stack) Wait {
	switch {
	case s.State == Running || s.State == GCWait || s.State == Signal || s.IsAccepting():
		return OnNothing
	case s.State == Lock:
		return OnMutex
	case s.IsResolving():
		return OnResolver
	case s.State == Syscall || s.State == Cgo:
		return OnFile
	case s.Serving && s.Calls(clientIOFrames...):
		return OnClient
	case s.Role.Part != NoPart:
		return classifyRoleWait(s.Role)
	case s.State == Sleep:
		return OnTimer
	case s.IsDialing():
		return OnPeer
	case s.State == Network && s.Calls("os.(*File)."):
		return OnFile
	case s.State == Network:
		return OnSocket
	case !s.InOwnCode() && s.Calls(remoteCallFrames...):
		return OnPeer
	}
	return OnChannel
}

func classifyRoleWait(role Role) Wait {
	switch {
	case role.Part == Holder || role.Part == Dialer:
		return OnPeer
	case role.Part != Waiter:
		return OnNothing
	case role.Pool == profiles.RateLimiter:
		return OnLimiter
	case GetSlotName(role.Pool) != "":
		return OnPool
	}
	return OnChannel
}
