package stacks

import "strings"

// State is a goroutine's scheduler state. A profile does not record it, so there it is derived from the frames.
type State string

// The states. A profile shows a goroutine that has been woken, but has not run yet, as still waiting.
const (
	Running     State = "runnable" // on a processor or in a run queue
	ChanSend    State = "chan send"
	ChanReceive State = "chan receive"
	Select      State = "select"
	Forever     State = "forever" // an empty select or a nil channel
	Sleep       State = "sleep"
	Network     State = "IO wait"
	Lock        State = "lock"
	WaitGroup   State = "wait group"
	Cond        State = "cond"
	Syscall     State = "syscall"
	Cgo         State = "cgo"
	GCWait      State = "GC wait"
	Signal      State = "signal"
	Waiting     State = "waiting" // for another reason, or one that the input does not show
)

// Hidden is the state to pass to New for debug=1 text, which omits the runtime's frames.
const Hidden = "hidden"

// stateFrames is ordered so that a lock inside Cond.Wait, or an assist inside a channel send, takes precedence.
var stateFrames = []struct {
	state  State
	frames []string
}{
	{GCWait, []string{
		"runtime.gcAssistAlloc", "runtime.gcParkAssist", "runtime.gcStart", "runtime.gcMarkDone",
		"runtime.gcWaitOnMark",
	}},
	{Lock, []string{
		"sync.(*Mutex).Lock", "sync.(*Mutex).lockSlow", "sync.(*RWMutex).Lock", "sync.(*RWMutex).RLock",
		"internal/sync.(*Mutex).lockSlow", "internal/poll.(*fdMutex).rwlock",
	}},
	{Network, []string{"internal/poll.runtime_pollWait"}},
	{Sleep, []string{"time.Sleep"}},
	{WaitGroup, []string{"sync.(*WaitGroup).Wait"}},
	{Cond, []string{"sync.(*Cond).Wait"}},
	{ChanSend, []string{"runtime.chansend"}},
	{ChanReceive, []string{"runtime.chanrecv"}},
	{Select, []string{"runtime.selectgo"}},
	{Forever, []string{"runtime.block"}},
}

var printedStates = map[string]State{
	"chan send": ChanSend, "chan receive": ChanReceive, "select": Select, "select (no cases)": Forever,
	"chan send (nil chan)": Forever, "chan receive (nil chan)": Forever, "GC assist wait": GCWait,
	"running": Running, "runnable": Running, "preempted": Running,
}

var syscallFrames = []string{
	"syscall.Syscall", "syscall.syscall", "syscall.RawSyscall", "golang.org/x/sys/unix.Syscall",
}

func classifyState(s *Stack, printedState string) State {
	if state, isKnown := printedStates[printedState]; isKnown {
		return state
	}
	if s.IsUnstarted() {
		return Running
	}
	top := s.Frames[0].Function
	switch {
	case s.hasLeaf("os/signal.signal_recv"):
		return Signal
	case top == "runtime.cgocall" || strings.Contains(top, "._Cfunc_") || strings.Contains(top, "._C2func_"):
		return Cgo
	case printedState == "syscall" || hasAnyPrefix(top, syscallFrames):
		return Syscall
	case printedState == "" && !strings.HasPrefix(top, "runtime.gopark"):
		return Running
	}
	for _, candidate := range stateFrames {
		if s.Calls(candidate.frames...) {
			return candidate.state
		}
	}
	return Waiting
}

// Idle reports whether the goroutine appears to wait for work to arrive, as opposed to being blocked in its work.
func (s *Stack) Idle() bool {
	switch s.Role.Part {
	case Housekeeping, Connection, Accepted:
		return true
	case NoPart:
	default:
		return false
	}
	switch s.State {
	case Signal, Forever:
		return true
	case ChanReceive, Select, Cond, Network, WaitGroup, Waiting:
		return !s.Serving
	default:
		return false
	}
}

// IsReceiving reports whether the goroutine is parked on a channel receive, a select or a condition variable, as a
// worker is between jobs.
func (s *Stack) IsReceiving() bool {
	return s.Wait == OnChannel && s.State != ChanSend && s.State != WaitGroup
}

// IsEventLoop reports whether the goroutine waits in a way that is usual for a loop: a select, a range over a channel
// or a condition variable.
func (s *Stack) IsEventLoop() bool {
	return s.IsReceiving() && (s.State != ChanReceive || s.Calls("runtime.chanrecv2"))
}

// IsGC reports whether a CPU sample is GC work. Marking on idle processors costs the service nothing, and is excluded
// where the Go version shows it separately (Go 1.22 and later).
func (s *Stack) IsGC() bool {
	return s.Calls("runtime.gcBgMarkWorker", "runtime.gcAssistAlloc", "runtime.gcStart", "runtime.gcMarkDone",
		"runtime._GC") && !s.Calls("runtime.gcDrainMarkWorkerIdle")
}

// IsFinalizer reports whether the goroutine is the runtime's, running a finalizer or a cleanup function.
func (s *Stack) IsFinalizer() bool {
	return s.HasCaller() && s.Calls("runtime.runfinq", "runtime.runFinalizers", "runtime.runCleanups")
}

// IsUnstarted reports whether the goroutine has not run yet. Its only frame is then the go statement's wrapper, which
// profiles omit.
func (s *Stack) IsUnstarted() bool { return len(s.Frames) == 0 }

// HoldsThread reports whether the goroutine is in the kernel or in C code, other than for a name lookup.
func (s *Stack) HoldsThread() bool { return s.Wait == OnFile && s.State != Network }
