package diagnosis

import (
	"slices"

	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/resources"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// ConnectionLeak is connections that are opened and never closed.
const ConnectionLeak Kind = "connection-leak"

var connectionLeakRule = &Rule{
	Kind: ConnectionLeak,
	Doc: "Client connections growing with no goroutine using them, from unclosed bodies or a transport for each " +
		"request; or a server that has run out of descriptors",
	Items:    []string{"keep-alive"},
	Requires: []*Requirement{goroutineProfiles},
	Effects:  []Kind{GoroutineLeak, HeapLeak, ConnectionChurn, MemoryLimit},
	Evaluate: func(p *Pass) []Finding {
		if findings := evaluateClientConnections(p); findings != nil {
			return findings
		}
		return evaluateDescriptors(p)
	},
}

const (
	// minUnreadBodies is more bodies than the delay between headers and Read leaves open.
	minUnreadBodies = 10
	// maxIdleConnections is twice the default transport's limit on idle connections.
	maxIdleConnections = 200
	// ExhaustedDescriptors is the fraction of the descriptor limit at which opens and accepts start to fail.
	ExhaustedDescriptors = 0.98
)

var closeBodyAdvice = Suggestion{
	Text: "Close the body on every path, including error statuses.",
	Code: "resp, err := client.Do(req)\nif err != nil {\n\treturn err\n}\ndefer resp.Body.Close()",
}

func evaluateClientConnections(p *Pass) []Finding {
	isConnection, isUnread, isCalling := matchPart(stacks.Connection), matchPart(stacks.UnreadBody),
		matchPart(stacks.Holder)
	open, unread, callerCounts := p.Graph.CountGoroutines(isConnection), p.Graph.CountGoroutines(isUnread),
		p.Graph.CountGoroutines(isCalling)
	// A body that is being read has a reader.
	unclosedCount := unread.Last() - p.Graph.CountGoroutines((*stacks.Stack).IsReadingBody).Last()
	hasUnclosed := unclosedCount >= minUnreadBodies && unread.Typical() >= minUnreadBodies/2 &&
		slices.Min(unread[len(unread)/2:]) >= unread[0]
	var trend resources.Trend
	isGrowing := false
	if open.Last() >= minUnreadBodies/2 {
		series := resources.GetGoroutineSeries(p.Snapshot, isConnection)
		trend, isGrowing = p.detectTrend(series, func(initialCount float64) float64 { return max(5, initialCount/200) })
		isGrowing = isGrowing && resources.CountGainSince(p.Snapshot, trend.From.At, isCalling) < trend.Delta()/2
	}
	if !isGrowing && !hasUnclosed {
		return nil
	}
	p.requestProbe(event.Heap)
	f := Finding{
		Severity: Warn, Subject: Subject{resources.Pool, "client connections"}, Culprit: p.findConnectionOwner(),
		weight: getBlockedWeight(open.Last()),
	}
	if hasUnclosed {
		f.appendSummary("{unclosed_bodies} are held by response bodies that are never read or closed",
			newCount("unclosed_bodies", unclosedCount, "connection"))
		f.Caveat, f.Suggestions = p.getSingleSampleDoubt(), []Suggestion{closeBodyAdvice, noTuningAdvice}
		f.Evidence = []Evidence{p.newCountEvidence(unread, p.Graph.SelectStacks(isUnread).TopStack(),
			"wait for a body to be closed")}
	} else {
		newestSample, _ := p.Goroutines()
		f.appendSummary("{open_connections} are open, up {growth} in {duration}, while calls have not increased",
			newCount("open_connections", open.Last(), "client connection"),
			newMeasurement("growth", units.Count, float64(open.Last())-trend.From.Value),
			newDuration("duration", newestSample.At.Sub(trend.From.At)))
		// A pool never opens a connection while it has idle ones for that host.
		exceedsPool := open.IsClimbing() && open.Last()-callerCounts.Max() >= maxIdleConnections
		if !exceedsPool && (!trend.Confirmed || trend.Delta() < 2*minUnreadBodies) {
			f.markUnconfirmed()
		}
		f.Suggestions = []Suggestion{{
			Text: "Create one transport or client connection and share it: each new one keeps its own pool.",
			Code: "var client = &http.Client{Timeout: 10 * time.Second}",
		}, noTuningAdvice}
		f.Evidence = []Evidence{p.newCountEvidence(open, p.Graph.SelectStacks(isConnection).TopStack(),
			"serve one connection each")}
	}
	f.Evidence = append(f.Evidence, p.listMetricEvidence(OnPools, history.ClientConns, history.OpenFDs)...)
	return []Finding{f}
}

var isSendingRequest = stacks.MatchCalls("net/http.(*Client).", "net/http.(*Transport).",
	"google.golang.org/grpc.NewClient", "google.golang.org/grpc.Dial")

// findConnectionOwner looks in the heap, where a leaked connection keeps alive the request or client that opened it.
func (p *Pass) findConnectionOwner() profiles.Frame {
	heap, _ := p.Heap()
	isClient := func(s *stacks.Stack) bool { return isSendingRequest(s) || s.Calls("net/http.NewRequest") }
	retainedWeights := sumInUse(heap.Sites).Where(isClient)
	top := stacks.FindTopFunction(retainedWeights)
	if top.Stack == nil {
		return p.findHTTPCaller()
	}
	// A helper that only builds requests is not the function that must close the response.
	for _, evidence := range []stacks.Weights{retainedWeights, p.allocations, p.cpu,
		p.Graph.SelectStacks(isSendingRequest)} {
		for _, sender := range evidence.Where(isSendingRequest).GroupByFunction() {
			if top.Where(stacks.MatchFunction(sender.Frame())).ShareOf(top.Weights) >= 0.5 {
				return p.selectSender(top, sender)
			}
		}
	}
	return p.Graph.DistinguishCaller(p.Snapshot, top.Weights)
}

// selectSender returns sender, or its caller on the retained path if sender is a helper that other paths share.
func (p *Pass) selectSender(retainedFunction, sender stacks.Function) profiles.Frame {
	if sender.Frame().Function != retainedFunction.Frame().Function {
		return sender.Frame()
	}
	return p.Graph.DistinguishCaller(p.Snapshot, retainedFunction.Weights)
}

// evaluateDescriptors reports a process that is running out of descriptors, whichever side leaked them.
func evaluateDescriptors(p *Pass) []Finding {
	retryCounts := p.Graph.CountGoroutines((*stacks.Stack).IsRetryingAccept)
	open, isCounted := p.Current(history.OpenFDs)
	limit, isLimited := p.Current(history.MaxFDs)
	utilization := divideOrZero(open.Value, limit.Value)
	isNearLimit := isCounted && isLimited && utilization >= FDWarn.GetValue(p.Snapshot)
	if !isNearLimit && retryCounts.Typical() == 0 {
		return nil
	}
	f := Finding{Severity: Fail, Subject: Subject{resources.File, "descriptors"}, weight: 1, Suggestions: []Suggestion{
		{Text: "Find what holds the descriptors. Idle inbound connections need an IdleTimeout and a ReadHeaderTimeout."},
		{Text: "Raise the limit if the load is legitimate.", Code: "LimitNOFILE=65536"},
	}}
	if isNearLimit {
		f.appendSummary("The process has {open_descriptors} of {descriptor_limit} descriptors open",
			newMetricMeasurement("open_descriptors", open), newMetricMeasurement("descriptor_limit", limit))
	}
	switch {
	case !isNearLimit:
		f.appendSummary("The server cannot accept connections, most likely because it is out of descriptors")
	case utilization >= ExhaustedDescriptors || retryCounts.Typical() > 0:
		f.appendSummary(", so accepts and dials fail")
	default:
		f.Severity, f.weight = Warn, 0
	}
	if stack := p.Graph.SelectStacks((*stacks.Stack).IsRetryingAccept).TopStack(); stack != nil {
		f.Evidence = []Evidence{p.newCountEvidence(retryCounts, stack, "backing off after a failed accept")}
	}
	f.Evidence = append(f.Evidence,
		p.listMetricEvidence(OnPools, history.OpenFDs, history.IdleConns, history.ClientConns)...)
	return []Finding{f}
}
