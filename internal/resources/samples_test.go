package resources_test

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
)

// The library frames of each kind of wait, innermost first.
const (
	onLock     = "runtime.gopark sync.runtime_SemacquireMutex sync.(*Mutex).lockSlow sync.(*Mutex).Lock "
	onSleep    = "runtime.gopark time.Sleep "
	onReceive  = "runtime.gopark runtime.chanrecv runtime.chanrecv1 "
	onSend     = "runtime.gopark runtime.chansend runtime.chansend1 "
	onSelect   = "runtime.gopark runtime.selectgo "
	onGroup    = "runtime.gopark sync.runtime_SemacquireWaitGroup sync.(*WaitGroup).Wait "
	onSocket   = "runtime.gopark internal/poll.runtime_pollWait internal/poll.(*FD).Read net.(*conn).Read "
	onResponse = onSelect + "net/http.(*persistConn).roundTrip net/http.(*Transport).roundTrip "
	onBody     = onSocket + "net/http.(*body).Read net/http.(*bodyEOFSignal).Read io.ReadAll "
	onSQLPool  = onSelect + "database/sql.(*DB).conn database/sql.(*DB).query database/sql.(*DB).QueryContext "
	onQuery    = onSocket + "database/sql.ctxDriverQuery database/sql.(*DB).queryDC database/sql.(*DB).QueryContext "
	onStream   = onSelect + "google.golang.org/grpc.(*clientStream).RecvMsg "
	onQuota    = onSelect + "google.golang.org/grpc/internal/transport.(*http2Client).NewStream "
	// inRequest is the outermost frames of an HTTP/1 handler.
	inRequest = " net/http.HandlerFunc.ServeHTTP net/http.serverHandler.ServeHTTP net/http.(*conn).serve"
)

// series maps a stack to its number of goroutines at each second. A stack is "function:line" frames, innermost first.
type series map[string]func(second int) int

func newConstantSeries(count int) func(int) int { return func(int) int { return count } }

// newCycle repeats counts, as a queue that makes progress does.
func newCycle(counts ...int) func(int) int {
	return func(second int) int { return counts[second%len(counts)] }
}

// applyStep changes from before to after at start seconds.
func applyStep(start, before, after int) func(int) int {
	return func(second int) int {
		if second < start {
			return before
		}
		return after
	}
}

// formatSample writes a goroutine profile in the debug=1 format.
func (s series) formatSample(second int) []byte {
	var body bytes.Buffer
	total := 0
	for stack, getCount := range s {
		if getCount(second) == 0 {
			continue
		}
		total += getCount(second)
		fmt.Fprintf(&body, "%d @ 0x1\n", getCount(second))
		for frame := range strings.FieldsSeq(stack) {
			function, lineText, _ := strings.Cut(frame, ":")
			line, _ := strconv.Atoi(lineText)
			file := "library.go"
			if strings.HasPrefix(function, "main.") {
				file = "/src/service/main.go"
			}
			fmt.Fprintf(&body, "#\t0x1\t%s+0x1\t%s:%d\n", function, file, line)
		}
		body.WriteString("\n")
	}
	return fmt.Appendf(nil, "goroutine profile: total %d\n%s", total, &body)
}

// buildGraph adds one capture each second.
func buildGraph(t *testing.T, captures ...*event.Capture) *resources.Graph {
	t.Helper()
	h, at := history.New(), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, capture := range captures {
		at = at.Add(time.Second)
		h.Add(history.Decode(event.Event{Time: at, Target: "service", Capture: capture}))
	}
	snapshot := h.Snapshot("service", at)
	if failure := snapshot.Probe(captures[0].Probe).Failure; failure != nil {
		t.Fatalf("decode the %s capture: %+v", captures[0].Probe, failure)
	}
	thresholds := resources.Thresholds{LockWaiters: 5, PoolWaiters: 5, SyscallGoroutines: 10,
		LeakAfter: 2 * time.Minute}
	return resources.Build(snapshot, thresholds)
}

// observeSamples builds the graph of one sample each second.
func observeSamples(t *testing.T, seconds int, s series) *resources.Graph {
	t.Helper()
	var captures []*event.Capture
	for second := range seconds {
		captures = append(captures, &event.Capture{Probe: event.Goroutines, Body: s.formatSample(second)})
	}
	return buildGraph(t, captures...)
}

// listFaults returns "STATE TYPE CULPRIT" for each faulty resource that is not ambiguous, sorted.
func listFaults(graph *resources.Graph) (faults []string) {
	for _, r := range graph.Resources {
		if r.IsFaulty() && !r.Ambiguous {
			faults = append(faults, fmt.Sprintf("%s %s %s", r.State, r.Type, r.Culprit.Function))
		}
	}
	slices.Sort(faults)
	return faults
}
