package diagnosis

import (
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles/stacks"
)

// ChattyIO is many small reads, writes or round trips from one loop.
const ChattyIO Kind = "chatty-io"

var chattyIORule = &Rule{
	Kind:        ChattyIO,
	Doc:         "CPU or time dominated by small reads, writes or round trips from one loop",
	Items:       []string{"batching"},
	Requires:    []*Requirement{cpuProfile},
	CostEffects: []Kind{CPUSaturation, PoolExhausted},
	Evaluate:    evaluateChattyIO,
}

var (
	isWriting = stacks.MatchCalls("internal/poll.(*FD).Write", "internal/poll.(*FD).Pwrite", "syscall.Write")
	isReading = stacks.MatchCalls("internal/poll.(*FD).Read", "internal/poll.(*FD).Pread", "syscall.Read")
	// Bulk transfers move large blocks, so their time in the kernel is the copying itself.
	isBulkTransfer = stacks.MatchCalls("io.copyBuffer", "io.ReadAll", "os.ReadFile", "os.WriteFile",
		"bufio.(*Scanner).Scan")
)

const (
	// One function's I/O is chatty from minChattyTicks CPU samples, minChattyCores and minChattyShare of the work.
	minChattyTicks = 8
	minChattyCores = 0.03
	minChattyShare = 0.35
	// From largeChattyCores, half of minChattyShare is enough.
	largeChattyCores = 0.2
	// minCallsPerRequest compares it with the read and the write that serving each request takes.
	minCallsPerRequest = 5
)

func evaluateChattyIO(p *Pass) []Finding {
	inKernel := p.cpu.Where(func(s *stacks.Stack) bool { return (isWriting(s) || isReading(s)) && !isBulkTransfer(s) })
	top := stacks.FindTopFunction(inKernel)
	servingWeights := inKernel.Where(func(s *stacks.Stack) bool {
		return !s.HasCaller() && s.Calls("net/http.(*conn)", "google.golang.org/grpc/internal/transport.(*http2Server)")
	})
	share := top.ShareOf(p.cpu.Where(func(s *stacks.Stack) bool { return s.HasCaller() || !isScheduling(s) }))
	// Neither costs with no application frame, such as dials, nor a second fault must hide it.
	isDominant := share >= minChattyShare || top.ShareOf(p.cpu.Where((*stacks.Stack).HasCaller)) >= 2*minChattyShare ||
		share >= minChattyShare/2 && top.Rate() >= largeChattyCores
	if countTicks(top.Weights) < 3 || !isDominant || top.Total() < minCallsPerRequest*servingWeights.Total() {
		return nil
	}
	if countTicks(top.Weights) < minChattyTicks || top.Rate() < minChattyCores {
		p.requestProbe(event.CPU)
		return nil
	}
	culprit := p.Graph.DistinguishCaller(p.Snapshot, top.Weights)
	f := Finding{
		Severity: Warn, Subject: Subject{resources.CPU, culprit.ShortName()}, Culprit: culprit, Stacks: top.Stacks(),
		weight: share, Evidence: p.listCPUEvidence(top),
		Caveat: "A profile does not show how many bytes each call transfers. If they are many, this is ordinary copying.",
	}
	writes, reads := top.Where(isWriting).Total(), top.Where(isReading).Total()
	isRoundTrip := top.Stack.Role.Part == stacks.Holder || min(writes, reads) > top.Total()/8
	isOneLoop := p.Graph.Samples > 0 && p.Graph.CountGoroutines(stacks.MatchFunction(top.Frame())).Max() <= 2
	switch {
	case isRoundTrip && !top.Stack.Serving && !isOneLoop:
		return nil // many goroutines, each with a connection of its own, are a busy client or server
	case isRoundTrip:
		f.Summary = "Sequential round trips"
		f.Suggestions = []Suggestion{{Text: "Request all the items at once: one query, a pipeline or a batch.",
			Code: "rows, err := db.QueryContext(ctx, \"SELECT id, price FROM items WHERE id = ANY($1)\", ids)"}}
	case writes > reads:
		f.Summary = "Unbuffered writes"
		f.Suggestions = []Suggestion{{Text: "Buffer the writes, and flush once for each batch.",
			Code: "w := bufio.NewWriterSize(conn, 64<<10)\ndefer w.Flush()"}}
	default:
		f.Summary = "Unbuffered reads"
		f.Suggestions = []Suggestion{{Text: "Buffer the reads.", Code: "r := bufio.NewReaderSize(file, 64<<10)"}}
	}
	f.appendSummary(" take {kernel_cores} in the kernel, {work_share} of the service's work",
		newMeasurement("kernel_cores", units.Cores, top.Rate()), newMeasurement("work_share", units.Ratio, share))
	return []Finding{f}
}
