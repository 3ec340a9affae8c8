package diagnosis

import (
	"fmt"
	"slices"

	"github.com/workbench/workbench/internal/endpoints"
	"github.com/workbench/workbench/internal/event"
	"github.com/workbench/workbench/internal/history"
	"github.com/workbench/workbench/internal/stats"
	"github.com/workbench/workbench/internal/units"
	"github.com/workbench/workbench/profiles"
	"github.com/workbench/workbench/profiles/stacks"
)

// NPlusOne is one call to a database or another service, repeated sequentially within a request.
const NPlusOne Kind = "n-plus-one"

// RoundTripsWarn is the number of repeats of one call in a request that warns.
var RoundTripsWarn = defineThreshold("round-trips", units.Count, 10,
	"Sequential round trips from one line in one request that warn")

var nPlusOneRule = &Rule{
	Kind:  NPlusOne,
	Doc:   "Execution traces show requests that spend most of their time repeating one round trip sequentially",
	Items: []string{"batching"},
	Advice: []Suggestion{{
		Text: "Request all the items at once: one query, a pipeline or a batch.",
		Code: `rows, err := db.QueryContext(ctx, "SELECT id, price FROM items WHERE id = ANY($1)", ids)`,
	}},
	Evaluate: evaluateNPlusOne,
}

const (
	// minLoopingRequests rules out one unusual request, and minLoopingShare a rare path, by its share of traced time.
	minLoopingRequests = 3
	minLoopingShare    = 0.4
)

func evaluateNPlusOne(p *Pass) (findings []Finding) {
	minRepeats := roundToInt(RoundTripsWarn.GetValue(p.Snapshot))
	for _, e := range p.Endpoints.All {
		if e.Kind != endpoints.Request || e.Traced == nil {
			continue
		}
		loopingRequests, share := p.selectLoopingRequests(e.Traced.Requests, minRepeats)
		switch {
		case share < minLoopingShare:
		case len(loopingRequests) < minLoopingRequests:
			p.requestProbe(event.Trace)
		default:
			findings = append(findings, describeLoop(e, loopingRequests, share))
		}
	}
	return findings
}

// selectLoopingRequests returns the recent requests with at least minRepeats, and their loops' share of traced time.
func (p *Pass) selectLoopingRequests(
	requests []endpoints.TracedRequest, minRepeats int,
) (loopingRequests []endpoints.TracedRequest, share float64) {
	var totalSeconds, loopSeconds float64
	for _, request := range requests {
		isOld := p.At.Sub(request.TraceAt) > rateWindow && !p.FromFiles()
		// A request that the trace cuts off may have looped for longer.
		if isOld || !request.IsComplete && request.Repeats > 1 && request.Repeats < minRepeats {
			continue
		}
		totalSeconds += request.Duration.Seconds()
		if request.Repeats >= max(2, minRepeats) {
			loopingRequests = append(loopingRequests, request)
			// RepeatTime omits the last round trip.
			loopSeconds += request.RepeatTime.Seconds() * float64(request.Repeats) / float64(request.Repeats-1)
		}
	}
	return loopingRequests, min(1, divideOrZero(loopSeconds, totalSeconds))
}

func describeLoop(e *endpoints.Endpoint, loopingRequests []endpoints.TracedRequest, share float64) Finding {
	request := slices.MaxFunc(loopingRequests, func(a, b endpoints.TracedRequest) int { return a.Repeats - b.Repeats })
	var completeRepeats []float64
	for _, r := range loopingRequests {
		if r.IsComplete {
			completeRepeats = append(completeRepeats, float64(r.Repeats))
		}
	}
	repeats := newEstimate("round_trips", units.Count, float64(request.Repeats))
	repeats.text = "at least " + formatCount(request.Repeats)
	if completeRepeats != nil {
		repeats = newEstimate("round_trips", units.Count, stats.Median(completeRepeats))
	}
	f := newEndpointFinding(e, Warn)
	f.Culprit, f.Stacks = findLoop(request.Stack, request.PrecedingStack, e.Handler), []*stacks.Stack{request.Stack}
	f.appendSummary(" makes {round_trips} sequential round trips a request, {time_share} of its time",
		repeats, newEstimate("time_share", units.Ratio, share))
	text := fmt.Sprintf("%s repeat a call from %s up to %d times",
		units.FormatCount(len(loopingRequests), "traced request"),
		formatFrame(request.Stack.Subject()), request.Repeats)
	f.Evidence = append(f.Evidence, Evidence{Text: text, Source: history.Source(event.Trace), Screen: OnEndpoints})
	if request.Stack.Caller.Function != e.Handler.Function {
		f.Caveat = "A trace shows the repeated call and not its loop, which may be in any function from " +
			e.Handler.ShortName() + " to " + request.Stack.Subject().ShortName() + "."
	}
	return f
}

// findLoop returns the frame that most likely loops over the repeated call. The call that precedes the loop usually
// fetches its items, so that is the function where the two stacks diverge. Without one, it is the function below the
// handler.
func findLoop(repeatedStack, precedingStack *stacks.Stack, handler profiles.Frame) profiles.Frame {
	handlerDepth := 0
	for handlerDepth < repeatedStack.Depth()-1 &&
		repeatedStack.ApplicationFrame(handlerDepth).Function != handler.Function {
		handlerDepth++
	}
	for depth := handlerDepth; precedingStack != nil && depth >= 0; depth-- {
		frame := repeatedStack.ApplicationFrame(depth)
		if precedingStack.Line(frame.Function) != frame.Line {
			return frame
		}
	}
	return repeatedStack.ApplicationFrame(max(0, handlerDepth-1))
}
