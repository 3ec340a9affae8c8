package event

import "time"

// Probe names a kind of evidence and fixes the format of a capture's body.
type Probe string

// The probes. The comment on each gives its body.
const (
	Index         Probe = "index"          // the pprof index page, or its table rows
	RoundTrip     Probe = "round-trip"     // empty: Took is the measurement
	Cmdline       Probe = "cmdline"        // NUL-separated arguments, scrubbed
	Goroutines    Probe = "goroutine"      // pprof
	Requests      Probe = "requests"       // pprof: a goroutine profile that only the time shares of endpoints use
	GoroutineDump Probe = "goroutine-dump" // debug=2, panic or SIGQUIT text
	GoroutineLeak Probe = "goroutine-leak" // pprof
	Heap          Probe = "heap"           // pprof, with in-use and allocated samples
	HeapAfterGC   Probe = "heap-after-gc"  // pprof, after a forced collection
	MemStats      Probe = "memstats"       // the trailer of heap?debug=1
	Expvar        Probe = "expvar"         // JSON holding "memstats"
	Metrics       Probe = "metrics"        // Prometheus text or protobuf, as ContentType specifies
	CPU           Probe = "cpu"            // pprof
	Trace         Probe = "trace"          // execution trace
	Mutex         Probe = "mutex"          // pprof
	Block         Probe = "block"          // pprof
	Wall          Probe = "wall"           // pprof, from fgprof
	Agent         Probe = "agent"          // the agent's JSON report
	Process       Probe = "process"        // JSON, from /proc and the executable
	Retention     Probe = "retention"      // pprof, whose stacks are paths in the heap's dominator tree
	Stacks        Probe = "stacks"         // pprof, from a file of folded stacks or of no kind above
)

// Capture is the result of one probe request: a body or a failure.
type Capture struct {
	Probe Probe `json:"probe"`
	// Duration is the time from sending the request to its last byte or its timeout.
	Duration time.Duration `json:"took,omitempty"`
	// Cost is the CPU time that the request is estimated to have taken in the target.
	Cost time.Duration `json:"cost,omitempty"`
	// Connections is the number of workbench's open connections to the target, and Goroutines the number of target
	// goroutines that serve them. History subtracts both.
	Connections int `json:"connections,omitempty"`
	Goroutines  int `json:"goroutines,omitempty"`
	// File names the file that the body came from. It is empty for a live capture.
	File        string   `json:"file,omitempty"`
	ContentType string   `json:"content_type,omitempty"`
	Body        []byte   `json:"-"`
	Failure     *Failure `json:"failure,omitempty"`
}

// FailureKind classifies a failure by its cause.
type FailureKind string

// The kinds of failure.
const (
	Unreachable FailureKind = "unreachable" // refused, reset or no route
	TimedOut    FailureKind = "timed-out"
	Denied      FailureKind = "denied" // 401 or 403
	BadTLS      FailureKind = "tls"
	Absent      FailureKind = "absent"   // the target does not serve it
	Malformed   FailureKind = "garbled"  // the response is malformed or too large
	Busy        FailureKind = "busy"     // another profiler holds it
	Disabled    FailureKind = "off"      // served, but switched off in the target
	Skipped     FailureKind = "withheld" // not requested, to protect the target
	Departed    FailureKind = "departed" // discovery no longer lists the target
)

// HangHint is the next step for a Go process that accepts connections and does not respond.
const HangHint = "If it stays hung, kill -QUIT PID ends it and writes every goroutine's stack to standard error. " +
	"Save that, and run 'workbench open FILE'."

// Failure is the reason that a capture has no body, with a suggested fix. It never contains a credential.
type Failure struct {
	// Kind classifies the failure.
	Kind FailureKind `json:"kind"`
	// Message is the error.
	Message string `json:"message"`
	// Hint suggests a fix.
	Hint string `json:"hint,omitempty"`
	// IsTunnelDown is true if the connection failed before the target's host, so the target may still be running.
	IsTunnelDown bool `json:"tunnel_down,omitempty"`
}

// Departed reports whether discovery no longer lists the target. It is false for a nil Failure.
func (f *Failure) Departed() bool { return f != nil && f.Kind == Departed }

func (f *Failure) Error() string {
	if f.Hint == "" {
		return f.Message
	}
	return f.Message + "\n" + f.Hint
}

// ProbeRequest requests a probe sooner than its normal interval, subject to the budget. An empty Probe only marks
// Target as the displayed one.
type ProbeRequest struct {
	Target string
	Probe  Probe
	// IsDisplayed is true if the result is on screen, which lifts the CPU profile's 20% duty cycle limit.
	IsDisplayed bool
}
